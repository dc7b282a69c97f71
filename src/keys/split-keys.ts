/** A model writes a key in many deltas. None of them holds it, but a reader who joins them would have it. */

import type { RunEvent } from "../shapes/events.ts";
import { secrets } from "./secrets.ts";

/** Any word may end like a key's first letters, so these do not make a block's deltas fall behind other events. */
const HARMLESS_START = 3;
/** What may stand in a word, or in an escape before one. */
const IN_WORD = /[\w\\%[;\p{Cc}-]/u;

const isInWord = (character: string): boolean => IN_WORD.test(character) && character.trim() !== "";

export type MessageUpdate = Extract<RunEvent, { type: "message_update" }>;

export const withDelta = (update: MessageUpdate, delta: string): MessageUpdate =>
  ({ ...update, assistantMessageEvent: { ...update.assistantMessageEvent, delta } }) as MessageUpdate;

interface Block {
  held: { update: MessageUpdate; delta: string }[];
  /** The end of the block's text, while that may be the start of a key. */
  start: string;
}

/** Holds deltas back while they may be spelling a key. If they were, they go on as one; if not, as they came. */
export class SplitKeyJoiner {
  private readonly blocks = new Map<number, Block>();

  constructor(private readonly pass: (event: RunEvent) => void) {}

  push(event: RunEvent): void {
    const update = event.type === "message_update" ? event.assistantMessageEvent : undefined;
    const index = update && "contentIndex" in update ? update.contentIndex : undefined;
    for (const [other, block] of this.blocks) {
      const ends = event.type === "message_end" || (other === index && update?.type.endsWith("_end"));
      if (ends || (other !== index && block.start.length <= HARMLESS_START)) this.release(block);
      if (ends) this.blocks.delete(other);
    }
    if (update && "delta" in update) this.add(event as MessageUpdate, update.contentIndex, update.delta);
    else this.pass(event);
  }

  private add(update: MessageUpdate, index: number, delta: string): void {
    const block = this.blocks.get(index) ?? { held: [], start: "" };
    if (!block.start && delta && !isInWord(delta.charAt(0))) this.release(block);
    block.held.push({ update, delta });
    block.start = secrets.startAtEndOf(block.start + delta);
    // Alone, "sk-1234" would be taken for the key even where it follows "ta".
    if (block.start || (secrets.needsWholeWords && (!delta || isInWord(delta.slice(-1))))) {
      this.blocks.set(index, block);
    } else {
      this.blocks.delete(index);
      this.release(block);
    }
  }

  private release(block: Block): void {
    const held = block.held.splice(0);
    const delta = held.length > 1 ? held.map((piece) => piece.delta).join("") : "";
    const last = held.at(-1)?.update;
    if (last && secrets.mayBeIn(delta)) this.pass(withDelta(last, delta));
    else for (const { update } of held) this.pass(update);
  }
}
