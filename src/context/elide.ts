/** Shorter versions of one message: markers in place of its parts, or their heads and tails. */

import type { AgentMessage } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { mapParts, type Part, partsOf, type Replace } from "./parts.ts";

export interface Sizer {
  ofMessage: (message: AgentMessage) => number;
  ofText: (text: string) => number;
}

/** Names the file that is to hold a part, without writing it. */
export type Locate = (source: AgentMessage, part: Part) => string | undefined;

export interface Removed extends Part {
  /** For an argument: what the call's result says about it. */
  note?: string;
}

export interface Edit {
  source: AgentMessage;
  shown: AgentMessage;
  removed: Removed[];
  clipped: boolean;
}

/** A marker costs about 25 tokens, so smaller parts are not worth one. */
const SMALLEST_ELIDED_TOKENS = 60;
/** Paths and short commands are what the model recognises an old call by. */
const SMALLEST_ELIDED_ARGUMENT_TOKENS = 150;

/** Old thinking keeps its first sentence, up to this length. Some servers refuse a call that has none. */
const LONGEST_THOUGHT = 100;
const GAP_IN_THOUGHT = "...";

const NOUNS = { results: "output", arguments: "argument", thinking: "thinking", images: "image", texts: "text" };

/** Kept short: a long run carries hundreds. */
function marker({ kind }: Part, chars: number, path: string | undefined): string {
  const what = kind === "images" ? "image" : `${chars} chars of ${NOUNS[kind]}`;
  return `[${what} elided${path ? `: ${path}` : ""}]`;
}

const openingOf = (thinking: string): string =>
  oneLine(thinking.trimStart().split(/(?<=[.!?])\s|\n/, 1)[0] as string, LONGEST_THOUGHT).replace(/\p{Cs}/gu, "");

/** Replaces parts, and lists them. */
export function editOf(source: AgentMessage, clipped: boolean, replace: Replace): Edit | undefined {
  const removed: Removed[] = [];
  const shown = mapParts(source, (part) => {
    const replacement = replace(part);
    if (replacement !== undefined) removed.push(part.argument ? { ...part, note: replacement } : part);
    return replacement;
  });
  return shown === source ? undefined : { source, shown, removed, clipped };
}

/** Head and tail of `text`, within `tokens` where the note between them allows. Never splits a surrogate pair. */
export function clipText(
  text: string,
  tokens: number,
  ofText: Sizer["ofText"],
  note: (chars: number) => string,
): string {
  let [clipped, size, length] = [text, ofText(text), text.length];
  while (size > tokens && length > 0) {
    length = Math.max(0, Math.floor(length * (tokens / size) * 0.97) - 1);
    const head = text.slice(0, length >> 1).replace(/[\uD800-\uDBFF]$/, "");
    const tail = text.slice(text.length - (length >> 1)).replace(/^[\uDC00-\uDFFF]/, "");
    clipped = `${head}\n${note(text.length - head.length - tail.length)}\n${tail}`;
    size = ofText(clipped);
  }
  return clipped;
}

/** The largest cap under which `sizes` add up to at most `total`: small ones stay whole, and large ones share the rest. */
export function fairCap(sizes: number[], total: number): number {
  let left = total;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = left / (sizes.length - index);
    if (size > share) return Math.max(0, share);
    left -= size;
  }
  return Number.POSITIVE_INFINITY;
}

export class Elider {
  constructor(
    readonly sizer: Sizer,
    private readonly locate: Locate,
  ) {}

  /** Takes out the bulky parts of these kinds. */
  stub(source: AgentMessage, kinds: Part["kind"][]): Edit | undefined {
    return editOf(source, false, (part) => {
      const smallest = part.kind === "arguments" ? SMALLEST_ELIDED_ARGUMENT_TOKENS : SMALLEST_ELIDED_TOKENS;
      const bulky = kinds.includes(part.kind) && this.tokensOf(part) > smallest;
      return bulky ? this.standIn(source, part) : undefined;
    });
  }

  /** Heads and tails of its parts, so that the message comes to about `tokens`. */
  clip(source: AgentMessage, tokens: number): Edit | undefined {
    const sizes = partsOf(source).map((part) => this.tokensOf(part));
    const inParts = sizes.reduce((sum, size) => sum + size, 0);
    // In proportion, since a call's arguments grow as JSON and a measured message differs from its estimate.
    const whole = this.sizer.ofMessage(source);
    const cap = Math.max(
      SMALLEST_ELIDED_TOKENS,
      fairCap(sizes, Math.min(inParts * (tokens / whole), inParts - (whole - tokens) / 2)),
    );
    return editOf(source, true, (part) => {
      if ((sizes[part.index] ?? 0) <= cap) return undefined;
      if (part.kind === "images" || part.kind === "arguments") return this.standIn(source, part);
      return clipText(part.text, cap, this.sizer.ofText, (chars) =>
        part.kind === "thinking" ? GAP_IN_THOUGHT : marker(part, chars, this.locate(source, part)),
      );
    });
  }

  /** The model's thinking and calls get no marker, since it imitates them. */
  private standIn(source: AgentMessage, part: Part): string {
    if (part.kind === "thinking") return openingOf(part.text);
    const where = marker(part, part.text.length, this.locate(source, part));
    return part.argument ? `The call also had "${part.argument.name}": ${where}` : where;
  }

  private tokensOf({ kind, text, mimeType = "" }: Part): number {
    if (kind !== "images") return this.sizer.ofText(text);
    return this.sizer.ofMessage({ role: "user", content: [{ type: "image", data: text, mimeType }], timestamp: 0 });
  }
}
