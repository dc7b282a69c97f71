/** pi's edit writes back a normalised copy of the whole file. This finds the same matches and changes only them. */
import type { PiTools } from "../shapes/types.ts";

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

const unchanged: Normalise = (text) => text;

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
  const normalise = lfContent.includes(oldText) ? unchanged : normalizeForFuzzyMatch;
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
