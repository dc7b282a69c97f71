import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, call, TASK } from "../support/sandbox.ts";
import { providerScenario } from "./provider.ts";
import { STRICT_SERVERS } from "./rules/index.ts";

const WINDOW = 16_384;

const times = (count, step) => Array.from({ length: count }, (_, seed) => step(seed));
const read = (path) => ({ name: "read", args: { path } });

const READS = times(12, () => ({ calls: [read("small.txt")] }));
const WRITES = times(8, (seed) => call("write", { path: `${seed}.js`, content: sample("code", 5000, seed) }));
const TALK = times(12, (seed) => ({ ...bash("true"), text: sample("prose", 5000, seed) }));
const GIANT_RESULTS = { calls: [read("large.txt"), read("large.txt")] };
const GIANT_THOUGHT = { ...bash("true"), thinking: sample("prose", WINDOW * 4) };
const FINISH = { text: "done" };

async function strictScenario(name, steps) {
  const script = steps.map((step, seed) => ({ thinking: sample("prose", 1200, 100 + seed), ...step }));
  const model = { contextWindow: WINDOW, maxTokens: 4096 };
  const box = await providerScenario({ ...STRICT_SERVERS[name], script, model, window: WINDOW });
  box.write("small.txt", sample("prose", 5000));
  box.write("large.txt", sample("prose", 45_000));
  return box;
}

const callsIn = (steps) => steps.flatMap((step) => step.calls ?? []).length;

/** The two rules on thinking contradict each other. A run starts with the newer, and one refusal teaches it the older. */
const LESSON = /must start with a thinking block/;

function expectNothingRefused({ server: { requests } }, runs = 1) {
  const complaints = requests.flatMap((request) => request.complaint ?? []);
  expect(complaints.filter((complaint) => !LESSON.test(complaint))).toEqual([]);
  expect(complaints.length).toBeLessThanOrEqual(runs);
  expect(requests.filter((request) => request.overflowed).length).toBe(0);
  expect(requests.filter((request) => !request.isSummary && !request.text.includes(TASK)).length).toBe(0);
}

describe.each(Object.keys(STRICT_SERVERS))("%s", (name) => {
  test("refuses nothing in a long thinking run with prunes, compactions and a clip", async () => {
    const steps = [...READS, ...WRITES, ...TALK, GIANT_RESULTS, ...READS, FINISH];
    const box = await strictScenario(name, steps);
    const run = await box.run(["--thinking", "low", TASK]);

    expectNothingRefused(box);
    expect(run.settled.outcome).toBe("completed");
    expect(run.results.filter((result) => !result.isError)).toHaveLength(callsIn(steps));
    expect(new Set(run.of("context_pruned").map((event) => event.rung))).toEqual(new Set(["prune", "clip"]));
    expect(run.of("compaction_end").map((event) => event.result.details.method)).toContain("summary");
    const lastThought = run.of("turn_end").at(-2).message.content[0].thinking;
    expect(box.server.requests.at(-1).text, "the model still thinks").toContain(lastThought.split("\n")[0]);
  });

  test("refuses nothing when one thought is as large as the window", async () => {
    const steps = [READS[0], GIANT_THOUGHT, READS[0], READS[0], FINISH];
    const box = await strictScenario(name, steps);
    const run = await box.run(["--thinking", "low", TASK]);

    expectNothingRefused(box);
    expect(run.settled.outcome).toBe("completed");
    expect(run.results).toHaveLength(callsIn(steps));
  });

  test("refuses nothing when a session that was cut is continued", async () => {
    const box = await strictScenario(name, [...READS, ...WRITES, ...TALK, ...READS, FINISH, ...READS, FINISH]);
    const first = await box.run(["--thinking", "low", TASK]);
    const second = await box.run(["--continue", "Now check the total."]);

    expectNothingRefused(box, 2);
    expect(first.settled.totals.prunes).toBeGreaterThan(0);
    expect(first.settled.totals.compactions).toBeGreaterThan(0);
    expect(second.settled.outcome).toBe("completed");
    expect(second.results).toHaveLength(READS.length);
  });

  test("refuses nothing after a nudge that follows a reply of thinking alone", async () => {
    const box = await strictScenario(name, [READS[0], { hitLimit: true }, READS[0], FINISH]);
    const run = await box.run(["--thinking", "low", TASK]);

    expectNothingRefused(box);
    expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 1 } });
  });
});
