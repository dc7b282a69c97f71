/** More seeds: SUMMARY_SEEDS=100 npm run test:slow -- test/handicaps/summaries */
import { describe, expect, test } from "vitest";
import { between, pick, sample, seeded } from "../../scripts/scripted/samples.ts";
import { CUT_NOTE } from "../../src/context/summary-text.ts";
import { promptText, summaries } from "../context/support.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { withinLimit } from "./support.ts";

const SEEDS = Array.from({ length: Number(process.env.SUMMARY_SEEDS ?? 8) }, (_, seed) => seed);
const LAST_STEP = "Write the total to answer.txt.";
const SUMMARY = `## Goal\nCount the dates.\n\n## Progress\n${sample("prose", 1200)}\n## Next steps\n${LAST_STEP}`;

/** A cached token that costs as much as a new one makes the request for a summary pi's own. */
const OWN_REQUEST = { cost: { input: 1, output: 1, cacheRead: 1, cacheWrite: 0 } };

async function compacting(summary, model, finish) {
  const script = (_request, step) => ({
    ...(step < 7 ? { ...bash(`echo step-${step}`), text: sample("prose", 8192, step) } : { text: "done" }),
    finish,
  });
  const box = await scenario({ script, summary, model: { contextWindow: 131_072, ...model } });
  const run = await box.run(["--compact-at-tokens", "12000", "--updates", "none", TASK]);
  expectCompleted(run);
  const { requests } = box.server;
  const next = requests.find((request, at) => !request.isSummary && requests[at - 1]?.isSummary);
  return { run, asked: summaries(box.server), told: promptText(next), ...run.of("compaction_end")[0].result };
}

const thinking =
  (tokens) =>
  ({ maxTokens }) =>
    withinLimit({ thinking: sample("prose", 4 * tokens), text: SUMMARY }, maxTokens);

describe.for([
  ["the live request", {}],
  ["pi's own request", OWN_REQUEST],
])("a summary in %s", ([, model]) => {
  test("is used after 14,000 tokens of thinking, where the reply may have 32,000", async () => {
    const { run, asked, details, told } = await compacting(thinking(14_000), { ...model, maxTokens: 32_000 });

    expect(asked).toMatchObject([{ maxTokens: 32_000 }]);
    expect(details.method).toBe("summary");
    expect(told).toContain(LAST_STEP);
    expect(told).not.toContain(CUT_NOTE);
    expect(run.stderr).not.toContain("warning");
  });

  test("is asked for again where it reached a limit that was only assumed", async () => {
    const { run, asked, details } = await compacting(thinking(20_000), model);

    expect(asked.map(({ maxTokens }) => maxTokens)).toEqual([16_384, 65_536]);
    expect([details.method, run.settled.totals.repairs]).toEqual(["summary", 1]);
  });
});

test("a summary that a chosen limit cuts off is marked, and backed by the digest", async () => {
  const { run, asked, details, told } = await compacting(thinking(1800), { maxTokens: 2000 });

  expect(asked).toHaveLength(1);
  expect(details).toMatchObject({ method: "digest", hasCutSummary: true });
  expect(told).toMatch(/Count the dates\..*was cut off before its end.*echo step-0 => step-0/s);
  expect(run.stderr).toContain("the summary was cut off");
});

test("a summary whose thinking fills a chosen limit gives way to the digest, and the warning says why", async () => {
  const { run, details } = await compacting(thinking(3000), { maxTokens: 2000 });

  expect(details.method).toBe("digest");
  expect(run.stderr).toMatch(/reached its length limit.*using a digest/);
});

const ENDINGS = {
  "the limit": (text) => ({ text, finish: "length" }),
  "an abort by the server": (text) => ({ text, finish: "abort" }),
  "a call that never came": (text) => ({ text, finish: "tool_calls" }),
  "no finish reason": (text) => ({ text, finish: null }),
  "the stream's end": (text) => ({ text, ending: (response) => response.end() }),
  "a lost connection": (text) => ({ text, ending: (response) => response.destroy() }),
  "a loop": (text) => ({ text: text + "I will go on. ".repeat(4000), finish: "length" }),
  "the limit, on a server that names no finish reasons": (text, maxTokens) => ({
    thinking: sample("prose", 4 * maxTokens - text.length),
    text,
    finish: null,
  }),
};

test.for(SEEDS)("a summary that the model did not finish is never passed off as whole (seed %i)", async (seed) => {
  const random = seeded(seed);
  const [how, ending] = Object.entries(ENDINGS)[seed % Object.keys(ENDINGS).length];
  const finish = how.endsWith("names no finish reasons") ? null : undefined;
  const half = SUMMARY.slice(0, between(random, 120, SUMMARY.length - LAST_STEP.length));
  const failures = pick(random, [1, 2, 99]);
  const model = { ...pick(random, [{}, OWN_REQUEST]), ...pick(random, [{}, { maxTokens: 4000 }]) };
  const summary = ({ maxTokens }, step) => (step < failures ? ending(half, maxTokens) : { text: SUMMARY, finish });
  const { run, details, told } = await compacting(summary, model, finish);

  expect(details.method === "summary", how).toBe(told.includes(LAST_STEP));
  if (details.method === "summary") return;
  expect(told.includes(CUT_NOTE), how).toBe(told.includes("## Goal"));
  expect(told).toContain("echo step-0 => step-0");
  expect(run.stderr).toMatch(/warning: the summary.*digest/);
});
