import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectPaired, interventions } from "./support/endings.ts";
import { BROKEN_ARGUMENTS } from "./support/replies.ts";

const KEPT = "a day's work\n";
const FRAGMENT = BROKEN_ARGUMENTS["cut inside a string"];

async function runBesideKeptFile(script, args = [TASK]) {
  const box = await scenario({ script });
  box.write("keep.txt", KEPT);
  return { box, run: await box.run(args) };
}

test.for(["tool_calls", "stop", "length"])("broken arguments never run under finish reason %s", async (finish) => {
  const script = Object.values(BROKEN_ARGUMENTS).map((args) => call("write", args, { finish, deltaSize: 7 }));
  const { box, run } = await runBesideKeptFile(script);

  expectCompleted(run);
  expect(box.read("keep.txt")).toBe(KEPT);
  expect(run.results).toEqual(script.map(() => ({ isError: true, text: expect.stringMatching(/JSON|arguments/) })));
  // The newer pi itself refuses every call of a reply that reached its limit.
  const refusedByUs = finish === "length" ? byEngine(script, []) : script;
  expect(interventions(run, "refused_call").map((event) => event.toolName)).toEqual(refusedByUs.map(() => "write"));
  expectPaired(box.server.requests.at(-1));
});

test("a command that was cut short does not run as its first half", async () => {
  const { box, run } = await runBesideKeptFile([call("bash", '{"command":"rm keep.txt', { finish: "length" })]);

  expectCompleted(run);
  expect(box.read("keep.txt")).toBe(KEPT);
});

test("whole calls beside a broken one still run", async () => {
  const calls = [
    { name: "write", args: { path: "before.txt", content: "one" } },
    { name: "write", args: FRAGMENT },
    { name: "write", args: { path: "after.txt", content: "two" } },
  ];
  const { box, run } = await runBesideKeptFile([{ calls }]);

  expectCompleted(run);
  expect(["before.txt", "keep.txt", "after.txt"].map(box.read)).toEqual(["one", KEPT, "two"]);
  expect(run.settled.totals.refusedCalls).toBe(1);
});

test("no call runs from a reply that broke off, even one whose arguments are whole", async () => {
  const whole = { path: "early.txt", content: "too early" };
  const { box, run } = await runBesideKeptFile([
    call("write", FRAGMENT, { finish: null }),
    call("write", whole, { ending: (response) => response.destroy() }),
  ]);

  expectCompleted(run);
  expect(box.read("keep.txt")).toBe(KEPT);
  expect(existsSync(join(box.work, "early.txt"))).toBe(false);
  expect(run.settled.totals.retries).toBe(2);
});

test("arguments that are JSON but no object, and unknown tools, get a tool error", async () => {
  const script = [...["null", "[]", '"keep.txt"', "7", ""].map((args) => call("write", args)), call("wirte", {})];
  const { run } = await runBesideKeptFile(script);

  expectCompleted(run);
  expect(run.results.map((result) => result.isError)).toEqual(script.map(() => true));
});

test("valid arguments run however they are spaced, escaped and split", async () => {
  const args = '\n{ "path" : "new.txt",\n  "content": "\\"q\\" \\\\ \\u00b2 \\ud83d\\ude00 }{" }\n';
  const { box, run } = await runBesideKeptFile([call("write", args, { deltaSize: 1 })]);

  expectCompleted(run);
  expect(box.read("new.txt")).toBe('"q" \\ ² 😀 }{');
});

test("a tool without parameters may be called with no arguments at all", async () => {
  const box = await scenario({ script: [call("ping", "")] });
  const extension = box.extension(`pi.registerTool({
    name: "ping", label: "ping", description: "Answers", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "pong" }], details: {} }),
  });`);
  const run = await box.run([...extension, TASK]);

  expect(run.results).toEqual([{ isError: false, text: "pong" }]);
});

test("--no-strict-calls leaves a fragment to pi, which runs it in the older release", async () => {
  const { box, run } = await runBesideKeptFile([call("write", FRAGMENT)], ["--no-strict-calls", TASK]);

  expectCompleted(run);
  expect(box.read("keep.txt")).toBe(byEngine("frag", KEPT));
  expect(run.settled.totals.refusedCalls).toBe(0);
});
