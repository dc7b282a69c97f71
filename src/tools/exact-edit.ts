/** pi's edit writes back a normalised copy of the whole file. This finds the same matches and changes only them. */
import type { PiTools } from "../shapes/types.ts";
import { MEGABYTE } from "../util/text.ts";

export interface Edit {
  oldText: string;
  newText: string;
}

interface Line {
  start: number;
  text: string;
  ending: string;
}

type Normalise = (text: string) => string;

function splitLines(content: string): Line[] {
  const pieces = content.split(/(\r\n|\r|\n)/);
  const lines: Line[] = [];
  for (let index = 0, start = 0; index < pieces.length; index += 2) {
    const [text = "", ending = ""] = [pieces[index], pieces[index + 1]];
    lines.push({ start, text, ending });
    start += text.length + ending.length;
  }
  return lines;
}

/** The first column of `text` whose normalised prefix is longer than `length`, less one: the last that still fits. */
function rawColumn(text: string, length: number, normalise: Normalise): number {
  // The sentinel keeps trailing white space from being trimmed off a prefix.
  const prefixLength = (column: number): number => normalise(`${text.slice(0, column)}|`).length - 1;
  let [low, high] = [0, text.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (prefixLength(middle) <= length) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The line and the offset in the file that an offset in its normalised text stands for. */
function locate(lines: Line[], normalised: string, offset: number, normalise: Normalise): [Line, number] {
  const before = normalised.slice(0, offset).split("\n");
  const line = lines[before.length - 1] as Line;
  return [line, line.start + rawColumn(line.text, before.at(-1)?.length ?? 0, normalise)];
}

/** Unlike pi, this counts those that overlap. */
function occurrences(text: string, wanted: string): number {
  let count = 0;
  for (let at = text.indexOf(wanted); at >= 0 && at < text.length; at = text.indexOf(wanted, at + 1)) count++;
  return count;
}

export const matchesExactlyOnce = ({ normalizeToLF }: PiTools, content: string, { oldText }: Edit): boolean =>
  occurrences(normalizeToLF(content), normalizeToLF(oldText)) === 1;

function findReplacement(
  { normalizeForFuzzyMatch, normalizeToLF }: PiTools,
  content: string,
  lines: Line[],
  edit: Edit,
  subject: string,
): { start: number; end: number; text: string } {
  const [lfContent, oldText] = [normalizeToLF(content), normalizeToLF(edit.oldText)];
  const normalise: Normalise = lfContent.includes(oldText) ? (text) => text : normalizeForFuzzyMatch;
  const [normalised, wanted] = [normalise(lfContent), normalise(oldText)];
  const count = occurrences(normalised, wanted);
  if (count === 0) throw new Error(`Could not find ${subject}. Copy it exactly from the file.`);
  if (count > 1) throw new Error(`Found ${count} occurrences of ${subject}. Give more context, to make it unique.`);
  const index = normalised.indexOf(wanted);
  const [line, start] = locate(lines, normalised, index, normalise);
  const [, end] = locate(lines, normalised, index + wanted.length, normalise);
  if (wanted === "" || normalise(normalizeToLF(content.slice(start, end))) !== wanted) {
    throw new Error("The old text matches only part of a character. Copy it exactly from the file.");
  }
  const crlf = (line.ending || lines[0]?.ending) === "\r\n";
  return { start, end, text: normalizeToLF(edit.newText).replaceAll("\n", crlf ? "\r\n" : "\n") };
}

/** Each edit must match once: exactly, or if it does so nowhere, loosely. */
export function applyEditsExactly(pi: PiTools, content: string, edits: Edit[], path: string): string {
  const lines = splitLines(content);
  const subject = (index: number): string => `${edits.length > 1 ? `edits[${index}]` : "the text"} in ${path}`;
  const replacements = edits
    .map((edit, index) => findReplacement(pi, content, lines, edit, subject(index)))
    .sort((a, b) => a.start - b.start);
  let result = "";
  let position = 0;
  for (const { start, end, text } of replacements) {
    if (start < position) throw new Error("Two edits overlap. Merge them into one.");
    result += content.slice(position, start) + text;
    position = end;
  }
  return result + content.slice(position);
}

/** pi's edit needs many times a file's size in memory. Of a large file it gets only the parts where an edit matches. */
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
