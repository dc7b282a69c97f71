import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, scenario } from "../support/sandbox.ts";
import { expectCompleted } from "./support/endings.ts";

const KEYS = {
  $OPENAI_API_KEY: "not-required",
  "--api-key": "sk-flag-5f2c9d1e7a3b4c6d",
  "X-Token of provider scripted": "tok-8e0f1a2b3c4d5e6f",
};
const COMMAND_KEY = "sk-command-7a3b4c6d8e0f9d1e";

const sent = (box) => box.server.requests.at(-1).body.messages.slice(1);

test("a resumed or forked run sends what the first one sent, and no session holds a key", async () => {
  const box = await scenario({
    script: [bash(`echo ${Object.values(KEYS).join(" ")}`)],
    provider: { headers: { "X-Token": KEYS["X-Token of provider scripted"] } },
  });
  const run = (...args) =>
    box.run(["--api-key", KEYS["--api-key"], ...args], { env: { OPENAI_API_KEY: KEYS.$OPENAI_API_KEY } });
  await run("Set the field to not-required, and not to [redacted: $OPENAI_API_KEY] or [redacted].");
  const first = sent(box);

  for (const flags of [["--continue"], ["--fork", box.sessionFiles()[0]], ["--continue"]]) {
    expect((await run(...flags, "Go on.")).stderr).toBe("");
    expect(sent(box).slice(0, first.length)).toEqual(first);
  }
  for (const session of box.sessionFiles().map(box.read)) {
    for (const [source, key] of Object.entries(KEYS)) {
      expect([session.includes(key), session.includes(`[redacted: ${source}]`)], source).toEqual([false, true]);
    }
  }
});

test("a key that has changed is not put in the old one's place: a warning names it, and it can still come back", async () => {
  const box = await scenario({ script: [], provider: { apiKey: "!cat key" } });
  async function runWith(key, ...args) {
    box.write("key", key);
    const run = await box.run(args);
    expectCompleted(run);
    expect(run.stdout + box.read(box.sessionFiles()[0])).not.toContain(COMMAND_KEY);
    return { stderr: run.stderr, task: sent(box)[0].content[0].text };
  }
  await runWith(COMMAND_KEY, `Use ${COMMAND_KEY}.`);

  expect(await runWith("sk-another-0f9d1e7a3b4c6d8e", "--continue", "Go on.")).toEqual({
    stderr: expect.stringMatching(/^pi-headless: warning: .*\[redacted: key of provider scripted\]\n$/),
    task: "Use [redacted: key of provider scripted].",
  });
  expect(await runWith(COMMAND_KEY, "--continue", "Go on.")).toEqual({ stderr: "", task: `Use ${COMMAND_KEY}.` });
});

test("a session from elsewhere gets none of this machine's keys or variables", async () => {
  const box = await scenario({ script: [] });
  const there = { ANTHROPIC_API_KEY: "sk-there-5f2c9d1e7a3b4c6d", OPENAI_API_KEY: "sk-there-8e0f1a2b3c4d5e6f" };
  await box.run([Object.values(there).join(" ")], { env: there });
  const [file] = box.sessionFiles();
  box.write(file, box.read(file).replaceAll("$OPENAI_API_KEY", "$PASSWORD"));
  const run = await box.run(["--continue", "Go on."], { env: { ANTHROPIC_API_KEY: COMMAND_KEY, PASSWORD: "private" } });

  expectCompleted(run);
  expect(sent(box)[0].content[0].text).toBe("[redacted: $ANTHROPIC_API_KEY] [redacted: $PASSWORD]");
  expect(run.stderr).toContain("[redacted: $PASSWORD]");
});

test("a key goes back only to the server that has seen it", async () => {
  const env = { ANTHROPIC_API_KEY: COMMAND_KEY };
  const box = await scenario({ script: [bash("echo $ANTHROPIC_API_KEY")] });
  const other = await scenario({ script: [] });
  const models = (of) => of.read(join(of.agentDir, "models.json"));
  const [own, others] = [models(box), models(other)];
  const gotKey = (server) => JSON.stringify(sent(server)).includes(COMMAND_KEY);
  const resume = (...args) => box.run(["--continue", ...args, "Go on."], { env });
  await box.run(["Show the key."], { env });

  box.config("models.json", others);
  const elsewhere = await resume();
  expectCompleted(elsewhere);
  expect(elsewhere.stderr).toMatch(/this server was never sent.*\[redacted: \$ANTHROPIC_API_KEY\]\n$/);
  expect(gotKey(other)).toBe(false);

  // As its own key, the server gets it in any case.
  expect([(await resume("--api-key", COMMAND_KEY)).stderr, gotKey(other)]).toEqual(["", true]);

  box.config("models.json", own);
  expect([(await resume()).stderr, gotKey(box)]).toEqual(["", true]);

  const [file] = box.sessionFiles();
  box.write(file, box.read(file).replace(/,"server":"[^"]*"/g, ""));
  box.config("models.json", others);
  await resume();
  expect(gotKey(other)).toBe(false);
});
