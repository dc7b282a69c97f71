/** What is done with a reply's deltas as they arrive. */
import type { AssistantMessageEvent } from "../../shapes/types.ts";
import { parseJson } from "../../util/json.ts";

type Delta = Extract<AssistantMessageEvent, { delta: string }>;

/** Joins the deltas that arrive in one read from the socket, so that pi's loop handles them once. */
export function joiningDeltas(push: (event: AssistantMessageEvent) => void): typeof push {
  let held: Delta | undefined;
  const release = (): void => {
    if (held) push(held);
    held = undefined;
  };
  return (event) => {
    if ("delta" in event && held?.type === event.type && held.contentIndex === event.contentIndex) {
      held = { ...event, delta: held.delta + event.delta };
      return;
    }
    release();
    if (!("delta" in event)) return push(event);
    held = event;
    setImmediate(release);
  };
}

/** All in characters. A block is looked at once in each step, so that a delta costs one concatenation. */
const STEP = 2048;
const LONGEST_UNIT = 4096;
/** An end of this length that has come before suggests a unit. */
const PROBE = 256;
/** How much exact repetition shows a loop: of sentences, and of anything that could be data. */
const MOST_SENTENCES = 16_384;
const MOST_DATA = 131_072;
/** Of calls with the same tool and arguments in one reply. */
const MOST_EQUAL_CALLS = 50;

const SENTENCE = /\p{L} [\p{L}\d]+[.!?…]+(\s|$)|[。！？]/u;
const ROW = /[|\t]|,\S|":/;

function mostRepeated(unit: string, type: Delta["type"], isFenced: boolean): number {
  // The unit may begin in mid-line, so the whole lines are those inside two of it.
  const lines = (unit + unit).split("\n");
  const isProse = (lines.length > 1 ? lines.slice(1, -1) : lines).some(
    (line) => SENTENCE.test(line) && !ROW.test(line),
  );
  if (type !== "toolcall_delta") return isProse && !isFenced ? MOST_SENTENCES : MOST_DATA;
  // A file may have any number of equal rows.
  const mayLoop = unit.trim() === "" || (isProse && !(unit + unit).includes("\\n"));
  return mayLoop ? MOST_DATA : Number.POSITIVE_INFINITY;
}

/** Finds a block that has become one unit of text, over and over without any change, or a call that does. */
export class RepetitionWatch {
  private block: number | undefined;
  private seen = "";
  private fresh = "";
  private isFenced = false;
  /** The length of the unit, or 0, and for how long the text has followed it. */
  private period = 0;
  private repeated = 0;
  private readonly calls = new Map<string, number>();

  isStuck({ type, contentIndex, delta, partial }: Delta): boolean {
    if (contentIndex !== this.block) {
      if (type === "toolcall_delta" && this.countCall(partial) >= MOST_EQUAL_CALLS) return true;
      [this.block, this.seen, this.fresh, this.isFenced, this.period] = [contentIndex, "", "", false, 0];
    }
    this.fresh += delta;
    if (this.fresh.length < STEP) return false;

    const { fresh, period } = this;
    const text = this.seen + fresh;
    [this.seen, this.fresh] = [text.slice(-LONGEST_UNIT - PROBE), ""];
    if (text.slice(-fresh.length - 2).split("```").length % 2 === 0) this.isFenced = !this.isFenced;
    if (period > 0 && text.slice(-fresh.length - period, -period) === fresh) {
      this.repeated += fresh.length;
      return this.repeated >= mostRepeated(text.slice(-period), type, this.isFenced);
    }
    const end = this.seen.length - PROBE;
    const earlier = this.seen.lastIndexOf(this.seen.slice(end), end - 1);
    [this.period, this.repeated] = [earlier < 0 ? 0 : end - earlier, 0];
    return false;
  }

  /** How often the block that has ended has come. Pieces of interleaved calls are not whole, and do not count. */
  private countCall({ content }: Delta["partial"]): number {
    const [block, text] = [content[this.block ?? -1], this.seen + this.fresh];
    if (block?.type !== "toolCall" || !parseJson(text)) return 0;
    const count = (this.calls.get(block.name + text) ?? 0) + 1;
    this.calls.set(block.name + text, count);
    return count;
  }
}
