/** Messages without what a server rejects. Each function returns the message itself where it has none of that. */
import type { AgentMessage } from "../shapes/types.ts";
import { type Edit, editOf, type Locate } from "./elide.ts";
import { mapParts, partsOf } from "./parts.ts";

const IMAGE_NOTE = "[image left out: the server rejected it]";
const REFUSED_NOTE =
  "The server refuses any request that holds some of this text. Look only at the parts that you need.";

export const withoutImages = (message: AgentMessage): AgentMessage =>
  mapParts(message, ({ kind }) => (kind === "images" ? IMAGE_NOTE : undefined));

/** In chat completions, signed reasoning with no words rides on another block, as `messageFields`. */
export function withoutThinking(message: AgentMessage): AgentMessage {
  if (message.role !== "assistant") return message;
  if (!message.content.some((block) => block.type === "thinking" || Reflect.get(block, "messageFields")))
    return message;
  const rest = message.content.filter(({ type }) => type !== "thinking");
  return {
    ...message,
    content: rest.map((block) => ("messageFields" in block ? { ...block, messageFields: undefined } : block)),
  };
}

/** A note in place of all that a message holds. The model's own words get none, since it would imitate it. */
export function setAside(source: AgentMessage, locate: Locate): Edit | undefined {
  return editOf(source, false, (part) => {
    if (part.text === "") return undefined;
    if (source.role === "assistant" && !part.argument) return "...";
    const path = locate(source, part);
    const marker = `[${part.text.length} chars of ${part.argument ? "argument" : "output"} elided${path ? `: ${path}` : ""}]`;
    return `${marker}\n${REFUSED_NOTE}`;
  });
}

const isSetAside = (shown: AgentMessage): boolean => partsOf(shown).some(({ text }) => text.endsWith(REFUSED_NOTE));

/** The messages as a digest may quote them: whole, except for what the server refuses. */
export function quotable(items: { source: AgentMessage; shown: AgentMessage }[]): AgentMessage[] {
  const refused = new Set(items.filter(({ shown }) => isSetAside(shown)));
  // The note on a refused call stands in its result.
  return items.map((item) =>
    refused.has(item) || (refused.size > 0 && item.source.role === "assistant") ? item.shown : item.source,
  );
}
