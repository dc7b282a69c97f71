import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { reading } from "../context/support.ts";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { APIS } from "../providers/apis/index.ts";
import { providerScenario } from "../providers/provider.ts";
import { bash, byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { withinLimit } from "./support.ts";

const LARGE = { contextWindow: 262_144 };
const prose = (tokens) => sample("prose", 4 * tokens);
const THINKS = { thinking: prose(20_000), text: "done" };
const limitsOf = ({ server }) => server.requests.map(({ maxTokens }) => maxTokens);
const refusal = (message) => ({ status: 400, body: { error: { message } } });

/** The model gives this answer until it has come whole. */
function needing(answer, { refuse, ...options } = {}) {
  let isDone = false;
  const script = (request) => {
    const reply = refuse?.(request) ?? (isDone ? { text: "done" } : withinLimit(answer, request.maxTokens));
    isDone ||= !reply.status && !reply.finish;
    return reply;
  };
  return scenario({ script, model: LARGE, ...options });
}

describe("a reply limit that was only assumed", () => {
  test.for([
    ["thinking", THINKS],
    ["an answer", { text: prose(20_000) }],
    ["a call", call("write", { path: "long.txt", content: prose(20_000) })],
  ])("rises for 20,000 tokens of %s, and the model is told nothing", async ([, answer]) => {
    const box = await needing(answer);
    const run = await box.run(["--output-last-message", "answer.txt", TASK]);
    const [first, second] = box.server.requests;

    expectCompleted(run);
    expect(limitsOf(box).slice(0, 2)).toEqual([16_384, 65_536]);
    expect(second.body.messages).toEqual(first.body.messages);
    expect(run.settled.totals).toMatchObject({ cutOffReplies: 1, repairs: 1, nudges: 0, refusedCalls: 0 });
    expect(box.read(answer.calls ? "long.txt" : "answer.txt").trim()).toBe((answer.text ?? prose(20_000)).trim());
    expect(box.entries().flatMap(({ data }) => data?.replyLimit ?? [])).toEqual([16_384, 65_536]);
  });

  test("leaves a session that replays and resumes without the dropped reply", async () => {
    const box = await needing({ thinking: prose(20_000), ...bash("echo ran >> log.txt") });
    await box.run();
    const [session] = box.sessionFiles();
    const replayed = await box.run(["--replay", session, "--replay-in-place"]);
    await box.run(["--session", session, "Go on."]);

    expect(replayed.settled).toMatchObject({ outcome: "completed", totals: { turns: 2, cutOffReplies: 0 } });
    expect(box.server.requests).toHaveLength(4);
    expect(box.server.requests[3].body.messages.filter(({ role }) => role === "assistant")).toHaveLength(2);
  });

  test("stays where a reply comes just under it", async () => {
    const box = await needing({ thinking: prose(16_300), ...bash("true") });
    const run = await box.run();

    expect(limitsOf(box)).toEqual([16_384, 16_384]);
    expect(run.settled.totals).toMatchObject({ cutOffReplies: 0, repairs: 0 });
  });

  test("rises no further than the window", async () => {
    const box = await needing(THINKS, { model: { contextWindow: 32_768 }, window: 32_768, checksMaxTokens: true });

    expectCompleted(await box.run());
    expect(box.server.requests).toMatchObject([{ maxTokens: 16_384 }, { overflowed: false }]);
  });

  test("rises no further than the server lists", async () => {
    const pages = { "/v1/models": { data: [{ id: "model", max_output_tokens: 24_000 }] } };
    const box = await needing(THINKS, { pages });

    expectCompleted(await box.run());
    expect(limitsOf(box)).toEqual([16_384, 24_000]);
  });

  test("rises from pi's own cap to the catalogue's figure", async () => {
    const box = await needing({ thinking: prose(40_000), text: "done" });
    box.config("models.json", { providers: { groq: { baseUrl: `${box.server.url}/v1`, apiKey: "none" } } });

    expectCompleted(await box.run(["--provider", "groq", "--model", "openai/gpt-oss-120b", TASK]));
    expect(limitsOf(box)).toEqual(byEngine([32_000, 65_536], [65_536]));
  });

  test.for([
    [
      "known",
      "max_tokens is too large: 65536. This model supports at most 32768 completion tokens, whereas you provided 65536.",
    ],
    ["unknown", "Nein"],
  ])("comes down again where the server refuses it in %s words, and the window stays", async ([, words]) => {
    const box = await needing(THINKS, { refuse: ({ maxTokens }) => (maxTokens > 32_768 ? refusal(words) : undefined) });
    const run = await box.run();

    expectCompleted(run);
    expect(limitsOf(box)).toEqual([16_384, 65_536, 32_768]);
    expect(run.of("context_status").at(-1).window).toBe(LARGE.contextWindow);
  });

  test("is tried again where a refusal by chance has lowered it", async () => {
    const chance = [refusal("Nein")];
    const refuse = ({ maxTokens }) => (maxTokens > 16_384 ? chance.pop() : undefined);

    expectCompleted(await (await needing({ thinking: prose(40_000), text: "done" }, { refuse })).run());
  });

  test("rises on Anthropic's API too, where the model's own limit bounds the thinking", async () => {
    const api = APIS.find(({ api }) => api === "anthropic-messages");
    const script = [{ thinking: prose(16_384), hitLimit: true }];
    const box = await providerScenario({ api: { ...api, provider: undefined }, script, model: LARGE });

    expectCompleted(await box.run(["--thinking", "high", TASK]));
    expect(box.server.requests.map(({ body }) => body.max_tokens)).toEqual([16_384, 65_536]);
  });
});

test.for([
  ["maxTokens in models.json", { ...LARGE, maxTokens: 16_384 }, []],
  ["max_tokens in --sampling", LARGE, ["--sampling", '{"max_tokens":16384}']],
  ["pi's default", LARGE, ["--no-repair-requests"]],
])("a run that ends on a limit that cannot rise names the number, and %s", async ([source, model, flags]) => {
  const box = await needing(THINKS, { model });
  const run = await box.run([...flags, TASK]);

  expect(new Set(limitsOf(box))).toEqual(new Set([16_384]));
  expect(run.settled).toMatchObject({ failure: "broken_reply", blame: "model", totals: { cutOffReplies: 4 } });
  expect(run.settled.cause).toContain(`16384 tokens (${source})`);
});

describe("a limit in --sampling", () => {
  const limitFields = (body) => Object.fromEntries(Object.entries(body).filter(([name]) => name.startsWith("max_")));

  test.for([{ max_tokens: 30_000 }, { max_completion_tokens: 30_000 }, { max_tokens: -1 }])(
    "is the only one that is sent: %j",
    async (fields) => {
      const box = await scenario({ script: [], model: LARGE });
      await box.run(["--sampling", JSON.stringify(fields), TASK]);

      expect(box.server.requests.map(({ body }) => limitFields(body))).toEqual([fields]);
    },
  );

  test("is lowered to what the window leaves", async () => {
    const box = await scenario({ script: [], model: { contextWindow: 16_384 }, window: 16_384, checksMaxTokens: true });

    expectCompleted(await box.run(["--sampling", '{"max_tokens":30000}', TASK]));
    expect(box.server.requests).toMatchObject([{ overflowed: false }]);
  });
});

describe("--no-context-guard on a server that counts the reply limit in its window", () => {
  async function fill(model) {
    const box = await reading({ turns: 24, kind: "prose", size: 8000, window: 32_768, checksMaxTokens: true, model });
    const run = await box.run(["--no-context-guard", TASK]);
    const answered = box.server.requests.filter(({ overflowed }) => !overflowed);
    expect(run.settled).toMatchObject({ failure: "context_overflow", totals: { prunes: 0, compactions: 0 } });
    expect(run.settled.cause).toContain("--no-context-guard");
    return answered;
  }

  test("runs until the window is full, with pi's requests for as long as they fit", async () => {
    const answered = await fill({});

    expect(answered.at(-1).promptTokens).toBeGreaterThan(30_500);
    for (const { promptTokens, maxTokens } of answered) expect(maxTokens === 16_384).toBe(promptTokens <= 16_384);
  });

  test("keeps a limit that the user chose", async () => {
    const answered = await fill({ maxTokens: 16_384 });

    expect(new Set(answered.map(({ maxTokens }) => maxTokens))).toEqual(new Set([16_384]));
  });
});

describe("--thinking off on a server of the user's own", () => {
  const OFF = ["--thinking", "off"];
  const TEMPLATE = { chat_template_kwargs: { enable_thinking: false } };
  const LLAMA_CPP = { "/props": { default_generation_settings: { n_ctx: 32_768 } } };
  const VLLM = { "/v1/models": { data: [{ id: "model", max_model_len: 32_768 }] } };
  const OLLAMA = { "/api/ps": { models: [{ name: "model", context_length: 32_768 }] } };
  const WARNING = /the model may think; send it with --sampling/;
  const switchIn = ({ body: { chat_template_kwargs, reasoning_effort } }) => ({
    chat_template_kwargs,
    reasoning_effort,
  });
  const kwargs = (fields) => ["--sampling", JSON.stringify({ chat_template_kwargs: fields })];

  test.for([
    ["sends llama.cpp's switch", LLAMA_CPP, OFF, TEMPLATE],
    ["sends vLLM's, also as a suffix of the model", VLLM, ["--model", "model:off"], TEMPLATE],
    ["sends Ollama's", OLLAMA, OFF, { reasoning_effort: "none" }],
    [
      "keeps the user's other fields for the template",
      VLLM,
      [...OFF, ...kwargs({ a: 1 })],
      { chat_template_kwargs: { a: 1, enable_thinking: false } },
    ],
    [
      "leaves the user's own switch alone",
      {},
      [...OFF, ...kwargs({ thinking: false })],
      { chat_template_kwargs: { thinking: false } },
    ],
    ["is not assumed where no level is given", LLAMA_CPP, [], {}],
  ])("%s", async ([, pages, flags, expected]) => {
    // The second request comes after the server's pages, however slow the machine.
    const box = await scenario({ script: [bash("true")], pages });
    const run = await box.run([...flags, TASK]);

    expect(switchIn(box.server.requests.at(-1))).toEqual(expected);
    if (Object.keys(pages).length === 0 || flags.length === 0) expect(run.stderr).not.toMatch(WARNING);
  });

  test("warns where the switch is not known", async () => {
    const box = await scenario({ script: [] });
    const run = await box.run([...OFF, "--base-url", box.server.url, TASK]);

    expect(box.server.requests.map(switchIn)).toEqual([{}]);
    expect(run.stderr).toMatch(WARNING);
  });

  test("warns, and goes on, where the server refuses it", async () => {
    const replies = [bash("true"), { text: "done" }];
    const script = ({ body }) =>
      body.chat_template_kwargs ? refusal("chat_template is not supported for Mistral tokenizers.") : replies.shift();
    const run = await (await scenario({ script, pages: VLLM })).run([...OFF, TASK]);

    expectCompleted(run);
    expect(interventions(run, "repair")).toMatchObject([{ message: expect.stringContaining("chat_template_kwargs") }]);
    expect(run.stderr).toMatch(WARNING);
  });
});
