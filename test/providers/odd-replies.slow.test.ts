/** Replies in forms that pi misreads. Each run starts with the ordinary form, which must be read as before. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, call, ON_NEWER } from "../support/sandbox.ts";
import { anthropic } from "./apis/anthropic.ts";
import { mistral, openAiCompletions } from "./apis/chat.ts";
import { gemini, vertex } from "./apis/gemini.ts";
import { codex, openAiResponses } from "./apis/responses.ts";
import { providerScenario, repliesOf } from "./provider.ts";
import {
  anthropicCall,
  anthropicStream,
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

/** Plays a script that must need no retry, and gives each reply's thinking and text, and the calls' results. */
async function play(api, script) {
  const box = await providerScenario({ api, script });
  const run = await box.run();
  expect(run.settled, run.stderr).toMatchObject({ outcome: "completed", totals: { retries: 0, nudges: 0 } });
  const words = repliesOf(run).map(({ content }) =>
    ["thinking", "text"].flatMap((type) => content.flatMap((block) => block[type] || [])),
  );
  const results = run.of("turn_end").flatMap(({ toolResults }) => toolResults.map(({ content }) => content[0].text));
  return { box, words, results };
}

const promptsIn = (box) =>
  box.entries().flatMap(({ message }) => (message?.usage ? message.usage.input + message.usage.cacheRead : []));

const text = (text) => ({ type: "text", text });
const thought = (words) => ({ type: "thinking", thinking: [text(words)] });

test("chat completions: content as a list of parts, and arguments as an object or with a stray \\u", async () => {
  const { box, words, results } = await play(openAiCompletions, [
    chatStream([{ content: "[a " }, { content: "list]" }, chatCall("plain")]),
    chatStream([
      { content: [thought("Hm")] },
      { content: [thought("m."), text("In ")] },
      { content: "parts." },
      chatCall("parts"),
    ]),
    chatStream([{ content: [] }, chatCall("object", { function: { name: "bash", arguments: saying("object") } })]),
    call("write", String.raw`{"path":"a.tex","content":"\usepackage{x} \u00e9"}`),
    chatStream([{ content: [text("All "), text("done.")] }]),
  ]);

  expect(words).toEqual([["[a list]"], ["Hmm.", "In parts."], [], [], ["All done."]]);
  expect(results.slice(0, 3)).toEqual(["plain", "parts", "object"]);
  expect(box.read("a.tex")).toBe(String.raw`\usepackage{x} é`);
});

test("Anthropic: words and arguments in a block's start, and no usage", async () => {
  const [start] = anthropicCall("early");
  const last = { output_tokens: 5 };
  const { words, results } = await play(anthropic, [
    anthropicStream([[text(""), { type: "text_delta", text: "Plain." }], anthropicCall("plain")], { last }),
    anthropicStream([
      [
        { type: "thinking", thinking: "H", signature: "s" },
        { type: "thinking_delta", thinking: "m." },
      ],
      [text("In the "), { type: "text_delta", text: "start." }],
      [{ ...start, input: saying("early") }],
    ]),
    anthropicStream([[{ ...start, id: "twice", input: saying("twice") }, anthropicCall("twice")[1]]], { last: null }),
    anthropicStream([[text("All of it.")]], { first: null }),
  ]);

  expect(words).toEqual([["Plain."], ["Hm.", "In the start."], [], ["All of it."]]);
  expect(results).toEqual(["plain", "early", "twice"]);
});

test("Anthropic: events without names, and a prompt's size that the last event gives as 0", async () => {
  const reply = (id, last) => anthropicStream([anthropicCall(id)], { first: { input_tokens: 1500 }, last });
  const unnamed = reply("unnamed", { input_tokens: 0, output_tokens: 20 });
  const { box, results } = await play(anthropic, [
    reply("cached", { input_tokens: 0, cache_read_input_tokens: 1400, output_tokens: 20 }),
    { frames: unnamed.frames.map((frame) => frame.replace(/^event: .*\n/, "")) },
  ]);

  expect(results).toEqual(["cached", "unnamed"]);
  expect(promptsIn(box).slice(0, 2)).toEqual([1400, 1500]);
});

test("chat completions: a usage of zeros after the true one", async () => {
  const zeros = sse({ choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } });
  const { box } = await play(openAiCompletions, [
    { frames: chatStream([{ content: "done" }]).frames.toSpliced(-1, 0, zeros) },
  ]);

  expect(promptsIn(box)).toEqual([100]);
});

test.for([
  ["claude-sonnet-4-5", false],
  ["another-model", !ON_NEWER],
])("Anthropic: the request for %s's summary quotes its thinking: %s", async ([id, isQuoted]) => {
  const script = Array.from({ length: 9 }, (_, turn) => ({
    ...bash("true"),
    thinking: "My own thoughts.",
    text: sample("prose", 8192, turn),
  }));
  const cost = { input: 1, output: 1, cacheRead: 1, cacheWrite: 1 };
  const box = await providerScenario({ api: anthropic, script, model: { id, contextWindow: 20_000, cost } });
  await box.run();
  const { text } = box.server.requests.find(({ isSummary }) => isSummary);

  expect(text).toContain("<conversation>");
  expect(text.includes("My own thoughts.")).toBe(isQuoted);
});

test("Anthropic: a reply that reaches the end of the window is one that was cut off", async () => {
  const script = [anthropicStream([[text("Half")]], { reason: "model_context_window_exceeded" })];
  const run = await (await providerScenario({ api: anthropic, script })).run();

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 1, retries: 0 } });
});

test("Responses: null content, calls that interleave with or without an index, and items that never open", async () => {
  const message = { type: "message", id: "msg_1", role: "assistant", content: null };
  const [a, b, c, d, e, f, g] = [..."abcdefg"].map(responsesCall);
  const argumentsOf = (item, output_index) => ({
    type: "response.function_call_arguments.delta",
    output_index,
    item_id: item.id,
    delta: item.arguments,
  });
  const interleaved = (calls, indexOf) =>
    [opened, argumentsOf, closed].flatMap((event) => calls.map((item, at) => event(item, indexOf(at))));
  const delta = { type: "response.output_text.delta", output_index: 0, item_id: "msg_1", delta: "Streamed." };
  const { words, results } = await play(openAiResponses, [
    { text: "Plain.", ...bash("printf plain") },
    responsesStream([opened(message, 0), closed(message, 0), opened(a, 1), closed(a, 1)]),
    responsesStream(interleaved([b, c], (at) => at)),
    responsesStream(interleaved([d, e], () => undefined)),
    responsesStream([closed(f, 0)]),
    responsesStream([], { output: [g] }),
    responsesStream([opened(message, 0), delta, closed(message, 0)]),
  ]);

  expect(results).toEqual(["plain", ..."abcdefg"]);
  expect(words.flat()).toEqual(["Plain.", "Streamed."]);
});

test("Codex: a last event with no blank line after it", async () => {
  const item = responsesCall("unended");
  const { frames } = responsesStream([opened(item, 0), closed(item, 0)]);
  const { results } = await play(codex, [{ frames: [frames.join("").trimEnd()] }]);

  expect(results).toEqual(["unended"]);
});

test("Mistral: a call in pieces, and an empty text inside the thinking", async () => {
  const whole = JSON.stringify(saying("pieces"));
  const { words, results } = await play(mistral, [
    { thinking: "Plain.", calls: [saying("one"), saying("two")].map((args) => ({ name: "bash", args })) },
    chatStream([
      { content: [thought("H")] },
      { content: "" },
      { content: [thought("m.")] },
      chatCall("abcdefghi", { function: { name: "bash", arguments: whole.slice(0, 9) } }),
      { tool_calls: [{ index: 0, function: { arguments: whole.slice(9) } }] },
    ]),
  ]);

  expect(words).toEqual([["Plain."], ["Hm."], ["done"]]);
  expect(results).toEqual(["one", "two", "pieces"]);
});

test.each([gemini, vertex])(
  "$api: a call runs after STOP, and not after MAX_TOKENS or a malformed finish",
  async (api) => {
    const touching = (name, reason) =>
      geminiStream([{ functionCall: { name: "bash", args: { command: `touch ${name}` } } }], reason);
    const script = [
      touching("whole", "STOP"),
      touching("cut", "MAX_TOKENS"),
      touching("bad", "MALFORMED_FUNCTION_CALL"),
    ];
    const box = await providerScenario({ api, script: [...script, geminiStream([geminiCall("again")])] });
    const run = await box.run();

    expect(["whole", "cut", "bad"].filter((name) => existsSync(join(box.work, name)))).toEqual(["whole"]);
    expect(run.results.map(({ isError }) => isError)).toEqual([false, true, false]);
    expect(run.settled.outcome).toBe("completed");
  },
);

test("Gemini: a blocked prompt is a refusal, and is not sent again", async () => {
  const script = [{ frames: [sse({ promptFeedback: { blockReason: "OTHER" } })] }];
  const box = await providerScenario({ api: gemini, script });
  const run = await box.run();

  expect(run.settled).toMatchObject({ outcome: "failed", failure: "safety_refusal" });
  expect(box.server.requests).toHaveLength(1);
});
