/**
 * This pi's history, as the port shows it. pi keeps the system prompt and the tools there, as system messages. The one
 * that opens it becomes a request's `systemPrompt` and `tools`, and later ones stay among the messages. Each goes back
 * where it was.
 */
import {
  getCurrentSystemMessage,
  getSystemMessageText,
  normalizeContext,
  type SystemMessage,
  type TranscriptContext,
} from "@earendil-works/pi-ai";
import type { ContextEditEntry, SessionEntry as OwnEntry } from "@earendil-works/pi-coding-agent";
import { projectContextEntry } from "earendil-dist/core/session-manager.js";
import type { Context, SessionEntry } from "../../shapes/types.ts";

type AnyMessage = { role: string };

/** The prompt and the tools that hold after all of a history's system messages. */
export type Preamble = Required<Pick<Context, "systemPrompt" | "tools">>;

export const isSystem = (message: AnyMessage | undefined): message is SystemMessage => message?.role === "system";

export const openingOf = (messages: AnyMessage[]): SystemMessage | undefined =>
  isSystem(messages[0]) ? messages[0] : undefined;

export const withoutOpening = <Item extends AnyMessage>(messages: Item[]): Item[] =>
  openingOf(messages) ? messages.slice(1) : messages;

const withNote = (opening: SystemMessage | undefined, note: string): SystemMessage =>
  opening
    ? { ...opening, sections: { ...opening.sections, headless: note } }
    : { role: "system", content: note, timestamp: 0 };

/** By a preamble's own list of tools, so that a request which was changed above the port is told from one that was not. */
const origins = new WeakMap<object, { systemPrompt: string; opening: SystemMessage | undefined }>();

/** `note` ends the system prompt. */
export function preambleOf(messages: AnyMessage[], note?: string): Preamble {
  const opening = note ? withNote(openingOf(messages), note) : openingOf(messages);
  const current = getCurrentSystemMessage([
    ...(opening ? [opening] : []),
    ...withoutOpening(messages).filter(isSystem),
  ]);
  const [systemPrompt, tools] = [current ? getSystemMessageText(current) : "", [...(current?.toolsAdded ?? [])]];
  origins.set(tools, { systemPrompt, opening });
  return { systemPrompt, tools };
}

export const toPortContext = ({ messages }: TranscriptContext): Context => ({
  ...preambleOf(messages),
  messages: withoutOpening(messages),
});

export function toTranscript(context: Context): TranscriptContext {
  const { messages } = context;
  const origin = context.tools && origins.get(context.tools);
  if (!origin || origin.systemPrompt !== context.systemPrompt) {
    return normalizeContext({ ...context, messages: messages.filter((message) => !isSystem(message)) });
  }
  return normalizeContext({ messages: origin.opening ? [origin.opening, ...messages] : messages });
}

/** With each message as later entries have edited it, since it is matched with the history by its identity. */
export function editedEntries(branch: OwnEntry[]): SessionEntry[] {
  const edits = new Map<string, ContextEditEntry>();
  for (const entry of branch) if (entry.type === "context_edit") edits.set(entry.targetId, entry);
  return branch.flatMap((entry): SessionEntry[] =>
    entry.type === "message"
      ? projectContextEntry(entry, edits.get(entry.id)).map((message) => ({ ...entry, message }))
      : [entry],
  );
}
