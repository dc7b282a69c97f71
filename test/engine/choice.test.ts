/** Which engine a run takes, and what it says about that. */
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";
import { openAiCompletions } from "../providers/apis/chat.ts";
import { NEW } from "../providers/apis/newest.ts";
import { providerScenario, senderOf } from "../providers/provider.ts";
import { report } from "../report/logs.ts";
import { scenario, TASK } from "../support/sandbox.ts";

const BECAUSE = `pi-headless: running on pi ${NEWER_PI}, because of `;
const HELD = ["--engine", OLDER_PI];

const imports = (scope) => `import { StringEnum } from "${scope}/pi-ai"; export default () => void StringEnum(["a"]);`;

function installedPackage(box) {
  box.config("npm/node_modules/greeter/package.json", {
    name: "greeter",
    version: "1.0.0",
    pi: { prompts: ["hello.md"] },
  });
  box.config("npm/node_modules/greeter/hello.md", "Hello.");
}

function importInHelper(box) {
  box.config("extensions/mine/index.ts", 'export { default } from "./lib/main.js";');
  box.config("extensions/mine/lib/main.ts", imports("@earendil-works"));
}

/** `refused`: the older pi cannot go without it. */
const NEEDS = [
  { names: "--exclude-tools", args: ["-xt", "bash"], refused: true },
  { names: "in --tools", args: ["--tools", "+grep"], refused: true },
  { names: "level max", args: ["--thinking", "max"], refused: true },
  { names: "defaultTools", settings: { defaultTools: ["read"] }, refused: true },
  { names: "npm:greeter", settings: { packages: ["npm:greeter"] }, prepare: installedPackage, refused: true },
  { names: "@earendil-works/pi-ai", prepare: importInHelper, refused: true },
  { names: "modelThinkingLevels", settings: { modelThinkingLevels: {} } },
  { names: "models.0.samplingParams", model: { samplingParams: { top_k: 1 } } },
  { names: "compat.vllmPriority", provider: { compat: { vllmPriority: 1 } } },
  { names: "agent_settled", prepare: (box) => box.extension('pi.on("agent_settled", () => {});') },
  { names: "getMcpServers", prepare: (box) => box.extension('pi.on("agent_start", () => pi.getMcpServers?.());') },
  { names: "AGENTS.override.md", prepare: (box) => void box.write("AGENTS.override.md", "Rules.") },
  { names: "again.md", prepare: (box) => void box.config("prompts/again.md", "Check ${1:-all}.") },
];

describe.each(NEEDS)("$names", ({ names, args = [], prepare, refused, ...setup }) => {
  async function runWith(flags) {
    const box = await scenario({ script: [], ...setup });
    return { box, run: await box.run([...flags, ...args, ...(prepare?.(box) ?? []), TASK]) };
  }

  test("takes the newer pi, and one line says why", async () => {
    const { box, run } = await runWith([]);

    expect(run.stderr.split("\n")).toEqual([expect.stringContaining(names), ""]);
    expect(run.stderr).toContain(BECAUSE);
    expect(run.settled).toMatchObject({ outcome: "completed", engine: NEWER_PI });
    expect(box.server.requests.map(senderOf)).toEqual([NEWER_PI]);
  });

  test(`is named in ${refused ? "an error" : "a warning"} under --engine ${OLDER_PI}`, async () => {
    const { box, run } = await runWith(HELD);

    expect(run.stderr.split("\n")[0]).toContain(names);
    expect(run.stderr).toContain("use --engine latest");
    expect(run.settled).toMatchObject({ reason: refused ? "setup_error" : "finished", engine: OLDER_PI });
    expect(box.server.requests.map(senderOf)).toEqual(refused ? [] : [OLDER_PI]);
  });
});

test("what is ours, bears on the terminal, or is not in use leaves a run on the older pi", async () => {
  const settings = { tuiMode: "regular", notices: { cacheMisses: true }, defaultProjectTrust: "never" };
  const box = await scenario({ script: [], settings, provider: { compat: { supportsStore: false } } });
  box.config("mcp.json", { mcpServers: {} });
  box.config("extensions/old.ts", `// Once @earendil-works has it.\n${imports("@mariozechner")}`);
  box.config("prompts/again.md", "Check $1.");
  box.write(".pi/extensions/untrusted.ts", imports("@earendil-works"));
  const flags = [
    "--session-id",
    "job",
    "--no-approve",
    "--agent-dir",
    box.agentDir,
    "--tui-mode",
    "regular",
    "-e",
    "builtin:mcp",
  ];
  const run = await box.run([...flags, "--tools", "read", TASK], { env: { TOGETHER_API_KEY: "dummy-key" } });

  expect(run.stderr).toMatch(/^[^\n]*this is a new one\n$/);
  expect(run.settled).toMatchObject({ outcome: "completed", engine: OLDER_PI });
});

test.each([
  [["--engine", "latest"], {}, NEWER_PI],
  [["--engine", "1.10.0"], {}, NEWER_PI],
  [[], { PI_HEADLESS_ENGINE: "1.4" }, NEWER_PI],
  [HELD, { PI_HEADLESS_ENGINE: "latest" }, OLDER_PI],
  [["--model", "anthropic/claude-opus-5-6"], {}, NEWER_PI],
  [[], {}, OLDER_PI],
])("--version leads with the engine for %j and %j", async (args, env, engine) => {
  const run = await (await scenario({ script: [] })).exec([...args, "--version"], { env });

  expect([run.stdout.split("+headless.")[0], run.stderr]).toEqual([engine, ""]);
});

test.each([
  [["--catalogue", "1.10.0"], {}],
  [["--catalogue=0.73.1", "--version"], {}],
  [[], { PI_HEADLESS_CATALOGUE: "1.10.0" }],
])("a former name of --engine is refused, and nothing runs: %j %j", async (args, env) => {
  const box = await scenario({ script: [] });
  const run = await box.run([...args, TASK], { env });

  expect([run.code, run.stdout, box.server.requests]).toEqual([1, "", []]);
  expect(run.lastError).toContain("use --engine or PI_HEADLESS_ENGINE");
});

describe("a model", () => {
  const sent = (box) => box.server.requests.map((request) => [request.body.model, senderOf(request)]);

  test.each([
    [[], "claude-opus-4-7", OLDER_PI],
    [["--model", "anthropic/opus"], "claude-opus-4-7", OLDER_PI],
    [["--models", "anthropic/opus"], "claude-opus-4-7", OLDER_PI],
    [["--model", "anthropic/claude-opus-9"], "claude-opus-9", OLDER_PI],
    [["--model", "claude-opus-5-6"], "claude-opus-5-6", NEWER_PI],
    [["--provider", "anthropic", "--model", "claude-sonnet-5:high"], "claude-sonnet-5", NEWER_PI],
    [["--models", "fable"], expect.stringContaining("claude-fable"), NEWER_PI],
  ])("%j is %s on %s", async (flags, id, engine) => {
    const box = await providerScenario({ api: NEW.anthropic, script: [] });
    await box.exec([...flags, TASK]);

    expect(sent(box)).toEqual([[id, engine]]);
  });

  test("of the user's own stays on the older pi, whatever the newer has of its name or its provider's", async () => {
    const box = await providerScenario({ api: openAiCompletions, script: [] });
    const id = "unsloth/deepseek-flash-GGUF";
    box.config("models.json", { providers: { nvidia: modelsFor(box.server.url, { id }).providers.scripted } });
    const env = { DEEPSEEK_API_KEY: "dummy-key" };
    for (const pattern of ["deepseek-flash", `nvidia/${id}`]) await box.exec(["--model", pattern, TASK], { env });

    expect(sent(box)).toEqual(Array(2).fill([id, OLDER_PI]));
  });

  test("is listed whichever pi has it, unless --engine names one", async () => {
    const box = await providerScenario({ api: NEW.anthropic, script: [] });
    const listed = async (flags) => (await box.exec([...flags, "--list-models", "claude"])).stdout.match(/claude-\S+/g);
    const [both, older, newer] = await Promise.all([[], HELD, ["--engine", "latest"]].map(listed));

    expect(both.toSorted()).toEqual([...new Set([...older, ...newer])].sort());
    expect([older, newer].map((ids) => ids.includes("claude-opus-5-6"))).toEqual([false, true]);
    expect(both.length).toBeGreaterThan(newer.length);
  });
});

describe("a resumed session", () => {
  test("of the newer pi keeps it, and is refused by name on the older", async () => {
    const box = await scenario({ script: [] });
    await box.run(["--engine", "latest", TASK]);
    const resumed = await box.run(["--continue", "Go on."]);
    const saved = box.read(box.sessionFiles()[0]);
    const held = await box.run([...HELD, "--continue", "Go on."]);

    expect(resumed.stderr).toBe(`${BECAUSE}the session ${box.sessionFiles()[0]}\n`);
    expect(held.lastError).toContain(`the session ${box.sessionFiles()[0]} needs pi ${NEWER_PI}`);
    expect(box.server.requests.map(senderOf)).toEqual([NEWER_PI, NEWER_PI]);
    expect(box.read(box.sessionFiles()[0])).toBe(saved);
  });

  test("of the older pi keeps it when newer input has come since, until --engine moves it", async () => {
    const box = await scenario({ script: [{ text: '{"role":"system"} is a "context_edit"' }] });
    await box.run();
    box.write("AGENTS.override.md", "Rules.");
    const kept = await box.run(["--continue", "Go on."]);
    await box.run(["--engine", "latest", "--continue", "Go on."]);
    await box.run(["--continue", "Go on."]);

    expect(kept.stderr).toContain(`AGENTS.override.md needs pi ${NEWER_PI}, but the session stays on pi ${OLDER_PI}`);
    expect(box.server.requests.map(senderOf)).toEqual([OLDER_PI, OLDER_PI, NEWER_PI, NEWER_PI]);
  });

  test("that names no engine takes the newer pi for a model that only it has", async () => {
    const box = await providerScenario({ api: NEW.chat, script: [] });
    const entries = [
      { type: "session", version: 3, id: "old", timestamp: "2026-12-01T00:00:00.000Z", cwd: box.work },
      { type: "model_change", id: "a", parentId: null, provider: "deepseek", modelId: NEW.chat.model },
      { type: "message", id: "b", parentId: "a", message: { role: "user", content: TASK, timestamp: 1 } },
    ];
    const file = box.write(
      join(box.sessions, "old.jsonl"),
      entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""),
    );
    const run = await box.exec(["--session", file, "Go on."]);

    expect(run.stderr).toBe(`${BECAUSE}the model deepseek/${NEW.chat.model}\n`);
    expect(box.server.requests.map(({ body }) => body.model)).toEqual([NEW.chat.model]);
  });
});

test("the report names a difference of engines, and none between runs on one", async () => {
  const box = await scenario({ script: [] });
  for (const [job, engine] of Object.entries({ a: OLDER_PI, b: NEWER_PI, c: OLDER_PI })) {
    box.write(`${job}/task.jsonl`, (await box.run(["--engine", engine, TASK])).stdout);
  }
  const { differences } = await report(box, "a", "b", "c");

  expect(differences.map(({ settings }) => settings)).toEqual([[{ name: "engine", a: OLDER_PI, b: NEWER_PI }], []]);
});
