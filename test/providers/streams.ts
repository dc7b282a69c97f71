/** Steps of a script that are written out event by event, for what a well-behaved server never sends. */
import { sse } from "../../scripts/scripted/chat.ts";
import { frame } from "./apis/bedrock.ts";
import { namedEvent } from "./apis/wire.ts";

/** Arguments of a `bash` call whose result is `word`. */
export const saying = (word) => ({ command: `printf %s '${word}'` });

export const chatCall = (id, more) => ({
  tool_calls: [
    { index: 0, id, type: "function", function: { name: "bash", arguments: JSON.stringify(saying(id)) }, ...more },
  ],
});

export function chatStream(deltas, usage = { prompt_tokens: 100, completion_tokens: 10 }) {
  const chunk = (delta, finish_reason, more) =>
    sse({ id: "chat", model: "model", choices: [{ index: 0, delta, finish_reason }], ...more });
  const finish = deltas.some((delta) => delta.tool_calls) ? "tool_calls" : "stop";
  return { frames: [...deltas.map((delta) => chunk(delta, null)), chunk({}, finish, { usage }), "data: [DONE]\n\n"] };
}

export const anthropicCall = (id) => [
  { type: "tool_use", id, name: "bash", input: {} },
  { type: "input_json_delta", partial_json: JSON.stringify(saying(id)) },
];

/** A block is what it starts with, and then its deltas. */
export function anthropicStream(blocks, { first = { input_tokens: 100 }, last, reason } = {}) {
  const stop_reason = reason ?? (blocks.some(([{ type }]) => type === "tool_use") ? "tool_use" : "end_turn");
  const events = [
    { type: "message_start", message: { id: "msg", role: "assistant", content: [], usage: first ?? undefined } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: "content_block_start", index, content_block },
      ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
      { type: "content_block_stop", index },
    ]),
    { type: "message_delta", delta: { stop_reason }, usage: last },
    { type: "message_stop" },
  ];
  return { frames: events.map(namedEvent) };
}

export const responsesCall = (id) => ({
  type: "function_call",
  id: `fc_${id}`,
  call_id: id,
  name: "bash",
  arguments: JSON.stringify(saying(id)),
});

export const opened = (item, output_index) => ({
  type: "response.output_item.added",
  output_index,
  item: { ...item, encrypted_content: undefined, ...(item.arguments && { arguments: "" }) },
});

export const closed = (item, output_index) => ({ type: "response.output_item.done", output_index, item });

export function responsesStream(events, ending) {
  const response = { id: "resp", status: "completed", usage: { input_tokens: 100, output_tokens: 10 }, ...ending };
  const all = [
    { type: "response.created", response: { id: "resp" } },
    ...events,
    { type: "response.completed", response },
  ];
  return { frames: all.map(namedEvent) };
}

export const geminiCall = (id, more) => ({ functionCall: { id, name: "bash", args: saying(id) }, ...more });

export function geminiStream(parts, finishReason = "STOP") {
  const chunk = (parts, more) => sse({ candidates: [{ content: { role: "model", parts }, ...more }] });
  return { frames: [...parts.map((part) => chunk([part])), chunk([], { finishReason })] };
}

/** Each of `deltas` is a block, and a call with the arguments `args` comes last. */
export function bedrockStream(deltas, args, usage = { inputTokens: 100, outputTokens: 10 }) {
  const toolUse = { toolUseId: `tooluse_${deltas.length}_${Object.keys(args).length}`, name: "bash" };
  const blocks = [...deltas, { toolUse: { input: JSON.stringify(args) } }].flatMap((delta, contentBlockIndex) => [
    ...(delta.toolUse ? [frame("contentBlockStart", { contentBlockIndex, start: { toolUse } })] : []),
    frame("contentBlockDelta", { contentBlockIndex, delta }),
    frame("contentBlockStop", { contentBlockIndex }),
  ]);
  const ending = [frame("messageStop", { stopReason: "tool_use" }), frame("metadata", { usage })];
  return { frames: [frame("messageStart", { role: "assistant" }), ...blocks, ...ending] };
}
