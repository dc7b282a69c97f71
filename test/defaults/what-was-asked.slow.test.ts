import { mkdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { expectCompleted, expectRefused, toldIn } from "../faults/support/endings.ts";
import { scenario, TASK } from "../support/sandbox.ts";

async function twoProviders(settings) {
  const box = await scenario({ script: [], settings });
  const { scripted } = modelsFor(box.server.url).providers;
  const withModels = (...ids) => ({ ...scripted, models: ids.map((id) => ({ id })) });
  box.config("models.json", { providers: { first: withModels("a"), second: withModels("b", "c") } });
  return { ...box, modelsAsked: () => box.server.requests.map(({ body }) => body.model) };
}

test.for([
  [{ defaultProvider: "first", defaultModel: "a" }, "b"],
  [{ defaultProvider: "second", defaultModel: "c" }, "c"],
])("--provider without --model takes that provider's model, with the settings %j", async ([settings, expected]) => {
  const box = await twoProviders(settings);

  expectCompleted(await box.exec(["--mode", "json", "--provider", "second", TASK]));
  expect(box.modelsAsked()).toEqual([expected]);
});

test("--provider without --model is refused if there is no such provider", async () => {
  const box = await twoProviders();

  expectRefused(await box.exec(["--print", "--provider", "third", TASK]), /Unknown provider "third"/);
  expect(box.modelsAsked()).toEqual([]);
});

test("a setting that is null is unset", async () => {
  const unset = { defaultProvider: null, defaultModel: null, compaction: null, packages: null, enabledModels: [null] };
  const box = await twoProviders(unset);
  const run = await box.exec(["--mode", "json", TASK]);

  expectCompleted(run);
  expect(run.stderr).toBe("");
});

test("--continue in a session folder that projects share takes this project's, also through a link", async () => {
  const box = await scenario({ script: [] });
  const [other, link] = [join(box.root, "other"), join(box.root, "link")];
  mkdirSync(other);
  symlinkSync(box.work, link);
  await box.run(["Mend the parser."]);
  await box.run(["Paint the shed."], { spawn: { cwd: other } });
  expectCompleted(await box.run(["--continue", "Go on."], { spawn: { cwd: link } }));

  expect(toldIn(box.server.requests[2])).toContain("Mend the parser.");
  expect(toldIn(box.server.requests[2])).not.toContain("Paint the shed.");
});

test("--continue passes over another project's session, until its folder is gone", async () => {
  const box = await scenario({ script: [] });
  const [first, second] = ["first", "second"].map((name) => dirname(box.write(`../${name}/file`, "")));
  await box.run(["Mend the parser."], { spawn: { cwd: first } });
  await box.run(["--continue", "Go on."], { spawn: { cwd: second } });
  rmSync(first, { recursive: true });
  const moved = await box.run(["--continue", "Go on."]);

  expect(box.server.requests.map((request) => toldIn(request).includes("Mend the parser."))).toEqual([
    true,
    false,
    true,
  ]);
  expect(moved.stderr).toContain(first);
});

test("a variable of ours that is empty is named, and one that is set is not", async () => {
  const box = await scenario({ script: [] });
  const run = await box.run([TASK], { env: { PI_HEADLESS_FINISH_CHECK: "", PI_HEADLESS_MAX_TURNS: "5", OTHER: "" } });

  expectCompleted(run);
  expect(run.stderr).toBe("pi-headless: warning: PI_HEADLESS_FINISH_CHECK is empty, so it has no effect\n");
});

test("a template's arguments arrive whole", async () => {
  const filled = {
    "/say don't touch the users' table": "<don't> don't touch the users' table",
    "/say $& costs $1 or $@": "<$&> $& costs $1 or $@",
    "/say\nfirst second": "<first> first second",
    "/say \"two words\" 'and more'": "<two words> two words and more",
  };
  const box = await scenario({ script: [] });
  box.config("prompts/say.md", "<$1> $ARGUMENTS");
  expectCompleted(await box.run(Object.keys(filled)));

  expect(box.server.requests.map(({ body }) => textOf(body.messages.at(-1)))).toEqual(Object.values(filled));
});
