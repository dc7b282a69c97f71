/** Whatever a model signs goes back as it came. The first reply of each run is unsigned, and gains nothing. */
import { expect, test } from "vitest";
import { TASK } from "../support/sandbox.ts";
import { anthropic } from "./apis/anthropic.ts";
import { bedrock } from "./apis/bedrock.ts";
import { openAiCompletions } from "./apis/chat.ts";
import { gemini, vertex } from "./apis/gemini.ts";
import { openAiResponses } from "./apis/responses.ts";
import { providerScenario } from "./provider.ts";
import {
  anthropicCall,
  anthropicStream,
  bedrockStream,
  chatCall,
  chatStream,
  closed,
  geminiCall,
  geminiStream,
  opened,
  responsesCall,
  responsesStream,
  saying,
} from "./streams.ts";

async function play(api, script) {
  const box = await providerScenario({ api, script });
  const run = await box.run(["--thinking", "low", TASK]);
  expect(run.settled, run.stderr).toMatchObject({ outcome: "completed", totals: { retries: 0, nudges: 0 } });
  return { ...box, body: box.server.requests.at(-1).body };
}

const repliesIn = (messages) => messages.filter(({ role }) => role === "assistant" || role === "model");

test("chat completions: on a call, on a message and in reasoning_details, also after a resume", async () => {
  const extra_content = { google: { thought_signature: "c2ln-_" } };
  const detail = (index, fields) => ({ type: "reasoning.text", index, ...fields });
  const encrypted = (id) => ({ type: "reasoning.encrypted", id, data: `data-${id}` });
  const block = (thinking, signature) => ({ type: "thinking", thinking, signature });
  const box = await play(openAiCompletions, [
    chatStream([{ reasoning_content: "Hm." }, chatCall("plain")]),
    chatStream([chatCall("extra", { extra_content })]),
    chatStream([chatCall("late"), { tool_calls: [{ index: 0, extra_content }] }]),
    chatStream([
      { reasoning: "On", reasoning_details: [detail(0, { text: "On" })] },
      { reasoning: "e.", reasoning_details: [detail(0, { text: "e." }), detail(0, { signature: "first" })] },
      { reasoning: "Two.", reasoning_details: [detail(1, { text: "Two.", signature: "second" })] },
      chatCall("details"),
    ]),
    chatStream([{ reasoning_details: [encrypted("before")] }, chatCall("before")]),
    chatStream([chatCall("after"), { reasoning_details: [encrypted("after")] }]),
    chatStream([{ reasoning_details: [encrypted("rs_1")] }, chatCall("apart")]),
    chatStream([{ reasoning_text: "Hm.", reasoning_opaque: "opaque" }, chatCall("copilot")]),
    chatStream([
      { thinking_blocks: [block("Hm.", "")] },
      { thinking_blocks: [block("", "lite")] },
      chatCall("litellm"),
    ]),
    chatStream([{ content: "Done." }, { extra_content }]),
  ]);
  await box.run(["--continue", "--thinking", "low", "Again."]);
  const replies = repliesIn(box.server.requests.at(-1).body.messages);

  expect(replies.slice(0, -1)).toEqual(repliesIn(box.body.messages));
  expect(Object.keys(replies[0]).sort()).toEqual(["content", "reasoning_content", "role", "tool_calls"]);
  expect(Object.keys(replies[0].tool_calls[0]).sort()).toEqual(["function", "id", "type"]);
  expect(replies.slice(1)).toMatchObject([
    { tool_calls: [{ extra_content }] },
    { tool_calls: [{ extra_content }] },
    {
      reasoning_details: [
        detail(0, { text: "One.", signature: "first" }),
        detail(1, { text: "Two.", signature: "second" }),
      ],
    },
    { reasoning_details: [encrypted("before")] },
    { reasoning_details: [encrypted("after")] },
    { reasoning_details: [encrypted("rs_1")] },
    { reasoning_opaque: "opaque" },
    { thinking_blocks: [block("Hm.", "lite")] },
    { content: "Done.", extra_content },
  ]);

  await box.run(["--continue", "--model", "another", "Once more."]);
  const { body, text } = box.server.requests.at(-1);
  expect([body.model, text.match(/extra_content|reasoning_details|thinking_blocks|opaque/)]).toEqual(["another", null]);
});

test("chat completions: signatures that the server no longer takes are left out, with or without words", async () => {
  const signed = (thinking) => ({ thinking_blocks: [{ type: "thinking", thinking, signature: "stale" }] });
  const script = [
    chatStream([{ reasoning_content: "Hm.", ...signed("Hm.") }, chatCall("worded")]),
    chatStream([signed(""), chatCall("wordless")]),
  ];
  const rules = ({ messages }) =>
    repliesIn(messages).length > 1 &&
    messages.some((message) => message.thinking_blocks) &&
    "messages.1.content.0: Invalid `signature` in `thinking` block";
  const box = await providerScenario({ api: openAiCompletions, script, rules });
  const run = await box.run();

  expect(run.settled.outcome, run.stderr).toBe("completed");
  const sentBack = box.server.requests.map(({ text }) => text.split('"stale"').length - 1);
  expect([...sentBack.slice(0, 3), sentBack.at(-1)]).toEqual([0, 1, 2, 0]);
  expect(box.server.requests.at(-1).text).toContain("wordless");
});

test.each([gemini, vertex])("$api: in URL-safe base64, padded or not, and on a part with no words", async (api) => {
  const signed = (thoughtSignature, part) => ({ ...part, thoughtSignature });
  const { body } = await play(api, [
    geminiStream([{ text: "" }, geminiCall("plain")]),
    geminiStream([signed("ab-_cd==", geminiCall("padded"))]),
    geminiStream([signed("ab-_cd", geminiCall("unpadded"))]),
    geminiStream([geminiCall("text"), signed("dGV4dA==", { text: "" })]),
    geminiStream([signed("dGhvdWdodA==", { text: "", thought: true }), geminiCall("thought")]),
    geminiStream([geminiCall("bare"), signed("YmFyZQ==")]),
  ]);

  expect(repliesIn(body.contents).map(({ parts }) => parts.map((part) => part.thoughtSignature))).toEqual([
    [undefined],
    ["ab-_cd=="],
    ["ab-_cd"],
    [undefined, "dGV4dA=="],
    ["dGhvdWdodA==", undefined],
    [undefined, "YmFyZQ=="],
  ]);
});

test("Anthropic: on a block with no words, and in a block's start", async () => {
  const thinking = (thinking, signature) => ({ type: "thinking", thinking, signature });
  const { body } = await play(anthropic, [
    anthropicStream([[thinking("", "")], anthropicCall("plain")]),
    anthropicStream([[thinking("", ""), { type: "signature_delta", signature: "empty" }], anthropicCall("empty")]),
    anthropicStream([[thinking("Hm.", "early")], anthropicCall("early")]),
  ]);

  const beforeCalls = repliesIn(body.messages).map(({ content }) => content.slice(0, -1));
  expect(beforeCalls).toEqual([[], [thinking("", "empty")], [thinking("Hm.", "early")]]);
});

test("Bedrock: on a block with no words, and as encrypted reasoning", async () => {
  const { body } = await play(bedrock, [
    bedrockStream([], saying("plain")),
    bedrockStream([{ reasoningContent: { signature: "empty" } }], saying("empty")),
    bedrockStream([{ reasoningContent: { redactedContent: btoa("hidden") } }], saying("hidden")),
  ]);

  expect(repliesIn(body.messages).map(({ content }) => content.flatMap((part) => part.reasoningContent ?? []))).toEqual(
    [[], [{ reasoningText: { text: "", signature: "empty" } }], [{ redactedContent: btoa("hidden") }]],
  );
});

test("Responses: in an item that closes after the next one, or only in the last event", async () => {
  const reasoning = (id) => ({ type: "reasoning", id, summary: [], encrypted_content: `data-${id}` });
  const [late, last, open] = ["rs_late", "rs_last", "rs_open"].map(reasoning);
  const [plain, a, b, c] = ["plain", ..."abc"].map(responsesCall);
  const called = (item) => [opened(item, 1), closed(item, 1)];
  const { body } = await play(openAiResponses, [
    responsesStream(called(plain)),
    responsesStream([opened(late, 0), ...called(a), closed(late, 0)]),
    responsesStream([opened(last, 0), closed({ ...last, encrypted_content: null }, 0), ...called(b)], {
      output: [last, b],
    }),
    responsesStream([opened(open, 0), ...called(c)], { output: [open, c] }),
  ]);

  expect(body.input.filter(({ id }) => id)).toMatchObject([plain, late, a, last, b, open, c]);
});
