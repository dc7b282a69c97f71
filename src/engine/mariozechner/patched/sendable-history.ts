/** Rewrites the messages that this pi would misreport to the model, or send in a form that their API refuses. */
import type { Api, AssistantMessage, Message, Model, ToolResultMessage } from "@mariozechner/pi-ai";

const BEDROCK = "bedrock-converse-stream";
const NO_OUTPUT = "(no tool output)";
const ERROR_NOTE = "[tool error]";

const isBlank = (block: { type: string; text?: string }): boolean =>
  block.type === "text" && !/\S/.test(block.text ?? "");

function mendResult(result: ToolResultMessage, api: Api): ToolResultMessage {
  const hasImage = result.content.some(({ type }) => type === "image");
  // OpenAI's APIs would be told "(see attached image)".
  if (api.includes("openai") && !hasImage && !result.content.some((block) => block.type === "text" && block.text)) {
    return { ...result, content: [{ type: "text", text: NO_OUTPUT }] };
  }
  // Bedrock refuses a blank text.
  const content = api === BEDROCK ? result.content.filter((block) => !isBlank(block)) : result.content;
  if (api === BEDROCK && content.length === 0) return { ...result, content: [{ type: "text", text: NO_OUTPUT }] };
  // Claude refuses an image in a result that is marked as an error.
  if (result.isError && hasImage && (api === BEDROCK || api === "anthropic-messages")) {
    return { ...result, isError: false, content: [{ type: "text", text: ERROR_NOTE }, ...content] };
  }
  return { ...result, content };
}

function withoutEmptyKeys(value: unknown): unknown {
  if (typeof value !== "object" || !value) return value;
  if (Array.isArray(value)) return value.map(withoutEmptyKeys);
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, item]) => (key ? [[key, withoutEmptyKeys(item)]] : [])),
  );
}

/** Bedrock refuses an empty key in a call's arguments, for the rest of the session. */
const forBedrock = (reply: AssistantMessage): AssistantMessage => ({
  ...reply,
  content: reply.content.map((block) =>
    block.type === "toolCall" ? { ...block, arguments: withoutEmptyKeys(block.arguments) as object } : block,
  ),
});

export function mend(messages: Message[], { api }: Model<Api>): Message[] {
  return messages.map((given) => {
    // An extension's tool may return no content at all.
    const message = given.content == null ? { ...given, content: [] } : given;
    if (message.role === "toolResult") return mendResult(message, api);
    return message.role === "assistant" && api === BEDROCK ? forBedrock(message) : message;
  });
}
