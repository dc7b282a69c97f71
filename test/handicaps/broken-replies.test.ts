import { describe, expect, test } from "vitest";
import { SAMPLE_KINDS, sample } from "../../scripts/scripted/samples.ts";
import { RepetitionWatch } from "../../src/engine/requests/deltas.ts";
import { makeSendable } from "../../src/turn/calls.ts";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { call, scenario, TASK } from "../support/sandbox.ts";

const SENTENCE = "Let me check the file once more. ";
const filling = (unit, length) => unit.repeat(Math.ceil(length / unit.length));
const rows = (count, row) => Array.from({ length: count }, (_, at) => row(at)).join("");
const written = (content) => JSON.stringify({ path: "data.txt", content });

/** How much of a block is read before we hang up; undefined where all of it is. */
function hangsUpAt(type, text, size = 5) {
  const watch = new RepetitionWatch();
  const event = { type: `${type}_delta`, contentIndex: 0, partial: { content: [] } };
  for (let at = 0; at < text.length; at += size) {
    if (watch.isStuck({ ...event, delta: text.slice(at, at + size) })) return at;
  }
}

describe("repetition is found", () => {
  test.for([
    ["a sentence", SENTENCE],
    ["a line", "Wait, that is not right.\n"],
    ["two sentences in turn", "I should use grep.\n\nNo, I should use find.\n\n"],
    ["a long paragraph", sample("prose", 3000)],
    ["a thought with code in it", "So the answer is 4.\nf(a,b) || g(b)\n"],
    ["a sentence in Chinese", "让我再检查一下这个文件。"],
  ])("early in %s, after any start and in deltas of any size", ([, unit]) => {
    for (const [type, size] of [
      ["text", 1],
      ["thinking", 7],
      ["text", 4096],
    ]) {
      const start = sample("code", 1000 + 13 * size);
      expect(hangsUpAt(type, start + filling(unit, 60_000), size) - start.length).toBeLessThan(28_000);
    }
  });

  test.for([
    ["text", "!"],
    ["thinking", "the "],
    ["text", "\n"],
    ["toolcall", " \n"],
    ["toolcall", SENTENCE],
  ])("late in %s that repeats %j", ([type, unit]) => {
    expect(hangsUpAt(type, filling(unit, 200_000))).toBeLessThan(140_000);
  });
});

describe("honest work is left alone", () => {
  const EQUAL_ROWS = {
    "a table": "| n/a | Not tested yet. | 0 |\n",
    CSV: "John Smith,New York,Sales manager.\n",
    TSV: "0\tNo errors found.\t0\n",
    "JSON lines": '{"status": "All is well. ", "count": 0}\n',
    "a matrix": "0 0 0 0 0 0 0 0 0 0 0 0\n",
    "a list of numbers": "0.0, ",
    "a log": "2025-01-01 INFO connection reset by remote peer\n",
    "a game's map": "#........#\n#..####..#\n",
    "a hex dump": "00 ",
    "base64 of zeros": "AAAA",
    DNA: "ACGT",
    "unrolled code": "    step(state);\n",
  };
  const VARIED = {
    ...Object.fromEntries(SAMPLE_KINDS.map((kind) => [kind, sample(kind, 200_000)])),
    "numbered sentences": rows(6000, (at) => `Case ${at} passes as it should.\n`),
    "a refrain between verses": rows(500, (at) => `${sample("prose", 100, at)}${filling(SENTENCE, 300)}\n`),
    "runs of a sentence with a count between": rows(20, (at) => `${filling(SENTENCE, 12_000)}${at}\n`),
    "a sparse matrix": rows(300, (at) => `${"0,".repeat(at)}1${",0".repeat(300 - at)}\n`),
  };

  test.for(Object.entries(EQUAL_ROWS))("equal rows of %s", ([, row]) => {
    expect(hangsUpAt("toolcall", written(filling(row, 400_000)))).toBeUndefined();
    for (const type of ["text", "thinking"]) expect(hangsUpAt(type, filling(row, 120_000))).toBeUndefined();
  });

  test.for(Object.entries(VARIED))("%s", ([, text]) => {
    for (const type of ["text", "thinking"]) expect(hangsUpAt(type, text)).toBeUndefined();
    expect(hangsUpAt("toolcall", written(text))).toBeUndefined();
  });

  test.for([
    ["toolcall", "a file of one sentence on every line", written(filling(`${SENTENCE}\n`, 400_000))],
    ["toolcall", "a list of equal objects", JSON.stringify({ rows: Array(20_000).fill({ note: SENTENCE }) })],
    ["toolcall", "a line of filler", written(filling(SENTENCE, 120_000))],
    ["text", "sentences in a fence", `The file:\n\`\`\`\n${filling(`${SENTENCE}\n`, 120_000)}\`\`\`\n`],
    ["text", "a sentence that was asked for 400 times", SENTENCE.repeat(400)],
  ])("in %s: %s", ([type, , text]) => {
    expect(hangsUpAt(type, text)).toBeUndefined();
  });

  test("the same words in many blocks", () => {
    const watch = new RepetitionWatch();
    const delta = (_, contentIndex) => ({ type: "text_delta", contentIndex, delta: filling(SENTENCE, 4096) });

    expect(Array.from({ length: 100 }, delta).some((event) => watch.isStuck(event))).toBe(false);
  });
});

test("a reply that makes one call without end is stuck, and one of many different or interleaved calls is not", () => {
  const stuckAt = (deltaFor, { blockOf = (at) => at, toolOf = () => "write" } = {}) => {
    const watch = new RepetitionWatch();
    const partial = { content: Array.from({ length: 400 }, (_, at) => ({ type: "toolCall", name: toolOf(at) })) };
    const isStuck = (_, at) =>
      watch.isStuck({ type: "toolcall_delta", contentIndex: blockOf(at), delta: deltaFor(at), partial });
    return Array.from({ length: 400 }).findIndex(isStuck);
  };
  const inTurn = (at) => at % 2;

  expect(stuckAt(() => written("a"))).toBe(50);
  expect(stuckAt((at) => written(inTurn(at)))).toBe(99);
  expect(stuckAt((at) => written(at))).toBe(-1);
  expect(stuckAt(() => "{}", { toolOf: (at) => `status_of_${at}` })).toBe(-1);
  expect(stuckAt(() => "{", { blockOf: inTurn })).toBe(-1);
});

test("a reply with 49 equal calls among 60 different ones runs them all, with no nudge", async () => {
  const reading = (offset) => ({ name: "read", args: { path: "rows.txt", offset, limit: 1 } });
  const calls = [...Array(49).fill(1), ...Array.from({ length: 60 }, (_, at) => at + 2)].map(reading);
  const box = await scenario({ script: [{ calls }] });
  box.write("rows.txt", "row\n".repeat(100));
  const run = await box.run();

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 2, nudges: 0 } });
  expect(run.results.map(({ isError }) => isError)).toEqual(Array(109).fill(false));
});

test.for([
  ["one tool are repetition", ["write", "write"], { nudges: 1, results: 0 }],
  ["two tools in turn are left alone", ["write", "read"], { nudges: 0, results: 60 }],
])("60 calls with the same arguments to %s", async ([, tools, expected]) => {
  const args = { path: "a.txt", content: "a" };
  const calls = Array.from({ length: 60 }, (_, at) => ({ name: tools[at % 2], args }));
  const run = await (await scenario({ script: [{ calls }] })).run();

  expectCompleted(run);
  expect({ nudges: run.settled.totals.nudges, results: run.results.length }).toEqual(expected);
});

describe("a reply that repeats itself", () => {
  /** It never ends, so the run goes on only by hanging up. */
  const endless = (part) => ({ ...part, ending() {} });
  const LOOP = filling(SENTENCE, 200_000);

  test.for([
    ["text", { text: LOOP }],
    ["thinking", { thinking: LOOP }],
    ["arguments", call("bash", `{"command": "echo ${LOOP}`)],
  ])("in its %s is dropped and asked for afresh", async ([, part]) => {
    const box = await scenario({ script: [endless(part)] });
    const run = await box.run(["--updates", "none", TASK]);
    const [first, second] = box.server.requests;

    expectCompleted(run);
    expect(second.body).toEqual(first.body);
    expect(interventions(run, "nudge")).toMatchObject([{ message: expect.stringContaining("repeating itself") }]);
    expect(run.settled.totals).toMatchObject({ lostSeconds: 0, retries: 0, estimated: true });
  });

  test("every time is the model's failure", async () => {
    const box = await scenario({ script: () => endless({ text: LOOP }) });
    const run = await box.run(["--updates", "none", TASK]);

    expect(run.settled).toMatchObject({ failure: "broken_reply", blame: "model", totals: { lostSeconds: 0 } });
    expect(JSON.stringify(box.server.requests.at(-1).body)).toContain("kept repeating itself");
    expect(JSON.stringify(box.server.requests.at(-1).body)).not.toContain(SENTENCE);
  });

  test("is read to its end under --max-nudges 0", async () => {
    const box = await scenario({ script: [{ text: LOOP }] });
    const run = await box.run(["--mode", "text", "--max-nudges", "0", TASK]);

    expect(run.stdout === `${LOOP}\n`).toBe(true);
  });
});

describe("a tool's name", () => {
  function nameAfterRepair(name) {
    const reply = { content: [{ type: "toolCall", id: "1", name, arguments: {} }] };
    makeSendable(reply, ["bash", "read", "find", "functions.list"]);
    return reply.content[0].name;
  }

  test.for([
    "bash<|channel|>commentary",
    "bash<|channel|>analysis <|constrain|>json",
    "functions.bash",
    "assistant<|channel|>commentary to=functions.bash",
    "<|tool_call_begin|>functions.bash:0",
    "[TOOL_CALLS]bash",
    "<function=bash>",
    "bash\n</function",
    " bash",
  ])("is found in %j", (name) => {
    expect(nameAfterRepair(name)).toBe("bash");
  });

  test.for([
    ["browser.find<|channel|>analysis", "browser_find__channel__analysis"],
    ["read<|call|>bash", "read__call__bash"],
    ["bash_history", "bash_history"],
    ["functions.list", "functions.list"],
  ])("is not guessed from %j", ([name, expected]) => {
    expect(nameAfterRepair(name)).toBe(expected);
  });

  test("with a template's residue is repaired, and the call runs", async () => {
    const box = await scenario({ script: [call("bash<|channel|>commentary", { command: "echo ran" })] });
    const run = await box.run();

    expect(run.results).toEqual([{ isError: false, text: "ran\n" }]);
    expect(interventions(run, "repair")).toMatchObject([{ message: expect.stringContaining("residue") }]);
    expect(box.server.requests[1].body.messages.at(-2).tool_calls[0].function.name).toBe("bash");
  });
});
