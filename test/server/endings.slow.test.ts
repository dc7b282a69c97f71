/** What follows from an error or a finish reason, through the built file and against scripted servers. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { anthropic } from "../providers/apis/anthropic.ts";
import { openAiCompletions } from "../providers/apis/chat.ts";
import { gemini } from "../providers/apis/gemini.ts";
import { azure, codex, openAiResponses } from "../providers/apis/responses.ts";
import { namedEvent } from "../providers/apis/wire.ts";
import { providerScenario } from "../providers/provider.ts";
import { anthropicStream, chatStream, closed, geminiStream, opened, responsesStream } from "../providers/streams.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { lastStatus, PIXEL, proseTurns, reader, textIn, turnOf, UNCUT } from "./support.ts";

const coded = (status, code, message = "Nein") => ({ status, body: { error: { code, message } } });
const POLICY = { type: "invalid_request_error", code: "misalignment_policy_violation", message: "Nein" };
const REFUSED = { outcome: "failed", failure: "safety_refusal", blame: "model", retryable: false };

const MESSAGE = { type: "message", id: "msg", role: "assistant", content: [] };
const saying = (text, ending) =>
  responsesStream([opened(MESSAGE, 0), closed({ ...MESSAGE, content: [{ type: "output_text", text }] }, 0)], ending);
const failed = (error) => ({ type: "response.failed", response: { status: "failed", error } });
const inMidReply = (event) => ({ frames: [...saying("Let me").frames.slice(0, -1), namedEvent(event)] });
const finishing = (finish_reason, native_finish_reason, content = "") => ({
  frames: [sse({ choices: [{ delta: { content }, finish_reason, native_finish_reason }] }), "data: [DONE]\n\n"],
});

test.for([
  [httpError(400, "/chat/completions: Invalid model name passed in model=model."), "model_not_found", /model's name/],
  [httpError(400, '"auto" tool choice requires --enable-auto-tool-choice'), "unsupported_parameters", /tool calls/],
])("%j is a wrong set-up, at once", async ([refusal, failure, cure]) => {
  const box = await scenario({ script: () => refusal });
  const run = await box.run();

  expect(run.settled).toMatchObject({ failure, blame: "setup", cause: expect.stringMatching(cure) });
  expect(box.server.requests).toHaveLength(1);
});

test("Kimi's 402 is waited out, and its 403 is a spent plan", async () => {
  const box = await scenario({
    script: [
      httpError(402, "We're unable to verify your membership benefits at this time."),
      bash("true"),
      httpError(403, "You've reached your usage limit for this billing cycle."),
    ],
  });

  expect((await box.run()).settled).toMatchObject({ failure: "usage_limit", totals: { turns: 1, retries: 1 } });
});

describe("a refusal on grounds of policy", () => {
  const touch = { functionCall: { name: "bash", args: { command: "touch ran" } } };
  const declined = [opened(MESSAGE, 0), { type: "response.refusal.delta", output_index: 0, delta: "No." }];

  test.for([
    [
      "chat, in mid-reply",
      openAiCompletions,
      { frames: [sse({ choices: [{ delta: { content: "I" } }] }), sse({ error: POLICY })] },
    ],
    ["chat, in the field for refusals", openAiCompletions, chatStream([{ refusal: "No." }])],
    ["OpenRouter, in the provider's own finish reason", openAiCompletions, finishing("stop", "refusal", "I")],
    ["Responses, as an error event", openAiResponses, inMidReply({ type: "error", error: POLICY })],
    ["Responses, as a part of the reply", openAiResponses, responsesStream(declined)],
    ["Azure, as a failed response", azure, inMidReply(failed(POLICY))],
    ["Codex, as a failed response", codex, inMidReply(failed(POLICY))],
    ["Codex, as an error event", codex, inMidReply({ type: "error", error: POLICY })],
    [
      "Anthropic, as a finish reason",
      anthropic,
      anthropicStream([[{ type: "text", text: "I" }]], { reason: "refusal" }),
    ],
    ["Gemini, after a call", gemini, geminiStream([touch], "SAFETY")],
  ])("is the last request: %s", async ([, api, refusal]) => {
    const box = await providerScenario({ api, script: [refusal] });
    const run = await box.run();

    expect(run.settled).toMatchObject(REFUSED);
    expect([box.server.requests.length, existsSync(join(box.work, "ran"))]).toEqual([1, false]);
  });

  test("is not got round by replacing the text that was flagged", async () => {
    const flagged = (request) =>
      textIn(request).includes("FLAG") ? coded(400, "content_policy_violation") : undefined;
    const box = await reader([["FLAG"]], flagged);

    expect((await box.run()).settled).toMatchObject(REFUSED);
    expect(box.server.requests).toHaveLength(2);
  });

  test("ends the run where it meets an experiment", async () => {
    const refuse = (_request, turn) =>
      turn === 2 ? httpError(400, "Nein") : box.answered[1] ? coded(403, POLICY.code) : undefined;
    const box = await reader(proseTurns(3, 400), refuse);
    const run = await box.run();

    expect(run.settled).toMatchObject({ ...REFUSED, totals: { experiments: 1 } });
    expect(box.server.requests.map(turnOf)).toEqual([0, 1, 2, 2, 2, 1]);
  });

  test.for([
    ["ends the run where it meets a summary", coded(400, "content_policy_violation"), REFUSED],
    ["is not any failure of a summary", httpError(400, "Nein"), { outcome: "completed" }],
  ])("%s", async ([, refusal, ending]) => {
    const box = await scenario({
      script: Array(10).fill({ ...bash("true"), text: proseTurns(1, 6000)[0][0] }),
      summary: () => refusal,
      model: { contextWindow: 12_000, maxTokens: 2000 },
    });
    const run = await box.run(["--compact-at-tokens", "0", TASK]);

    expect(run.settled).toMatchObject(ending);
    const firstSummary = box.server.requests.findIndex(({ isSummary }) => isSummary);
    expect([firstSummary > 0, firstSummary === box.server.requests.length - 1]).toEqual([true, ending === REFUSED]);
  });
});

describe("a 400 that meets every request, also one that was answered before", () => {
  const NO_CAPACITY = httpError(400, "No capacity is provisioned");
  const incurable = (request) =>
    turnOf(request) === 2 || textIn(request).includes("elided") ? NO_CAPACITY : undefined;

  /** From the third turn on, `requests` requests fail whatever they are. `after` then has its say. */
  function outage(requests, after = () => undefined) {
    let left;
    return reader(proseTurns(4, 400), (request, turn) => {
      if (turn === 2) left ??= requests;
      return left > 0 && left-- ? NO_CAPACITY : after(request);
    });
  }

  test("is waited out, and teaches nothing", async () => {
    const run = await (await outage(60)).run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 5, repairs: 0, ...UNCUT } });
    expect(run.settled.totals.retries).toBeGreaterThan(10);
    expect(Object.keys(lastStatus(run).beliefs)).not.toContain("omittedFields");
  });

  test("is the server's failure once the retry budget is spent", async () => {
    const run = await (await outage(Number.POSITIVE_INFINITY)).run(["--retry-budget", "0.3", TASK]);

    expect(run.settled).toMatchObject({ failure: "server_error", blame: "server", retryable: true });
    expect(run.settled.cause).toContain("No capacity");
  });

  test("does not hide a refusal of this one request in the same words", async () => {
    const box = await outage(12, incurable);

    expect((await box.run()).settled).toMatchObject({ failure: "bad_request" });
  });

  test("is not one that meets this request alone", async () => {
    const box = await reader(proseTurns(4, 400), incurable);

    expect((await box.run()).settled).toMatchObject({ failure: "bad_request", totals: { retries: 0 } });
  });
});

test.for([
  [
    "Anthropic",
    anthropic,
    (text, isOver) => anthropicStream([[{ type: "text", text }]], { reason: isOver ? "end_turn" : "pause_turn" }),
  ],
  ["Codex", codex, (text, end_turn) => saying(text, { end_turn })],
])("%s: a reply that says that the turn is not over does not end it", async ([, api, reply]) => {
  const box = await providerScenario({ api, script: [reply("Searching.", false), bash("true"), reply("Done.", true)] });
  const run = await box.run();

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 1 } });
  expect(box.server.requests).toHaveLength(3);
  expect(box.server.requests[1].text).toContain("Searching.");
});

test("OpenRouter's malformed call has the model asked again, and its plain error is retried", async () => {
  const malformed = finishing("error", "MALFORMED_FUNCTION_CALL");
  const script = [malformed, malformed, bash("true"), finishing("error", "error"), finishing("stop", "STOP", "Done.")];
  const box = await providerScenario({ api: openAiCompletions, script });
  const run = await box.run();

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 2, retries: 1 } });
  expect(box.server.requests[2].text).toContain("Your tool call was malformed");
});

test.for([
  ["before its first token", (event) => ({ frames: [namedEvent(event)] })],
  ["in mid-reply", inMidReply],
])("an image that fails a reply of the Responses API %s becomes a note", async ([, stream]) => {
  const [passing, invalid] = ["server_error", "invalid_image"].map((code) => stream(failed({ code, message: "Nein" })));
  const script = [call("read", { path: "plot.png" }), passing, invalid];
  const box = await providerScenario({ api: openAiResponses, script, model: { input: ["text", "image"] } });
  box.write("plot.png", PIXEL);
  const run = await box.run();

  expectCompleted(run);
  expect(box.server.requests.map(({ text }) => text.includes("input_image"))).toEqual([false, true, true, false]);
  expect(interventions(run, "repair")).toHaveLength(1);
});

test("calls that come as text from a server that has parsed one are the model's failure", async () => {
  const text = '<tool_call>{"name": "bash", "arguments": {"command": "ls"}}</tool_call>';
  const run = await (await scenario({ script: (_request, step) => (step === 0 ? bash("true") : { text }) })).run();

  expect(run.settled).toMatchObject({ failure: "broken_reply", blame: "model", totals: { nudges: 3 } });
});

test("an answer that speaks of a call's tag is the answer", async () => {
  const text = "The parser now handles the <tool_call> tag, and I fixed the write path (see parse())";
  const run = await (await scenario({ script: () => ({ text }) })).run();

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 0 } });
});
