/** The guard around the stream holds for the APIs that do not speak chat completions. */
import { text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { listen, modelsFor, sendJson } from "../../scripts/scripted/server.ts";
import { scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed } from "./support/endings.ts";
import { BROKEN_ARGUMENTS, httpError, openStream } from "./support/replies.ts";

const named = (events) => events.map((event) => `event: ${event.type}\n${sse(event)}`);

function anthropicReply(block, delta, stopReason) {
  return named([
    { type: "message_start", message: { id: "msg_1", role: "assistant", content: [], usage: { input_tokens: 900 } } },
    { type: "content_block_start", index: 0, content_block: block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: stopReason }, usage: { output_tokens: 5 } },
    { type: "message_stop" },
  ]);
}

function responsesReply(opened, deltas, finished) {
  const usage = { input_tokens: 900, output_tokens: 5, total_tokens: 905 };
  return named([
    { type: "response.created", response: { id: "resp_1" } },
    { type: "response.output_item.added", item: opened },
    ...deltas,
    { type: "response.output_item.done", item: { ...opened, ...finished } },
    { type: "response.completed", response: { id: "resp_1", status: "completed", usage } },
  ]);
}

const geminiChunk = (words, more = {}) =>
  sse({ candidates: [{ content: { role: "model", parts: [{ text: words }] }, ...more }] });

/** Each reply is a list of stream events, of which the last two say that it is over. */
const APIS = {
  "anthropic-messages": {
    answer: anthropicReply({ type: "text", text: "" }, { type: "text_delta", text: "done" }, "end_turn"),
    error: named([{ type: "error", error: { type: "overloaded_error", message: "Overloaded" } }]),
    write: (json) =>
      anthropicReply(
        { type: "tool_use", id: "toolu_1", name: "write", input: {} },
        { type: "input_json_delta", partial_json: json },
        "max_tokens",
      ),
  },
  "openai-responses": {
    answer: responsesReply(
      { type: "message", id: "msg_1", role: "assistant", content: [] },
      [
        { type: "response.content_part.added", part: { type: "output_text", text: "" } },
        { type: "response.output_text.delta", delta: "done" },
      ],
      { content: [{ type: "output_text", text: "done" }] },
    ),
    error: named([{ type: "response.failed", response: { error: { code: "server_error", message: "It broke" } } }]),
    write: (json) =>
      responsesReply(
        { type: "function_call", id: "fc_1", call_id: "call_1", name: "write", arguments: "" },
        [{ type: "response.function_call_arguments.delta", delta: json }],
        { arguments: json },
      ),
  },
  "google-generative-ai": {
    answer: [geminiChunk("do"), geminiChunk("n"), geminiChunk("e", { finishReason: "STOP" })],
    error: [geminiChunk("", { finishReason: "MALFORMED_FUNCTION_CALL" })],
  },
};

const CONTENT_FILTER = { id: "resp_1", status: "incomplete", incomplete_details: { reason: "content_filter" } };

describe.for(Object.keys(APIS))("%s", (api) => {
  const { answer, error, write } = APIS[api];
  const streaming = (events) => (response) => {
    openStream(response);
    response.end(events.join(""));
  };
  const refusing = (status, message) => (response) => sendJson(response, httpError(status, message));

  async function serving(replies) {
    const box = await scenario({ script: [] });
    const bodies = [];
    const server = await listen(async (request, response) => {
      if (request.method !== "POST") return sendJson(response, { status: 404 });
      const step = bodies.push(await text(request)) - 1;
      (replies[step] ?? streaming(answer))(response);
    });
    onTestFinished(() => server.close());
    box.config("models.json", modelsFor(server.url, {}, { api }));
    return { ...box, bodies };
  }

  test("a 503, a cut stream, an error in the stream and a stall are each asked again, visibly", async () => {
    const faults = [refusing(503, "Busy"), streaming(answer.slice(0, -2)), streaming(error), openStream];
    const box = await serving(faults);
    const run = await box.run(["--stall-timeout", "1.5", TASK]);

    expectCompleted(run);
    expect(box.bodies).toHaveLength(faults.length + 1);
    expect(run.settled.totals.retries + run.settled.totals.nudges).toBe(faults.length);
  });

  test("a 401 fails the run at once", async () => {
    const box = await serving([refusing(401, "Invalid key 503")]);

    expectFailed(await box.run(), "provider_error", /Invalid key/);
    expect(box.bodies).toHaveLength(1);
  });

  if (api === "google-generative-ai") {
    test("a call that it could not parse is the model's broken reply, not the server's fault", async () => {
      const box = await serving(Array(4).fill(streaming(error)));

      expectFailed(await box.run(), "broken_reply", /MALFORMED_FUNCTION_CALL/);
    });
  }

  if (api === "openai-responses") {
    test("a reply that the content filter ended is a refusal, not a reply at its limit", async () => {
      const filtered = named([{ type: "response.incomplete", response: CONTENT_FILTER }]);
      const run = await (await serving([streaming([...answer.slice(0, -1), ...filtered])])).run();

      expect(run.settled).toMatchObject({ reason: "provider_error", failure: "safety_refusal", totals: { nudges: 0 } });
    });
  }

  // Gemini sends arguments as an object, so they cannot arrive in part.
  if (write) {
    test("a call with cut arguments does not run", async () => {
      const box = await serving([streaming(write(BROKEN_ARGUMENTS["cut inside a string"]))]);
      box.write("keep.txt", "kept");
      const run = await box.run();

      expectCompleted(run);
      expect(box.read("keep.txt")).toBe("kept");
      expect(run.results).toEqual([{ isError: true, text: expect.stringMatching(/was not (run|executed)/) }]);
    });
  }
});
