/** Refusals in known words, each beside the server that takes the same requests. */
import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { expectCompleted, expectFailed, expectPaired, interventions } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { offeredTools, ok, stdio, withServers } from "../mcp/support.ts";
import { openAiResponses } from "../providers/apis/responses.ts";
import { providerScenario } from "../providers/provider.ts";
import { responsesRules } from "../providers/rules/responses.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { callIdsIn, imagesIn, lastStatus, PIXEL, proseTurns, reader, resultsIn, UNCUT } from "./support.ts";

function expectRepaired(run, repairs) {
  expectCompleted(run);
  expect(run.settled.totals).toMatchObject({ repairs, experiments: 0, retries: 0, ...UNCUT });
}

describe("an optional field that the server does not know", () => {
  const strict =
    (fields) =>
    ({ body }) => {
      const unknown = fields.find((field) => field in body);
      return unknown && httpError(400, `${unknown}: Extra inputs are not permitted`);
    };

  test("is left out from then on, also of a request for a summary", async () => {
    const refuse = strict(["store", "stream_options", "max_completion_tokens"]);
    const summary = (request) => refuse(request) ?? (request.body.tools ? bash("true") : { text: SCRIPTED_SUMMARY });
    const box = await reader(proseTurns(8, 4000), refuse, { summary });
    const compacting = box.extension(
      'pi.on("turn_end", (event: any, ctx: any) => { if (event.turnIndex === 6) ctx.compact(); });',
    );
    const run = await box.run([...compacting, TASK]);

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { repairs: 3, experiments: 0 } });
    expect(run.of("compaction_end")).toMatchObject([{ result: { details: { method: "summary" } } }]);
    expect(lastStatus(run).beliefs.omittedFields).toMatchObject({
      value: ["store", "stream_options"],
      basis: "stated",
    });
    expect(box.server.requests.filter(refuse)).toHaveLength(3);
  });

  test.for([
    ["the user has set it", ["--sampling", '{"store":false}']],
    ["repairs are off", ["--no-repair-requests"]],
  ])("fails the run where %s", async ([, flags]) => {
    const box = await reader([], strict(["store"]));

    expectFailed(await box.run([...flags, TASK]), "provider_error", /store: Extra inputs/);
    expect(box.server.requests.filter(({ body }) => body.store !== false)).toEqual([]);
  });
});

test("calls that all have one id get new ones once the server objects, and only then", async () => {
  let isStrict = false;
  const files = proseTurns(5, 400);
  const refuse = (request) =>
    isStrict && callIdsIn(request).some((id, at, ids) => ids.indexOf(id) < at)
      ? httpError(400, "Duplicate value for 'tool_call_id' of bash:0 in message[5]")
      : undefined;
  const box = await reader(files, refuse, { idOf: () => "bash:0" });
  expectRepaired(await box.run(), 0);
  expect(callIdsIn(box.answered.at(-1))).toEqual(Array(5).fill("bash:0"));
  isStrict = true;

  expectRepaired(await box.run(), 1);
  const [before, last] = box.answered.slice(-2);
  expectPaired(last);
  expect(resultsIn(last)).toEqual(files.flat());
  expect(last.body.messages.slice(0, -2)).toEqual(before.body.messages);
});

test.for([
  [
    "OpenAI's words",
    (id) => `The encrypted content for item ${id} could not be verified.`,
    { repairs: 1, experiments: 0 },
  ],
  ["unknown words", () => "Nein", { repairs: 0 }],
])("reasoning that is refused in %s goes, with the ids that depend on it", async ([, words, totals]) => {
  // From its fourth step on, the conversation reaches a deployment with another key.
  let hasMoved = false;
  const rules = (body) => {
    hasMoved ||= body.input.filter(({ type }) => type === "function_call").length === 3;
    const stale = hasMoved && body.input.find(({ id }) => /^rs_[123]$/.test(id));
    return stale ? words(stale.id) : responsesRules(body);
  };
  const step = (n) => call("bash", { command: `echo ${n}` }, { thinking: `Step ${n}.`, text: "Next." });
  const box = await providerScenario({
    api: openAiResponses,
    rules,
    script: Array.from({ length: 16 }, (_, n) => step(n)),
  });
  const run = await box.run(["--thinking", "low", TASK]);
  const resumed = await box.run(["--thinking", "low", "--continue", "Go on."]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { ...totals, ...UNCUT } });
  expect(lastStatus(run).beliefs.window.basis).not.toBe("inferred");
  expect(resumed.settled).toMatchObject({ outcome: "completed", totals: { experiments: 0 } });
  const { input } = box.server.requests.at(-1).body;
  const calls = input.filter(({ type }) => type === "function_call");
  expect(calls.map(({ id }) => id !== undefined)).toEqual(calls.map((_call, at) => at >= 3));
  expect(input.flatMap(({ output }) => output ?? [])).toEqual(run.results.map(({ text }) => text));
});

test.for([
  [
    "SGLang 1.0",
    ({ promptTokens, maxTokens }) =>
      "Requested token count exceeds the model's maximum context length. This model's maximum context length is 32768 " +
      `tokens on this server. You requested a total of ${promptTokens + maxTokens} tokens: ${promptTokens} tokens from ` +
      `the input messages and ${maxTokens} tokens for the completion.`,
  ],
  ["a server that names only its window", () => "This model's maximum context length is 32768 tokens, all in all."],
])("where %s refuses the prompt and the limit together, only the limit is lowered", async ([, words]) => {
  const refuse = (request) => httpError(400, words(request));
  const box = await reader(proseTurns(9, 8000), undefined, { window: 32_768, checksMaxTokens: true, refuse });
  const run = await box.run();

  expectRepaired(run, 0);
  expect(box.server.requests.filter(({ overflowed }) => overflowed)).toHaveLength(1);
  expect(lastStatus(run)).toMatchObject({ window: 32_768, loweredMaxTokens: expect.any(Number) });
});

test("an MCP tool whose schema the server refuses gets a plainer one, or at worst is left out", async () => {
  const taking = (name, value) => ({ name, inputSchema: { type: "object", properties: { value } } });
  const tools = [
    taking("reflect", { type: "array", items: [{ type: "number" }, { type: "string" }] }),
    taking("mail", { type: "string", pattern: "(?!x)@", description: "An address." }),
    taking("innocent", { type: "string", maxLength: 9 }),
    taking("nullable", { type: ["string", "null"] }),
  ];
  let refused;
  const script = ({ body }) => {
    if (refused?.test(JSON.stringify(body.tools)))
      return httpError(400, "Failed to initialize samplers: failed to parse grammar");
    return body.messages.length > 2 ? { text: "done" } : call("mcp__s__reflect", { value: [1, "a"] });
  };
  const box = await withServers({ s: stdio({ tools }) }, { script });
  const offered = () => offeredTools(box).map(({ parameters }) => parameters.properties.value);
  const whole = tools.map(({ inputSchema }) => inputSchema.properties.value);
  const plain = [
    { type: "array", items: { anyOf: whole[0].items } },
    { type: "string", description: "An address." },
  ];

  expectRepaired(await box.run(), 0);
  expect(offered()).toEqual(whole);

  refused = /"items":\[|\(\?!/;
  const loosened = await box.run();
  expect(loosened.results).toEqual([ok('{"value":[1,"a"]}')]);
  expect(offered()).toEqual([...plain, ...whole.slice(2)]);

  refused = /"items":\[|\(\?!|"null"/;
  const reduced = await box.run();
  expectCompleted(reduced);
  expect(offered()).toEqual([...plain, whole[2]]);
  expect(reduced.stderr).toMatch(/warning: .*no longer offered: mcp__s__nullable; to use it, simplify its schema$/m);
});

describe("images", () => {
  const looking = (turns, refuse) =>
    reader(Array(turns).fill([PIXEL]), refuse, { model: { contextWindow: 262_144, input: ["text", "image"] } });
  const leftOut = (request) => resultsIn(request).map((text) => text.includes("image left out"));

  test("past the server's count, the oldest go", async () => {
    const tooMany = httpError(400, "At most 4 image(s) may be provided in one prompt.");
    const box = await looking(6, (request) => (imagesIn(request) > 4 ? tooMany : undefined));

    expectRepaired(await box.run(), 1);
    expect(box.answered.map(imagesIn)).toEqual([0, 1, 2, 3, 4, 4, 4]);
    expect(leftOut(box.answered.at(-1))).toEqual([true, true, false, false, false, false]);
  });

  test.for([
    ["one that cannot be read goes alone", httpError(400, "Could not process image"), [false, false, true]],
    [
      "past a limit on bytes, the newest stays",
      httpError(413, "Request exceeds the maximum size"),
      [true, true, false],
    ],
  ])("%s", async ([, refusal, expected]) => {
    const box = await looking(3, (request) => (imagesIn(request) > 2 ? refusal : undefined));

    expectRepaired(await box.run(), 1);
    expect(leftOut(box.answered.at(-1))).toEqual(expected);
  });
});

describe("a reply that is cut far below our limit", () => {
  const LONG = sample("prose", 8000);
  const writing = (limitOf) =>
    scenario({
      script: ({ body }) => {
        const chars = 4 * limitOf(body);
        return chars < LONG.length ? { text: LONG.slice(0, chars), finish: "length" } : { text: LONG };
      },
    });
  const fieldsIn = ({ server }) =>
    server.requests.map(({ body }) => Object.keys(body).find((name) => name.startsWith("max_")));

  test("makes us try the other field", async () => {
    const box = await writing((body) => body.max_tokens ?? 1024);
    const run = await box.run(["--mode", "text", TASK]);

    expect(run.stdout).toBe(`${LONG}\n`);
    expect(fieldsIn(box)).toEqual(["max_completion_tokens", "max_tokens"]);
  });

  test("is continued if it is half an answer, and started again if it is half a call", async () => {
    const halfCall = `<tool_call>{"name": "write", "arguments": {"path": "a.txt", "content": "${LONG}`;
    for (const [half, answer] of [
      [LONG, `${LONG} The end.\n`],
      [halfCall, " The end.\n"],
    ]) {
      const box = await scenario({ script: [{ text: half, finish: "length" }, { text: " The end." }] });

      expect((await box.run(["--mode", "text", TASK])).stdout).toBe(answer);
      expect(fieldsIn(box)).toEqual(["max_completion_tokens", "max_tokens"]);
    }
  });

  test("goes back to the first field where that does not help", async () => {
    const box = await writing(() => 1024);
    const run = await box.run();

    expect(interventions(run, "repair")).toHaveLength(2);
    expect(fieldsIn(box)).toEqual([
      "max_completion_tokens",
      "max_tokens",
      "max_completion_tokens",
      "max_completion_tokens",
    ]);
  });

  test("is not one that reaches the limit", async () => {
    const box = await scenario({ script: [{ text: LONG, finish: "length" }], model: { maxTokens: 2000 } });

    expectRepaired(await box.run(), 0);
    expect(fieldsIn(box)).toEqual(["max_completion_tokens", "max_completion_tokens"]);
  });
});

test.for([
  [
    { status: 422, body: { error: { type: "budget_exceeded", message: "ExceededBudget: over budget" } } },
    "usage_limit",
  ],
  [httpError(403, 'm requires moderation on OpenAI. Your input was flagged for "violence".'), "safety_refusal"],
])("%j fails the run at once as %s", async ([refusal, failure]) => {
  const box = await scenario({ script: [refusal] });
  const run = await box.run();

  expect([run.settled.failure, box.server.requests.length]).toEqual([failure, 1]);
});
