/** Rewrites the messages that this pi would send in a form that their API refuses. */
import type { Api, AssistantMessage, Message, Model, ToolResultMessage, UserMessage } from "@mariozechner/pi-ai";

const BEDROCK = "bedrock-converse-stream";
const NOTHING = "(empty)";
const ERROR_NOTE = "[tool error]";

type Content = ToolResultMessage["content"];

const hasImage = (blocks: Content): boolean => blocks.some(({ type }) => type === "image");

/** Bedrock refuses a blank text. */
function withoutBlanks(blocks: Content): Content {
  const kept = blocks.filter((block) => block.type !== "text" || block.text.trim());
  return kept.length > 0 ? kept : [{ type: "text", text: NOTHING }];
}

function mendResult(result: ToolResultMessage, api: Api): ToolResultMessage {
  const content = api === BEDROCK ? withoutBlanks(result.content) : result.content;
  // Claude refuses an image in a result that is marked as an error.
  if (result.isError && hasImage(content) && (api === BEDROCK || api === "anthropic-messages")) {
    return { ...result, isError: false, content: [{ type: "text", text: ERROR_NOTE }, ...content] };
  }
  return { ...result, content };
}

/** Some servers of chat completions refuse an empty text beside an image. */
function mendPrompt(prompt: UserMessage, api: Api): UserMessage {
  const blocks: Content =
    typeof prompt.content === "string" ? [{ type: "text", text: prompt.content }] : prompt.content;
  const isStrict = api === BEDROCK || (api === "openai-completions" && hasImage(blocks));
  return isStrict ? { ...prompt, content: withoutBlanks(blocks) } : prompt;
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
    // An extension may give a message no content at all.
    const message = given.content == null ? { ...given, content: [] } : given;
    if (message.role === "toolResult") return mendResult(message, api);
    if (message.role === "user") return mendPrompt(message, api);
    return api === BEDROCK ? forBedrock(message) : message;
  });
}
