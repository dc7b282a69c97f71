/** The newer pi's own protocol, which its Radius gateway speaks. The gateway works out the cost. */
import { argumentText, sse } from "../../../scripts/scripted/chat.ts";
import { openAiCompletions } from "./chat.ts";
import { finishOf, halves } from "./wire.ts";

const written = (type, content) => [
  { type: `${type}_start` },
  ...halves(content).map((delta) => ({ type: `${type}_delta`, delta })),
  { type: `${type}_end`, content },
];

const called = (call, id) => [
  { type: "toolcall_start", id, toolName: call.name },
  ...halves(argumentText(call)).map((delta) => ({ type: "toolcall_delta", delta })),
  { type: "toolcall_end", toolCall: { type: "toolCall", id, name: call.name, arguments: call.args } },
];

export const piMessages = {
  api: "pi-messages",
  wholeArguments: true,
  basePath: "/v1",
  path: /^\/v1\/messages$/,
  prompt: ({ context }) => context.messages.map(({ content, toolsAdded }) => [content, toolsAdded]),
  reply(answer, { id, input, output }) {
    const blocks = [
      ...(answer.thinking ? [written("thinking", answer.thinking)] : []),
      ...(answer.text ? [written("text", answer.text)] : []),
      ...answer.calls.map((call, index) => called(call, `call_${id}_${index}`)),
    ].flatMap((events, contentIndex) => events.map((event) => ({ ...event, contentIndex })));
    const cost = { input: 0.5, output: 0.25, cacheRead: 0, cacheWrite: 0, total: 0.75 };
    const usage = { input, output, cacheRead: 0, cacheWrite: 0, totalTokens: input + output, cost };
    const reason = finishOf(answer, { length: "length", calls: "toolUse", stop: "stop" });
    return { content: [{ type: "start" }, ...blocks].map(sse), ending: [sse({ type: "done", reason, usage })] };
  },
  error: openAiCompletions.error,
  overflow: openAiCompletions.overflow,
};
