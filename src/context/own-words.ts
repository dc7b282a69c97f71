/** Puts words of ours, such as a nudge or the summary's instruction, at the end of a conversation. */
import type { AgentMessage, Message } from "../shapes/types.ts";

/** The `customType`s under which the session keeps such words. */
const NOTE_TYPES = ["nudge", "resume", "finish_condition", "time_notice", "unfinished_commands"];

export const ownWordsIn = (message: AgentMessage): string | undefined =>
  message.role === "custom" && NOTE_TYPES.includes(message.customType) && typeof message.content === "string"
    ? message.content
    : undefined;

/** A change to the system prompt or the tools, which an engine may keep in the history. It is never cut or added to. */
export const isSystemUpdate = ({ role }: { role: string }): boolean => role === "system";

export const blocksOf = ({ content }: Message): object[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

/**
 * They join the newest tool result or prompt. A user message of their own would break templates that forbid one after
 * a result, and makes some servers drop all earlier thinking, and the cache with it.
 */
export function withOwnWords(messages: Message[], words: string): Message[] {
  const last = messages.at(-1);
  if (!last || last.role === "assistant" || isSystemUpdate(last)) {
    return [...messages, { role: "user", content: [{ type: "text", text: words }], timestamp: Date.now() }];
  }
  return messages.with(-1, { ...last, content: [...blocksOf(last), { type: "text", text: `\n${words}` }] } as Message);
}
