/** pi's edit needs many times a file's size in memory. Of a large file it gets only the parts where an edit matches. */
import type { PiTools } from "../shapes/types.ts";
import { MEGABYTE } from "../util/text.ts";
import type { Edit } from "./exact-edit.ts";

export interface Excerpt {
  text: string;
  isWhole: boolean;
  /** The file, with `edited` in the place of `text`. */
  putBack(edited: string): string | Buffer;
}

type Range = [start: number, end: number];

const LARGE_FILE = 4 * MEGABYTE;
const BLOCK_BYTES = 64 * 1024;

/** The offset just past the `count`th newline from `start`. */
function pastLines(bytes: Buffer, start: number, count: number): number {
  let end = start;
  for (let line = 0; line < count && end < bytes.length; line++) end = bytes.indexOf("\n", end) + 1 || bytes.length;
  return Math.min(end, bytes.length);
}

/** Blocks of whole lines, each with enough of the next to hold any match that starts in it. */
function matchingRanges(pi: PiTools, bytes: Buffer, edits: Edit[], path: string): Range[] {
  const loosely = (text: string): string => pi.normalizeForFuzzyMatch(pi.normalizeToLF(text));
  const wanted = edits.map(({ oldText }) => {
    const exact = pi.normalizeToLF(oldText);
    // Beside an exact match, loose ones do not count.
    const isExact = [exact, exact.replaceAll("\n", "\r\n")].some((text) => bytes.includes(text));
    return { exact, loose: loosely(oldText), isExact, blocks: 0 };
  });
  const lines = Math.max(...wanted.map(({ loose }) => loose.split("\n").length));
  const ranges: Range[] = [];
  for (let start = 0, next = 0; start < bytes.length; start = next) {
    next = pastLines(bytes, Math.max(start + BLOCK_BYTES, pastLines(bytes, start, lines)), 1);
    const end = pastLines(bytes, next, lines);
    const block = pi.normalizeToLF(bytes.toString("utf8", start, end));
    const looseBlock = loosely(block);
    const found = wanted.filter(
      ({ exact, loose, isExact }) => block.includes(exact) || (!isExact && looseBlock.includes(loose)),
    );
    if (found.length === 0) continue;
    // One match shows in two blocks at most.
    if (found.some((each) => ++each.blocks > 2)) {
      throw new Error(`An old text occurs many times in ${path}. Give more context, to make it unique.`);
    }
    const last = ranges.at(-1);
    if (last && last[1] >= start) last[1] = end;
    else ranges.push([start, end]);
  }
  return ranges;
}

export function excerptFor(pi: PiTools, bytes: Buffer, edits: Edit[], path: string): Excerpt {
  if (bytes.length <= LARGE_FILE) return { text: bytes.toString(), isWhole: true, putBack: (edited) => edited };
  const ranges = matchingRanges(pi, bytes, edits, path);
  const gap = `${crypto.randomUUID()}\n`;
  const gapAfter = (index: number): Buffer => bytes.subarray(ranges[index]?.[1] ?? 0, ranges[index + 1]?.[0]);
  return {
    text: ranges.map((range) => bytes.toString("utf8", ...range)).join(gap),
    isWhole: false,
    putBack: (edited) =>
      Buffer.concat([
        gapAfter(-1),
        ...edited.split(gap).flatMap((part, index) => [Buffer.from(part), gapAfter(index)]),
      ]),
  };
}
