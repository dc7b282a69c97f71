import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { likeStockPi } from "./oracle.ts";

const COUNTER = `
  pi.registerTool({
    name: "count", label: "Count", description: "Counts aloud", parameters: { type: "object", properties: { to: { type: "number" } } },
    async execute(_id, { to }, _signal, onUpdate) {
      let text = "";
      for (let number = 1; number <= to; number++) {
        text += number + "\\n";
        onUpdate({ content: [{ type: "text", text }], details: {} });
        await new Promise((resolve) => setImmediate(resolve));
      }
      return { content: [{ type: "text", text }], details: {} };
    },
  });`;

const deltasOf = (run, type) =>
  run
    .of("message_update")
    .map((event) => event.assistantMessageEvent)
    .filter((update) => update.type === type)
    .map((update) => update.delta)
    .join("");

describe("streaming updates", () => {
  test("are stock pi's, one for one, with --updates all", async () => {
    const script = [call("count", { to: 5 }, { thinking: "Count to five.", text: "Counting.", deltaSize: 2 })];
    const ours = await likeStockPi(
      { script },
      (box) => box.run([...box.extension(COUNTER), TASK], { env: { PI_HEADLESS_UPDATES: "all" } }),
      { everyUpdate: true },
    );

    expect(ours.runs[0].of("tool_execution_update")).toHaveLength(5);
  });

  test("are left out with --updates none", async () => {
    const box = await scenario({ script: [call("count", { to: 5 }, { text: "Counting." })] });
    const run = await box.run([...box.extension(COUNTER), "--updates", "none", TASK]);

    expect(run.events.filter((event) => event.type.endsWith("_update"))).toEqual([]);
    expect(run.results).toEqual([{ isError: false, text: "1\n2\n3\n4\n5\n" }]);
  });

  test("of a reply add up to it, and grow in proportion to it", async () => {
    async function outputFor(size) {
      const [thinking, text, content] = [sample("prose", size, 1), sample("chinese", size), sample("code", size)];
      const args = { path: "a.js", content };
      const box = await scenario({ script: [call("write", args, { thinking, text, deltaSize: 4 })] });
      const run = await box.run();
      expect(deltasOf(run, "thinking_delta")).toBe(thinking);
      expect(deltasOf(run, "text_delta")).toBe(`${text}done`);
      expect(deltasOf(run, "toolcall_delta")).toBe(JSON.stringify(args));
      return run.stdout.length;
    }

    // Output that grew with the square of the reply would be 64 times as long.
    expect((await outputFor(20_000)) / (await outputFor(2500))).toBeLessThan(12);
  });

  test("of a reply with many calls grow in proportion to their number", async () => {
    async function outputFor(count) {
      const write = (_, index) => ({ name: "write", args: { path: `${index}.js`, content: sample("code", 1000) } });
      const box = await scenario({ script: [{ calls: Array.from({ length: count }, write), deltaSize: 16 }] });
      return (await box.run()).stdout.length;
    }

    expect((await outputFor(200)) / (await outputFor(25))).toBeLessThan(12);
  });

  test("of a tool keep pi's shape, and grow in proportion to its output", async () => {
    async function outputFor(to) {
      const box = await scenario({ script: [call("count", { to })] });
      const run = await box.run([...box.extension(COUNTER), TASK]);
      expect(run.of("tool_execution_update").at(-1)).toEqual({
        type: "tool_execution_update",
        toolCallId: "call_1_0",
        toolName: "count",
        args: { to },
        partialResult: { content: [{ type: "text", text: expect.stringMatching(/^1\n/) }], details: {} },
      });
      return run.stdout.length;
    }

    expect((await outputFor(4000)) / (await outputFor(500))).toBeLessThan(12);
  });
});

test("stdout is compact JSON, with the separators that some readers take for line ends escaped", async () => {
  const text = "line\u2028paragraph\u2029next\u0085end";
  const box = await scenario({ script: [{ ...bash("cat odd.txt"), text }] });
  box.write("odd.txt", text);
  const run = await box.run([text]);

  expect(run.stdout).not.toMatch(/[\u2028\u2029\u0085]/);
  expect(run.results[0].text).toBe(text);
  const unescaped = run.stdout.replace(/\\u(2028|2029|0085)/g, (_, code) => String.fromCharCode(parseInt(code, 16)));
  expect(unescaped).toBe(run.events.map((event) => `${JSON.stringify(event)}\n`).join(""));
});

test("under 2>&1 with a slow reader, no stderr text splits a line", async () => {
  const turn = (seed) => ({ ...call("read", { path: "a.log" }), text: sample("prose", 70_000, seed) });
  const box = await scenario({ script: [turn(1), turn(2), turn(3)], model: { contextWindow: 1_000_000 } });
  box.write("a.log", sample("logs", 45_000));
  const chatter = box.extension(`
    setInterval(() => console.error("chatter"), 3);
    pi.on("message_end", () => { console.log("chatter"); process.stderr.write("chat"); });
    pi.on("turn_end", () => void process.stderr.write("ter\\n"));`);
  const command = [process.env.TEST_NODE ?? process.execPath, box.program, ...box.flags, ...chatter, TASK];
  // `cat` makes it a real pipe, whose 64 KB buffer is smaller than the lines.
  const shell = spawn("sh", ["-c", '"$@" 2>&1 </dev/null | cat', "sh", ...command], { cwd: box.work, env: box.env });
  onTestFinished(() => shell.kill());
  let output = "";
  for await (const text of shell.stdout.setEncoding("utf8")) {
    output += text;
    await sleep(20);
  }

  const lines = output.trimEnd().split("\n");
  const events = lines.filter((line) => !/^(chat|ter)*$/.test(line)).map((line) => JSON.parse(line));
  expect(lines.length - events.length).toBeGreaterThan(10);
  expect(events.filter((event) => event.type === "turn_end")).toHaveLength(4);
  expect(events.at(-1).outcome).toBe("completed");
});
