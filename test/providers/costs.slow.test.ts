/** One set of figures holds on both engines, and the newer works them out with pi's own code. */
import { expect, test } from "vitest";
import { anthropic } from "./apis/anthropic.ts";
import { bedrock } from "./apis/bedrock.ts";
import { mistral, openAiCompletions } from "./apis/chat.ts";
import { catalogued } from "./apis/newest.ts";
import { openAiResponses } from "./apis/responses.ts";
import { providerScenario, repliesOf } from "./provider.ts";
import * as streams from "./streams.ts";

/** In dollars for a million tokens. A write that lasts an hour costs twice the input. */
const PRICES = { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5 };

const chat = (usage) => (id) =>
  streams.chatStream([streams.chatCall(id)], { prompt_tokens: 1000, completion_tokens: 10, ...usage });

const messages = (first, last) => (id) =>
  streams.anthropicStream([streams.anthropicCall(id)], {
    first: { input_tokens: 100, output_tokens: 10, ...first },
    last,
  });

const responses = (input_tokens_details, more) => (id) => {
  const [call, usage] = [streams.responsesCall(id), { input_tokens: 1000, output_tokens: 10, input_tokens_details }];
  return streams.responsesStream([streams.opened(call, 0), streams.closed(call, 0)], { usage, ...more });
};

const converse = (usage) => (id) =>
  streams.bedrockStream([], streams.saying(id), { inputTokens: 100, outputTokens: 10, ...usage });

const written = (hour) => ({
  cache_creation_input_tokens: 800,
  cache_creation: { ephemeral_5m_input_tokens: 800 - hour, ephemeral_1h_input_tokens: hour },
});

/** Each reply with its cost in millionths of a dollar, 500 of them for output. The first of each API is the plain case. */
const BILLS = [
  {
    api: openAiCompletions,
    replies: [
      [chat({}), 10_500],
      [chat({ cached_tokens: 900 }), 2400],
      [chat({ prompt_cache_hit_tokens: 900 }), 2400],
      [chat({ cached_tokens: 900, prompt_tokens_details: { cached_tokens: 900 } }), 2400],
      [chat({ prompt_tokens_details: { cached_tokens: 500, cache_write_tokens: 400 } }), 7000],
      [chat({ cost: 0.5, is_byok: false }), 10_500],
    ],
  },
  {
    api: catalogued(openAiCompletions, "openrouter", "openai/gpt-4o", "OPENROUTER_API_KEY"),
    replies: [
      [chat({}), 10_500],
      [chat({ cost: 0.004, is_byok: false }), 4000],
      [chat({ cost: 0.001, is_byok: true, cost_details: { upstream_inference_cost: 0.02 } }), 21_000],
    ],
  },
  {
    api: openAiResponses,
    replies: [
      [responses({ cached_tokens: 900 }), 2400],
      [responses({ cached_tokens: 500, cache_write_tokens: 400 }), 7000],
      [responses({}, { service_tier: "fast" }), 21_000],
    ],
  },
  {
    api: anthropic,
    replies: [
      [messages(written(0), { output_tokens: 10 }), 11_500],
      [messages(written(800), { output_tokens: 10 }), 17_500],
      [messages(written(400), { output_tokens: 10 }), 14_500],
      [messages({}, written(800)), 17_500],
      [messages(written(800), written(0)), 11_500],
    ],
  },
  {
    api: bedrock,
    replies: [
      [converse({ cacheWriteInputTokens: 800 }), 11_500],
      [converse({ cacheWriteInputTokens: 800, cacheDetails: [{ ttl: "1h", inputTokens: 400 }] }), 14_500],
    ],
  },
  {
    api: mistral,
    replies: [
      [chat({}), 10_500],
      [chat({ prompt_tokens_details: { cached_tokens: 900 } }), 2400],
      [chat({ num_cached_tokens: 900 }), 2400],
    ],
  },
];

test.each(BILLS)("$api.api, bill %#: cached, written and billed tokens cost what they do", async (bill) => {
  const script = bill.replies.map(([reply], at) => reply(`call0000${at}`));
  const run = await (await providerScenario({ api: bill.api, script, model: { cost: PRICES } })).run();

  const costs = repliesOf(run).map(({ usage }) => usage.cost.total);
  expect(costs.slice(0, -1).map((cost) => Math.round(cost * 1e6))).toEqual(bill.replies.map(([, cost]) => cost));
  expect(run.settled.totals.cost).toBeCloseTo(
    costs.reduce((sum, cost) => sum + cost),
    5,
  );
});

test.each([
  { model: "openrouter/auto", bill: { cost: 0.004, is_byok: false }, cost: 0.004, costKnown: true },
  { model: "openrouter/auto", bill: {}, cost: 0, costKnown: false },
  { model: "openrouter/free", bill: {}, cost: 0, costKnown: true },
  { model: "google/gemma-4-31b-it:free", bill: {}, cost: 0, costKnown: true },
])("$model with the bill $bill has costKnown $costKnown", async ({ model, bill, ...totals }) => {
  const api = catalogued(openAiCompletions, "openrouter", model, "OPENROUTER_API_KEY");
  const script = [chat(bill)("call00000")];
  const run = await (await providerScenario({ api, script })).run(["--max-turns", "1", "Look."]);

  expect(run.settled.totals).toMatchObject({ turns: 1, ...totals });
});
