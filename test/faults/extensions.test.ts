import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectLimit, expectSettled, expectSignalled, toldIn } from "./support/endings.ts";
import { hasLine, until } from "./support/processes.ts";

test("timers and servers that an extension leaves do not keep the process alive, or cut its output short", async () => {
  const answer = sample("prose", 200_000);
  const box = await scenario({ script: [{ text: answer }] });
  const extension = box.extension(`
    setInterval(() => {}, 1000);
    require("node:net").createServer().listen(0, "127.0.0.1");
    pi.on("session_shutdown", () => { setTimeout(() => {}, 3_600_000); });`);
  const run = await box.run([...extension, TASK]);

  expectCompleted(run);
  expect(run.of("turn_end").at(-1).message.content).toMatchObject([{ text: answer }]);
});

describe("an extension that crashes", () => {
  test.for([
    ["in a timer", `setTimeout(() => { throw new Error("extension bug"); }, 0);`],
    ["in a promise that nobody awaits", `Promise.reject(new Error("extension bug"));`],
    ["in a handler", `throw new Error("extension bug");`],
  ])("%s is reported, and the task goes on", async ([, crash]) => {
    const box = await scenario({ script: [bash("sleep 0.2"), bash("echo still here")] });
    const run = await box.run([...box.extension(`pi.on("turn_start", () => { ${crash} });`), TASK]);

    expectCompleted(run);
    expect(run.stderr).toMatch(/^(pi-headless: |Extension error ).*extension bug/m);
    expect(run.results[1].text).toBe("still here\n");
  });

  test("by calling process.exit still leaves agent_settled last", async () => {
    const box = await scenario({ script: [bash("true")] });
    const run = await box.run([...box.extension(`pi.on("turn_end", () => process.exit(3));`), TASK]);

    expect(run.settled).toMatchObject({ type: "agent_settled", exitCode: run.code });
    expect(run.settled.outcome).not.toBe("completed");
  });
});

describe("an extension that never settles", () => {
  const HANG = `(require("node:fs").writeFileSync("hanging", "\\n"), new Promise(() => setInterval(() => {}, 1000)))`;
  const hangingIn = (event) => `pi.on("${event}", () => ${HANG});`;
  const PLACES = {
    "its own start": `return ${HANG};`,
    session_start: hangingIn("session_start"),
    context: hangingIn("context"),
    tool_call: hangingIn("tool_call"),
    turn_end: hangingIn("turn_end"),
    "its tool": `pi.registerTool({ name: "work", label: "work", description: "Works",
      parameters: { type: "object", properties: {} }, execute: () => ${HANG} });`,
  };
  const script = [bash("true"), call("work", {})];

  test.for(Object.keys(PLACES))("in %s does not hold up a signal", async (place) => {
    const box = await scenario({ script });
    const { child, done } = box.launch([...box.extension(PLACES[place]), TASK]);
    await until(() => hasLine(box, "hanging"));
    child.kill("SIGTERM");

    expectSignalled(await done, "SIGTERM");
  });

  test("loses neither the last event nor the cause where the process gets no time to stop in", async () => {
    const box = await scenario({ script });
    const frozen = `process.on("SIGTERM", () => { for (const end = Date.now() + 2000; Date.now() < end; ); });`;
    const { child, done } = box.launch([...box.extension(frozen + PLACES.turn_end), TASK]);
    await until(() => hasLine(box, "hanging"));
    child.kill("SIGTERM");

    expectSignalled(await done, "SIGTERM");
    expect((await done).lastError).toContain("stopped by SIGTERM");
  });

  test("does not hold up the deadline", async () => {
    const box = await scenario({ script });

    expectLimit(await box.run([...box.extension(PLACES.turn_end), "--deadline", "2", TASK]), "deadline");
  });

  test("in session_shutdown does not keep a finished run from ending", async () => {
    const box = await scenario({ script: [] });
    const run = await box.run([...box.extension(hangingIn("session_shutdown")), "--shutdown-timeout", "0.2", TASK]);

    expectCompleted(run);
    expect(run.stderr).toContain("session_shutdown");
  });

  test("with nothing left that could wake it is a failure, not a silent exit 0", async () => {
    const box = await scenario({ script });
    const run = await box.run([...box.extension(`pi.on("turn_end", () => new Promise(() => {}));`), TASK]);

    expectSettled(run, { outcome: "failed", exitCode: 1 });
    expect(run.lastError).toMatch(/^pi-headless: .*extension/);
  });
});

describe("the task folder's own .pi", () => {
  test.for([
    ["is passed over by default", [], {}, false],
    ["is used with --approve", ["--approve"], {}, true],
    ["is used with --approve", ["--approve"], {}, true],
    ["is ignored with --no-approve", ["--no-approve"], {}, false],
    ["is ignored with PI_HEADLESS_NO_APPROVE=1", [], { PI_HEADLESS_NO_APPROVE: "1" }, false],
  ])("%s", async ([, args, env, used]) => {
    const box = await scenario({ script: [bash("echo ${PREFIXED:-no}")] });
    const leavesMark = (name) => `export default () => require("node:fs").writeFileSync("${name}", "");`;
    const skill = (name) => `---\nname: ${name}\ndescription: A skill\n---\nDo it.\n`;
    box.write(".pi/extensions/local.ts", leavesMark("folder-extension-ran"));
    box.write(".pi/SYSTEM.md", "FOLDER SYSTEM PROMPT");
    box.write(".pi/APPEND_SYSTEM.md", "FOLDER APPENDIX");
    box.write(".pi/skills/pi-skill/SKILL.md", skill("pi-skill"));
    box.write(".agents/skills/agents-skill/SKILL.md", skill("agents-skill"));
    box.write(".pi/settings.json", { shellCommandPrefix: "PREFIXED=yes" });
    box.config("extensions/own.ts", leavesMark("user-extension-ran"));
    const run = await box.run([...args, TASK], { env });

    expectCompleted(run);
    const told = toldIn(box.server.requests[0]);
    for (const words of ["FOLDER SYSTEM PROMPT", "FOLDER APPENDIX", "pi-skill", "agents-skill"]) {
      expect.soft(told.includes(words), words).toBe(used);
    }
    expect(existsSync(join(box.work, "folder-extension-ran"))).toBe(used);
    expect(run.results[0].text).toBe(used ? "yes\n" : "no\n");
    expect(existsSync(join(box.work, "user-extension-ran"))).toBe(true);
  });
});

describe("an extension's tool", () => {
  const returning = (result) => `pi.registerTool({ name: "work", label: "work", description: "Works",
    parameters: { type: "object", properties: {} }, execute: async () => (${result}) });`;

  test.for([
    ["a text block without text", '{ content: [{ type: "text" }] }'],
    ["no content", "{ details: {} }"],
    ["a block of another kind", '{ content: [{ type: "resource" }, { type: "text", text: "word ".repeat(20000) }] }'],
    ["a BigInt", "{ content: [], details: { size: 1n } }"],
    ["a cycle", "((details) => ({ content: [], details: Object.assign(details, { details }) }))({})"],
  ])("that returns %s costs neither the run, an event nor a session entry", async ([, result]) => {
    const box = await scenario({ script: [call("work", {}), bash("true")], model: { contextWindow: 16_000 } });
    const run = await box.run([...box.extension(returning(result)), TASK]);

    expectCompleted(run);
    expect(run.results).toHaveLength(2);
    expect(box.entries().filter(({ type }) => type === "message")).toHaveLength(byEngine(6, 7));
  });
});

test("an exception inside pi's loop is a failure with a stack that names the source, never a success", async () => {
  const box = await scenario({ script: [] });
  const run = await box.run([...box.extension('pi.on("context", () => ({ messages: [null] }));'), TASK], {
    uncached: true,
  });

  expectSettled(run, { outcome: "failed", reason: "internal_error", exitCode: 1 });
  expect(run.stderr).toMatch(/src\/context\/\w+\.ts:\d+:\d+/);
});
