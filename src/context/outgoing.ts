/** Turns a history into the provider's messages. One that has not changed stays the same object, for the byte cache. */

import type { AgentMessage, Message } from "../shapes/types.ts";
import { Memo } from "../util/memo.ts";
import { PrefixMemo } from "../util/prefix.ts";
import { blocksOf, ownWordsIn, withOwnWords } from "./own-words.ts";

/** One message that holds the content of all. */
const joined = (parts: Message[]): Message => ({ ...parts[0], content: parts.flatMap(blocksOf) }) as Message;

/** For templates that insist on alternating roles. */
export function withPromptsJoined(messages: Message[]): Message[] {
  const result: Message[] = [];
  for (const message of messages) {
    const follows = message.role === "user" && result.at(-1)?.role === "user";
    result.push(follows ? joined([result.pop() as Message, message]) : message);
  }
  return result;
}

export class Outgoing {
  private readonly converted = new PrefixMemo<AgentMessage, Message | undefined>();
  /** By note of ours: what it and the message before it became. */
  private readonly noted = new Memo<Message[]>();
  private readonly opening = new Memo<Message>();

  constructor(private readonly toLlm: (messages: AgentMessage[]) => Message[]) {}

  convert(history: AgentMessage[]): Message[] {
    const converted = this.converted.map(history, (message) => this.toLlm([message])[0]);
    const messages: Message[] = [];
    let compacted = false;
    for (const [index, source] of history.entries()) {
      const [message, words] = [converted[index], ownWordsIn(source)];
      compacted ||= source.role === "compactionSummary";
      if (words !== undefined) {
        const before = messages.splice(-1);
        messages.push(...this.noted.of(before, () => withOwnWords(before, words), source));
      } else if (message) messages.push(message);
    }
    return compacted ? this.joinOpening(messages) : messages;
  }

  /** Prompts and summary become one message, since some chat templates insist that roles alternate. */
  private joinOpening(messages: Message[]): Message[] {
    const firstOther = messages.findIndex(({ role }) => role !== "user");
    const parts = messages.slice(0, firstOther < 0 ? undefined : firstOther);
    if (parts.length < 2) return messages;
    const opening = this.opening.of(parts, () => joined(parts));
    return messages.toSpliced(0, parts.length, opening);
  }
}
