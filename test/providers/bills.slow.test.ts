/** Whatever shape the usage takes, the totals equal the scripted server's bill, or say that they are an estimate. */
import { expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { between, seeded } from "../../scripts/scripted/samples.ts";
import { seeds } from "../context/random.ts";
import { delegate, delegating, family } from "../extensions/support.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { anthropic } from "./apis/anthropic.ts";
import { gemini } from "./apis/gemini.ts";
import { openAiResponses } from "./apis/responses.ts";
import { providerScenario } from "./provider.ts";
import * as streams from "./streams.ts";

const SEEDS = Number(process.env.BILL_RUNS ?? 10);
/** In dollars for a million tokens. */
const PRICES = { input: 10, output: 50, cacheRead: 1, cacheWrite: 12.5 };
const KINDS = Object.keys(PRICES);
const WORDS = "The count of dates goes up with each of the logs that I read. ".repeat(8);

const promptOf = ({ input, cacheRead, cacheWrite }) => input + cacheRead + cacheWrite;
const plain = (bill) => ({
  prompt_tokens: promptOf(bill),
  completion_tokens: bill.output,
  total_tokens: promptOf(bill) + bill.output,
  prompt_tokens_details: { cached_tokens: bill.cacheRead, cache_write_tokens: bill.cacheWrite },
});
const reasoningApart = (bill) => ({
  ...plain(bill),
  completion_tokens: 40,
  completion_tokens_details: { reasoning_tokens: bill.output - 40 },
});

/** These say all that was billed. */
const WHOLE = {
  plain,
  reasoningApart,
  reasoningWithin: (bill) => ({ ...plain(bill), completion_tokens_details: { reasoning_tokens: bill.output - 40 } }),
  reasoningApartWithoutTotal: (bill) => ({ ...reasoningApart(bill), total_tokens: undefined }),
  totalOfZero: (bill) => ({ ...plain(bill), total_tokens: 0 }),
  inStrings: (bill) => JSON.parse(JSON.stringify(plain(bill)).replace(/\d+/g, '"$&"')),
  writesAsLiteLlm: (bill) => ({
    ...plain(bill),
    prompt_tokens_details: { cached_tokens: bill.cacheRead },
    cache_creation_input_tokens: bill.cacheWrite,
  }),
  cacheBesidePrompt: (bill) => ({ ...plain(bill), prompt_tokens: bill.input, total_tokens: bill.input + bill.output }),
};
const PARTIAL = {
  none: () => undefined,
  nulls: () => ({ prompt_tokens: null, completion_tokens: null, total_tokens: null }),
  negative: (bill) => ({ ...plain(bill), completion_tokens: -1, total_tokens: undefined }),
  onlyTotal: (bill) => ({ total_tokens: plain(bill).total_tokens }),
  onlyOutput: (bill) => ({ completion_tokens: bill.output }),
  lastChunkAlone: (bill) => ({ ...plain(bill), completion_tokens: 2, total_tokens: promptOf(bill) + 2 }),
  unexplainedTotal: (bill) => ({ ...plain(bill), completion_tokens: 40 }),
};

function expectBill({ tokens, cost }, bills) {
  const sums = Object.fromEntries(KINDS.map((kind) => [kind, bills.reduce((sum, bill) => sum + bill[kind], 0)]));
  expect(tokens).toEqual({ ...sums, total: promptOf(sums) + sums.output });
  expect(cost).toBeCloseTo(KINDS.reduce((sum, kind) => sum + sums[kind] * PRICES[kind], 0) / 1e6, 9);
}

test.each(seeds(SEEDS))("seed %i", async (seed) => {
  const random = seeded(seed);
  const partial = seed % 4 === 0 ? undefined : Object.values(PARTIAL)[(seed - Math.ceil(seed / 4)) % 7];
  const ways = ["session", "request", ...(seed % 8 === 0 ? ["command"] : [])];
  const turns = [bash("echo 1"), delegate(ways), ...[2, 3, 4, 5, 6].map((n) => bash(`echo ${n}`))];
  const script = family(turns, () => ({ text: "run" }));
  const [bills, spoiledAt] = [[], between(random, 0, turns.length)];
  const box = await scenario({
    model: { cost: PRICES },
    script(request) {
      const reply = script(request);
      const [input, cacheWrite] = [between(random, 1, 200), between(random, 0, 200)];
      const bill = { input, cacheWrite, cacheRead: request.promptTokens + 200, output: between(random, 200, 1000) };
      const shapes = Object.values(WHOLE);
      const usage = ((bills.length === spoiledAt && partial) || shapes[(seed + bills.length) % shapes.length])(bill);
      bills.push(bill);
      const choices = [{ index: 0, delta: {}, finish_reason: reply.calls ? "tool_calls" : "stop" }];
      return {
        ...reply,
        text: WORDS,
        ending: (response) => response.end(`${sse({ choices, usage })}data: [DONE]\n\n`),
      };
    },
  });
  const { outcome, totals } = (await box.run([...delegating(box), TASK])).settled;

  expect({ outcome, estimated: totals.estimated }).toEqual({ outcome: "completed", estimated: partial !== undefined });
  expect(totals.children.requests).toBe(ways.length);
  if (!partial) expectBill(totals, bills);
  for (const kind of KINDS) expect(totals.tokens[kind]).toBeGreaterThan(0);
});

const answer = { type: "message", id: "msg", role: "assistant", content: [{ type: "output_text", text: WORDS }] };
const responses = (usage) => streams.responsesStream([streams.opened(answer, 0), streams.closed(answer, 0)], { usage });
const generated = (usageMetadata) => ({
  frames: [sse({ candidates: [{ content: { parts: [{ text: WORDS }] }, finishReason: "STOP" }], usageMetadata })],
});
const text = [
  { type: "text", text: "" },
  { type: "text_delta", text: WORDS },
];

test.each([
  {
    api: openAiResponses,
    reply: responses({
      input_tokens: 1500,
      output_tokens: 40,
      output_tokens_details: { reasoning_tokens: 900 },
      total_tokens: 2440,
    }),
    estimated: false,
  },
  {
    api: gemini,
    reply: generated({
      promptTokenCount: 1500,
      candidatesTokenCount: 40,
      thoughtsTokenCount: 900,
      totalTokenCount: 2440,
    }),
    estimated: false,
  },
  {
    api: gemini,
    reply: generated({ promptTokenCount: 1500, candidatesTokenCount: 40, totalTokenCount: 2440 }),
    estimated: true,
  },
  {
    api: anthropic,
    reply: streams.anthropicStream([text], { first: { input_tokens: 1500, output_tokens: 1 }, last: {} }),
    estimated: true,
  },
])("$api.api, reply %#: estimated is $estimated", async ({ api, reply, estimated }) => {
  const { totals } = (await (await providerScenario({ api, script: [reply], model: { cost: PRICES } })).run()).settled;

  expect(totals.estimated).toBe(estimated);
  expect(totals.tokens.output).toBeGreaterThan(100);
  if (!estimated) expectBill(totals, [{ input: 1500, output: 940, cacheRead: 0, cacheWrite: 0 }]);
});
