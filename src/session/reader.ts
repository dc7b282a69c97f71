import { readFileSync, statSync } from "node:fs";
import { warn } from "../output/streams.ts";
import type { FileEntry } from "../shapes/types.ts";
import { MEGABYTE } from "../util/text.ts";
import { withoutHeader } from "./branch.ts";

/** Just under the longest string that V8 can hold, which is also where stock pi stops. */
export const SESSION_LIMIT = 500 * MEGABYTE;
const NEWLINE = 0x0a;

const sizes = new WeakMap<FileEntry[], number>();

/** How many bytes their file had when these entries were read; 0 for entries that came from none. */
export const sizeWhenRead = (entries: FileEntry[]): number => sizes.get(entries) ?? 0;

const mended = new WeakSet<FileEntry[]>();

/** Whether entries that others followed were lost with damaged lines. */
export const wasMended = (entries: FileEntry[]): boolean => mended.has(entries);

export function parseEntry(line: string): FileEntry | undefined {
  try {
    const entry = JSON.parse(line);
    const whole =
      typeof entry.type === "string" && (entry.type !== "message" || typeof entry.message.role === "string");
    // Transcripts that other programs wrote have null where a message has no text.
    if (entry.message?.content === null) entry.message.content = [];
    return whole ? entry : undefined;
  } catch {
    return undefined;
  }
}

/** `trim` also takes off a BOM and a carriage return. */
function* linesOf(bytes: Buffer): Generator<string> {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf(NEWLINE, start) + 1 || bytes.length;
    yield bytes.toString("utf8", start, end).trim();
    start = end;
  }
}

/** A writer that was killed in mid-line may have been followed by one that did not start a new line. */
function entryAtEndOf(line: string): FileEntry | undefined {
  for (const { index } of line.matchAll(/\{"type":"/g)) {
    const entry = parseEntry(line.slice(index));
    if (entry && "parentId" in entry) return entry;
  }
  return undefined;
}

/** A strict server refuses a result whose call was on a damaged line, and with it the whole history. */
function withoutStrayResults(entries: FileEntry[]): FileEntry[] {
  const calls = new Set<string>();
  return entries.filter((entry) => {
    const message = entry.type === "message" ? entry.message : undefined;
    if (message?.role === "assistant") {
      for (const block of message.content) if (block.type === "toolCall") calls.add(block.id);
    }
    return message?.role !== "toolResult" || calls.has(message.toolCallId);
  });
}

/**
 * Gives each entry a parent that comes before it. One whose parent was on a damaged line would cut off all history
 * before it, and an id that is used again could close a circle, which pi would walk until memory runs out.
 */
function mendChain(file: FileEntry[]): void {
  const entries = withoutHeader(file);
  const lastUse = new Map(entries.map(({ id }, at) => [id, at]));
  const latest = new Map<string, string>();
  for (const [at, entry] of entries.entries()) {
    const { id, parentId } = entry;
    if (parentId && !latest.has(parentId)) mended.add(file);
    if (parentId) entry.parentId = latest.get(parentId) ?? entries[at - 1]?.id ?? null;
    // The last keeps the id, since entries that are appended will name it.
    if (id && lastUse.get(id) !== at) entry.id = `${id}-${at}`;
    latest.set(id, entry.id);
  }
}

/** Empty for a missing or empty file. Throws for one that is not a session, which pi would overwrite. */
export function readSessionFile(path: string): FileEntry[] {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return [];
  if (!stats.isFile()) throw new Error(`The session ${path} is not a file; name its .jsonl file or its id`);
  if (stats.size > SESSION_LIMIT)
    throw new Error(`The session ${path} is over the limit of ${SESSION_LIMIT / MEGABYTE} MB; start a new one`);

  const bytes = readFileSync(path);
  let entries: FileEntry[] = [];
  const damaged: number[] = [];
  let lineNumber = 0;
  for (const line of linesOf(bytes)) {
    lineNumber++;
    if (line === "") continue;
    const entry = parseEntry(line);
    if (entries.length === 0 && (entry?.type !== "session" || typeof entry.id !== "string")) {
      const problem = line.includes("\0")
        ? "is UTF-16 or binary, not UTF-8"
        : `has a damaged header on line ${lineNumber}`;
      throw new Error(`The session ${path} ${problem}. It was left as it is: mend it, or start a new one`);
    }
    if (!entry) damaged.push(lineNumber);
    const whole = entry ?? entryAtEndOf(line);
    if (whole) entries.push(whole);
  }
  if (damaged.length > 0) {
    warn(`skipped ${damaged.length} damaged line(s) of ${path}, the first at line ${damaged[0]}; the rest is used`);
    entries = withoutStrayResults(entries);
  }
  mendChain(entries);
  sizes.set(entries, bytes.length);
  return entries;
}
