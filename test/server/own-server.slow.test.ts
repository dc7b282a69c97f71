/** What `--base-url` takes from a server's list, and what it sends to a gateway. */
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { listen, sendJson, startScriptedServer } from "../../scripts/scripted/server.ts";
import { byEngine, sandbox, scenario, TASK } from "../support/sandbox.ts";

const listing = (...ids) => ({ data: ids.map((id) => ({ id })) });
const runOn = (url, ...args) => sandbox().exec(["-p", "--mode", "json", "--base-url", url, ...args, TASK]);

async function lastRequest(list, ...args) {
  const server = await startScriptedServer({ script: [], pages: { "/v1/models": list } });
  onTestFinished(() => server.close());
  const run = await runOn(server.url, ...args);
  expect(run.code, run.stderr).toBe(0);
  return { ...server.requests.at(-1), stderr: run.stderr };
}

test.for([
  ["phi3:medium", "phi3:medium", undefined],
  ["Phi3:medium", "Phi3:medium", undefined],
  ["phi3:medium:high", "phi3:medium", "high"],
  ["phi3:low", "phi3", "low"],
])("--model %s asks for %s", async ([named, model, effort]) => {
  const { body, stderr } = await lastRequest(listing("phi3:latest", "phi3:medium"), "--model", named);
  expect([body.model, body.reasoning_effort, stderr]).toEqual([model, effort, ""]);
});

test("a server that is still starting is waited for, and one that stays down gets no guess", async () => {
  const replies = [(response) => response.destroy(), (response) => sendJson(response, { status: 502 })];
  const list = (response) =>
    replies.length > 0 ? replies.shift()(response) : sendJson(response, { status: 200, body: listing("phi3:medium") });
  expect((await lastRequest(list, "--model", "phi3:medium")).body.model).toBe("phi3:medium");

  const down = await listen(() => {});
  await down.close();
  const run = await runOn(down.url, "--model", "phi3:medium", "--retry-budget", "1");
  expect(run.code).toBe(1);
  expect(run.lastError).toContain(`No server answers at ${down.url}`);
});

test("with no list, the suffix is a thinking level, and the run says so", async () => {
  const { body, stderr } = await lastRequest(undefined, "--model", "qwen3:high");
  expect(body).toMatchObject({ model: "qwen3", reasoning_effort: "high" });
  expect(stderr).toContain("is read as qwen3 with the thinking level high");
});

test.for([
  [4096, 4096],
  [24_000, 24_000],
  [64_000, byEngine(32_000, 64_000)],
  [null, 16_384],
])("a listed max_output_tokens of %s gives a reply limit of %i", async ([listed, sent]) => {
  const list = { data: [{ id: "model", max_input_tokens: 131_072, max_output_tokens: listed }] };
  expect((await lastRequest(list, "Wait.")).maxTokens).toBe(sent);
});

test.for([
  [{}, 4096, 4096],
  [{}, 24_000, 16_384],
  [{ maxTokens: 8000 }, 4096, 8000],
])("with %j in models.json, a listed limit of %i gives %i", async ([model, listed, sent]) => {
  const pages = { "/v1/models": { data: [{ id: "model", max_output_tokens: listed }] } };
  const box = await scenario({ script: [], model, pages });
  await box.run([TASK, "Go on."]);
  expect(box.server.requests.at(-1).maxTokens).toBe(sent);
});

test("thinking goes back as thinking on the messages API, with its signature if it had one", async () => {
  const posted = [];
  const server = await listen(async (request, response) => {
    const body = { data: [{ id: "qwen3", max_output_tokens: 8192 }] };
    if (request.method === "GET") return sendJson(response, { status: 200, body });
    const turn = posted.push(await json(request));
    const signed = turn === 2 ? [{ type: "signature_delta", signature: "c2lnbmVk" }] : [];
    const blocks = [
      [{ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking: `Thought ${turn}.` }, ...signed],
      [
        { type: "text", text: "" },
        { type: "text_delta", text: "Yes." },
      ],
    ];
    const events = [
      { type: "message_start", message: { id: `msg_${turn}`, usage: { input_tokens: 1500, output_tokens: 0 } } },
      ...blocks.flatMap(([content_block, ...deltas], index) => [
        { type: "content_block_start", index, content_block },
        ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
        { type: "content_block_stop", index },
      ]),
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 5 } },
      { type: "message_stop" },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  onTestFinished(() => server.close());
  const run = await runOn(server.url, "--model-api", "anthropic-messages", "--model", "qwen3:high", "One.", "Two.");

  expect(run.code, run.stderr).toBe(0);
  expect(posted[2].max_tokens).toBe(8192);
  expect(posted[2].messages.filter(({ role }) => role === "assistant").map(({ content }) => content[0])).toEqual([
    { type: "thinking", thinking: "Thought 1.", signature: "" },
    { type: "thinking", thinking: "Thought 2.", signature: "c2lnbmVk" },
  ]);
});
