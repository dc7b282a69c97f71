/** Alarming words and odd usage, as a seeded property. More seeds: PROMISE_SEEDS=200 npm run test:slow -- test/server/noise */
import { expect, test } from "vitest";
import { between, pick, SAMPLE_KINDS, sample, seeded } from "../../scripts/scripted/samples.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { lastStatus, reader } from "./support.ts";

const SEEDS = Array.from({ length: Number(process.env.PROMISE_SEEDS ?? 4) }, (_, seed) => seed);
const TURNS = 20;

function alarmingText(random) {
  const [small, large] = [between(random, 1000, 9000), between(random, 9000, 300_000)];
  return pick(random, [
    `request (${large} tokens) exceeds the available context size (${small} tokens), try increasing it`,
    `prompt is too long: ${large} tokens > ${small} maximum`,
    `This model's maximum context length is ${small} tokens. However, your messages resulted in ${large} tokens.`,
    `max_tokens: ${large} > ${small}, which is the maximum allowed number of output tokens`,
    "Context size has been exceeded.",
    "invalid params, context window exceeds limit (2013)",
    "The request took too long to complete",
    `${sample("prose", 200, small)} image vision thinking ${large}`,
  ]);
}

const USAGE_NOISE = [
  ({ promptTokens }, random) => Math.floor(promptTokens * (0.3 + 0.65 * random())),
  ({ promptTokens }, random) => Math.floor(promptTokens * (1.2 + 20 * random())),
  ({ promptTokens }, random) => promptTokens + between(random, 1000, 400_000),
  ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens,
  () => 0,
  () => undefined,
];

const anyText = (random, low, high) =>
  sample(pick(random, SAMPLE_KINDS), between(random, low, high), between(random, 0, 1e6));

test.each(SEEDS)("harmless noise changes no request of a healthy run (seed %i)", async (seed) => {
  const random = seeded(seed);
  const files = Array.from({ length: TURNS }, () => [anyText(random, 200, 5000)]);
  let isNoisy = false;
  let burst = [];
  const noise = () => {
    if (isNoisy && burst.length === 0 && random() < 0.3) {
      const status = pick(random, [408, 429, 500, 500, 502, 503, 504, 529]);
      burst = Array(between(random, 1, 5)).fill(httpError(status, alarmingText(random)));
    }
    return burst.pop();
  };
  const reportUsage = (request) =>
    isNoisy && random() < 0.4 ? pick(random, USAGE_NOISE)(request, random) : request.promptTokens;
  const box = await reader(files, noise, { reportUsage, settings: { retry: { baseDelayMs: 1 } } });
  // Each call's id holds the number of its request.
  const sent = () => box.answered.splice(0).map(({ body }) => JSON.stringify(body).replace(/call_\d+/g, "call"));
  await box.run();
  const undisturbed = sent();
  isNoisy = true;
  const run = await box.run();

  expectCompleted(run);
  expect(run.settled.totals).toMatchObject({ turns: TURNS + 1, prunes: 0, compactions: 0, repairs: 0 });
  expect(run.settled.totals.retries).toBeGreaterThan(0);
  expect(lastStatus(run)).toMatchObject({ window: 262_144, loweredMaxTokens: null });
  expect(sent()).toEqual(undisturbed);
});
