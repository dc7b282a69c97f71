import { describe, expect, test } from "vitest";
import { seeded } from "../../scripts/scripted/samples.ts";
import { Repeats } from "../../src/tools/loop-guard.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectLimit, expectPaired, interventions, toldIn } from "./support/endings.ts";
import { pidIn } from "./support/processes.ts";

const NOTE = /the same (call|\d+ calls) \d+ times in a row/g;
const READ = call("read", { path: "a.txt" });

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();
const notesIn = (text) => text.match(NOTE) ?? [];
const noteOf = (count, calls = "call") => `the same ${calls} ${count} times in a row`;

async function runLoop(script, args = [], extension = "") {
  const box = await scenario({ script });
  box.write("a.txt", "words");
  const run = await box.run([...(extension ? box.extension(extension) : []), ...args, TASK]);
  return { box, run, notes: notesIn(toldIn(box.server.requests.at(-1))) };
}

describe("the detector", () => {
  const lastOf = (keys) => {
    const repeats = new Repeats();
    return [...keys].map((key) => repeats.add(key)).at(-1);
  };

  test.for([
    ["a".repeat(24), { times: 24, length: 1 }],
    [`xyz${"ab".repeat(10)}`, { times: 10, length: 2 }],
    ["aab".repeat(10), { times: 10, length: 3 }],
    ["baa".repeat(10), { times: 10, length: 3 }],
    ["abcdefgh".repeat(3), { times: 3, length: 8 }],
    ["abcdefghi".repeat(3), undefined],
    ["aaaaaaaaab", undefined],
    ["aaaaaaaaabaa", { times: 2, length: 1 }],
  ])("reads %s", ([keys, expected]) => {
    expect(lastOf(keys)).toEqual(expected);
  });

  test("reports only what is there", () => {
    const random = seeded(1);
    const repeats = new Repeats();
    let [keys, reports] = ["", 0];
    for (let step = 0; step < 3000; step++) {
      keys += "aab"[Math.floor(random() * 3)];
      const found = repeats.add(keys.at(-1));
      if (found) expect(keys.endsWith(keys.slice(-found.length).repeat(found.times))).toBe(true);
      else expect(keys.at(-1)).not.toBe(keys.at(-2));
      reports += Number(found !== undefined);
    }
    expect(reports).toBeGreaterThan(1000);
  });
});

describe("a loop", () => {
  test("gets a note at the tenth call and at each doubling, in the events, the session and the request", async () => {
    const { box, run, notes } = await runLoop(times(85, () => READ));

    expectCompleted(run);
    const counts = [10, 20, 40, 80];
    expect(notes).toEqual(counts.map((count) => noteOf(count)));
    expect(notesIn(JSON.stringify(box.entries()))).toEqual(notes);
    expect(run.results.flatMap(({ text }, index) => (text === "words" ? [] : index + 1))).toEqual(counts);
    expect(run.results[9]).toEqual({ isError: false, text: expect.stringMatching(/^words\n\n\[You have/) });
    expect(interventions(run, "loop")).toMatchObject(counts.map((repeats) => ({ toolName: "read", repeats })));
    expect(run.settled.totals.loops).toBe(counts.length);
  });

  test("is one of calls that never run, too, however their arguments differ", async () => {
    const { run, notes } = await runLoop(
      [
        ...times(10, (n) => call("write", `{"path":"a.txt","content":"${"x".repeat(n)}`, { finish: "length" })),
        ...times(10, (n) => call("write", { path: `${n}.txt` })),
        ...times(10, (n) => call("wirte", { n })),
        ...times(10, (n) => call("write", { path: "a", content: `[image elided: /tmp/pi-a1B2c3/${n}.png]` })),
        ...times(10, () => call("read", { path: "secret" })),
      ],
      [],
      'pi.on("tool_call", ({ input }) => (input.path === "secret" ? { block: true, reason: "no" } : undefined));',
    );

    expectCompleted(run);
    expect(run.results.every(({ isError }) => isError)).toBe(true);
    expect(notes).toEqual(times(5, () => noteOf(10)));
  });

  test("is a cycle, calls side by side, a long output, or an extension's tool", async () => {
    const { box, notes } = await runLoop(
      [
        ...times(10, () => [call("write", { path: "b.txt", content: "b" }), READ]),
        ...times(10, () => ({ calls: [...bash("echo one").calls, ...call("read", { path: "b.txt" }).calls] })),
        { calls: times(12, () => READ.calls) },
        ...times(10, () => bash("yes '' | head -n 2100")),
        ...times(11, () => call("ping", {})),
      ],
      [],
      `const pong = { content: [{ type: "text", text: "pong" }], details: {} };
      const parameters = { type: "object", properties: {} };
      pi.registerTool({ name: "ping", label: "ping", description: "Answers", parameters, execute: async () => pong });`,
    );

    expect(notes).toEqual([...times(2, () => noteOf(10, "2 calls")), ...times(3, () => noteOf(10))]);
    expectPaired(box.server.requests.at(-1));
  });

  test("ends the run only under --max-repeats, which needs no notes", async () => {
    const { box, run, notes } = await runLoop(
      times(30, () => READ),
      ["--max-repeats", "12", "--max-nudges", "0"],
    );

    expectLimit(run, "max_repeats");
    expect(run.settled.cause).toContain(noteOf(12));
    expect(box.server.requests).toHaveLength(12);
    expect(run.results).toEqual(times(12, () => ({ isError: false, text: "words" })));
    expect(box.entries().filter(({ message }) => message?.role === "toolResult")).toHaveLength(12);
    expect([...notes, ...run.of("intervention")]).toEqual([]);
  });
});

describe("it is no loop", () => {
  const STRICT = ["--max-repeats", "3"];

  test("when results or arguments change, or other work comes between", async () => {
    const { run, notes } = await runLoop([
      ...times(12, () => bash("echo >> count; wc -l < count")),
      ...times(12, (n) => bash(`: ${n}`)),
      ...times(12, (n) => [READ, call("write", { path: "b.txt", content: `${n}` })]),
      ...times(9, () => READ),
    ]);

    expectCompleted(run);
    expect([...notes, ...run.of("intervention")]).toEqual([]);
  });

  test("when a call takes over a second", async () => {
    const { run } = await runLoop(
      times(3, () => [bash("sleep 1.05"), READ]),
      STRICT,
    );

    expectCompleted(run);
  });

  test("when each call answers another prompt", async () => {
    const { run } = await runLoop(
      times(3, () => [READ, { text: "read" }]),
      [...STRICT, "Read it.", "Again."],
    );

    expectCompleted(run);
    expect(run.results).toHaveLength(3);
  });

  test.for([
    ["a service", "env -i sh job.sh > /dev/null 2>&1 &", []],
    ["a daemon", "setsid sh job.sh > /dev/null 2>&1 &", []],
    ["a command left running", "sh job.sh", ["--bash-timeout", "0.1"]],
    ["a service of pi's own bash", "sh job.sh > /dev/null 2>&1 &", ["--no-safe-tools"]],
  ])("while %s is alive, and is one once it has ended", async ([, start, args]) => {
    const awaitJob = bash("until [ -s job.pid ]; do sleep 0.02; done", { timeout: 50 });
    const endJob = bash("kill $(cat job.pid); while ps -o stat= -p $(cat job.pid) | grep -qv Z; do :; done", {
      timeout: 50,
    });
    const script = [bash(start), awaitJob, ...times(12, () => READ), endJob, ...times(12, () => READ)];
    const box = await scenario({ script });
    box.write("job.sh", "echo $$ > job.pid; exec sleep 300");
    // Commands get neither of these variables as the runner did.
    const extension = box.extension("delete process.env.REMOVED;");
    const run = await box.run([...extension, ...STRICT, ...args, TASK], { env: { EDITOR: "vi", REMOVED: "1" } });
    await pidIn(box, "job.pid");

    expectLimit(run, "max_repeats");
    expect(run.results).toHaveLength(script.indexOf(endJob) + 1 + 3);
  });
});
