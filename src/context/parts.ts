/** The parts of a message that a cut may replace, within each provider's rules on edited history. */

import type { Elided } from "../shapes/events.ts";
import type { AgentMessage, AssistantMessage, ImageContent, TextContent, ToolCall } from "../shapes/types.ts";

export interface Part {
  kind: keyof Elided;
  /** Base64 for an image, and JSON for an argument that is not a string. */
  text: string;
  mimeType?: string;
  /** Which argument of which call it is. */
  argument?: { callId: string; name: string };
  /** Its place among the message's parts. */
  index: number;
}

/**
 * Returns the text that takes a part's place, or undefined to keep it. An argument is left out instead: a model
 * imitates its own calls, and would write any stand-in to a file. A call that lacks an argument is only a tool error.
 */
export type Replace = (part: Part) => string | undefined;

type Visit = (kind: Part["kind"], text: string, more?: Pick<Part, "mimeType" | "argument">) => string | undefined;

/** Elsewhere, and with `messageFields`, thinking is signed, or is an item that calls refer to, and so cannot be changed. */
const APIS_WITH_PLAIN_THINKING = ["openai-completions", "mistral-conversations"];

function mapCall(call: ToolCall, visit: Visit): ToolCall {
  const stays = ([name, value]: [string, unknown]): boolean => {
    const text = typeof value === "string" ? value : (JSON.stringify(value) ?? "");
    return visit("arguments", text, { argument: { callId: call.id, name } }) === undefined;
  };
  const all = Object.entries(call.arguments ?? {});
  const kept = all.filter(stays);
  return kept.length === all.length ? call : { ...call, arguments: Object.fromEntries(kept) };
}

/** Ids and signatures stay, so calls keep their results, reasoning items and Gemini's thought signatures. */
function mapReply(reply: AssistantMessage, visit: Visit): AssistantMessage["content"] {
  return reply.content.map((block) => {
    if (block.type === "text") return { ...block, text: visit("texts", block.text) ?? block.text };
    if (block.type === "toolCall") return mapCall(block, visit);
    if (!APIS_WITH_PLAIN_THINKING.includes(reply.api) || "messageFields" in block) return block;
    return { ...block, thinking: visit("thinking", block.thinking) ?? block.thinking };
  });
}

function mapContent(content: string | (TextContent | ImageContent)[], kind: Part["kind"], visit: Visit): unknown {
  if (typeof content === "string") return visit(kind, content) ?? content;
  return content.map((block) => {
    // Extensions' tools return blocks of other shapes too, which providers pass over.
    const text =
      block.type === "image"
        ? visit("images", block.data, { mimeType: block.mimeType })
        : visit(kind, String(block.text ?? ""));
    return text === undefined ? block : { type: "text", text };
  });
}

/** A copy with parts replaced, or the message itself where none was. */
export function mapParts(message: AgentMessage, replace: Replace): AgentMessage {
  if (!("content" in message) || !message.content) return message;
  let [index, changed] = [0, false];
  const visit: Visit = (kind, text, more) => {
    const replacement = replace({ kind, text, ...more, index: index++ });
    changed ||= replacement !== undefined;
    return replacement;
  };
  const content =
    message.role === "assistant"
      ? mapReply(message, visit)
      : mapContent(message.content, message.role === "toolResult" ? "results" : "texts", visit);
  return changed ? ({ ...message, content } as AgentMessage) : message;
}

export function partsOf(message: AgentMessage): Part[] {
  const parts: Part[] = [];
  mapParts(message, (part) => void parts.push(part));
  return parts;
}
