import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, utimesSync } from "node:fs";
import { constants, setPriority } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectRefused } from "./support/endings.ts";
import { makeReadOnly, unprivileged } from "./support/processes.ts";

const SETTINGS = { defaultProvider: "scripted", defaultModel: "model", shellCommandPrefix: "SETTINGS=read" };
const JSON_MODE = ["--print", "--mode", "json"];

/** The model comes from the settings, the key from auth.json, and the one command shows a setting. */
async function configured() {
  const script = ({ body }) => (body.messages.at(-1).role === "tool" ? { text: "done" } : bash("echo $SETTINGS"));
  const box = await scenario({ script, settings: SETTINGS });
  box.config("auth.json", { scripted: { type: "api_key", key: "key-from-auth-json" } });
  return box;
}

function expectConfigured(box, run) {
  expectCompleted(run);
  expect(run.results).toEqual([{ isError: false, text: "read\n" }]);
  expect(box.server.requests.at(-1).headers.authorization).toBe("Bearer key-from-auth-json");
}

describe("the run has its settings", () => {
  test.skipIf(process.getuid() !== 0)("with no HOME, as a user whom /etc/passwd does not know", async () => {
    const box = await scenario({ script: [] });
    execFileSync("chown", ["-R", "54321", box.root]);
    const options = { env: { HOME: undefined }, spawn: { uid: 54321, gid: 54321 }, uncached: true };

    expectCompleted(await box.run(["--agent-dir", box.agentDir, TASK], options));
  });

  test("in a read-only HOME", async () => {
    const box = await configured();
    makeReadOnly(box.home);

    expectConfigured(box, await box.exec([...JSON_MODE, TASK], unprivileged(box)));
  });

  test("with a read-only config folder that has no auth.json", async () => {
    const box = await scenario({ script: [], settings: SETTINGS });
    makeReadOnly(box.home);

    expectCompleted(await box.exec([...JSON_MODE, TASK], unprivileged(box)));
  });

  test.for([
    ["fresh", new Date()],
    ["old", new Date(0)],
  ])("beside %s lock files that a killed pi left", async ([, time]) => {
    const box = await configured();
    for (const name of ["settings.json.lock", "auth.json.lock"]) {
      mkdirSync(join(box.agentDir, name));
      utimesSync(join(box.agentDir, name), time, time);
    }

    expectConfigured(box, await box.exec([...JSON_MODE, TASK]));
  });

  test("as one of 32 on one config folder, which they leave as it was", async () => {
    const box = await configured();
    const contents = () => readdirSync(box.agentDir).map((name) => [name, box.read(join(box.agentDir, name))]);
    const before = contents();
    const args = [...JSON_MODE, "--session-dir", box.sessions, TASK];
    const started = Array.from({ length: 32 }, () => {
      const { child, done } = box.start(args);
      // So many would starve another file's run past its deadline.
      setPriority(child.pid, constants.priority.PRIORITY_LOW);
      return done;
    });
    const runs = await Promise.all(started);

    for (const run of runs) expectConfigured(box, run);
    expect(box.sessionFiles()).toHaveLength(32);
    expect(contents()).toEqual(before);
  });
});

describe("config files", () => {
  const pretty = (text) => JSON.stringify(JSON.parse(text), null, 2);

  test.for([
    ["a BOM", (text) => `\uFEFF${text}`],
    ["CRLF, tabs and blank lines", (text) => `\r\n${text.replaceAll("  ", "\t").replaceAll("\n", "\r\n")}\r\n\r\n`],
    ["comments and trailing commas", (text) => `// mine\n${text.replace(/\n}$/, ", /* more to come */\n}")}`],
  ])("saved with %s read like clean ones", async ([, save]) => {
    const box = await configured();
    for (const name of ["models.json", "settings.json", "auth.json"]) {
      box.config(name, save(pretty(box.read(join(box.agentDir, name)))));
    }

    expectConfigured(box, await box.exec([...JSON_MODE, TASK]));
  });

  test.for(["../home/.pi/agent/models.json", "../home/.pi/agent/settings.json", ".pi/settings.json"])(
    "a syntax error in %s is named with its file and position",
    async (path) => {
      const box = await scenario({ script: [] });
      const broken = '{\n  "one": 1,\n  "two": 2\n  "three": 3\n}\n';
      const file = box.write(path, broken);

      expectRefused(await box.run(["--approve", TASK]), file, /:4:3|line 4, column 3/);
      expect(box.read(file)).toBe(broken);
      expect(box.server.requests).toEqual([]);
    },
  );

  test("a value of the wrong type in models.json is named", async () => {
    const box = await scenario({ script: [], model: { contextWindow: "32768" } });

    expectRefused(await box.run(), "models.json", "contextWindow");
  });

  test("settings that are no object are named", async () => {
    const box = await scenario({ script: [] });
    box.config("settings.json", "[]");

    expectRefused(await box.run(), "settings.json");
  });

  test("an empty settings.json means no settings", async () => {
    const box = await scenario({ script: [] });
    box.config("settings.json", "");

    expectCompleted(await box.run());
  });
});

describe("--model", () => {
  async function runWith(ids) {
    const box = await scenario({ script: [] });
    box.config("models.json", modelsFor(box.server.url, {}, { models: ids.map((id) => ({ id })) }));
    const run = await box.exec([...JSON_MODE, "--provider", "scripted", "--model", "qwen3-8b", TASK]);
    return { run, asked: box.server.requests[0].body.model };
  }

  test("says which model it took for a name that only resembles one", async () => {
    const { run, asked } = await runWith(["qwen3-8b-base"]);

    expect(asked).toBe("qwen3-8b-base");
    expect(run.stderr).toMatch(/^pi-headless: .*qwen3-8b-base/m);
  });

  test("says nothing for an exact name", async () => {
    const { run, asked } = await runWith(["qwen3-8b-base", "qwen3-8b"]);

    expect(asked).toBe("qwen3-8b");
    expect(run.stderr).toBe("");
  });
});

test("a default model that does not exist is named, with the one that is taken", async () => {
  const box = await scenario({ script: [], settings: { defaultProvider: "scripted", defaultModel: "Model " } });
  const run = await box.exec(["--mode", "json", TASK]);

  expectCompleted(run);
  expect(run.stderr).toMatch(/defaultModel "Model "; using scripted\/model/);
});

test("a skill saved with a BOM and CRLF is loaded, and one that cannot be is named", async () => {
  const box = await scenario({ script: [] });
  box.write(".pi/skills/dates/SKILL.md", "\uFEFF---\r\nname: dates\r\ndescription: Counts dates\r\n---\r\nCount.\r\n");
  box.write(".pi/skills/bare/SKILL.md", "No front matter.\n");
  const run = await box.run(["--approve", TASK]);

  expect(box.server.requests[0].body.messages[0].content).toContain("<description>Counts dates</description>");
  expect(run.stderr).toMatch(/^[^\n]*bare\/SKILL.md is not loaded: description is required\n$/);
});
