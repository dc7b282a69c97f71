/** An edit as a session keeps it: by position, and with only our own words, so that the history is not saved twice. */
import type { RemovedPart } from "../shapes/events.ts";
import type { AgentMessage } from "../shapes/types.ts";
import { type Edit, editOf, type Locate } from "./elide.ts";
import { type Part, partsOf } from "./parts.ts";

/** A part became its first `head` characters, then `words`, then its last `tail` characters. */
interface SavedPart {
  index: number;
  head: number;
  words: string;
  tail: number;
  /** The file that holds all of the part. */
  path?: string;
}

export interface SavedEdit {
  clipped: boolean;
  parts: SavedPart[];
}

function difference(before: string, after: string): Pick<SavedPart, "head" | "words" | "tail"> {
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { head, words: after.slice(head, after.length - tail), tail };
}

export function saveEdit({ source, shown, removed, clipped }: Edit, locate: Locate): SavedEdit {
  const shownParts = partsOf(shown);
  let leftOut = 0;
  const parts = removed.map((part): SavedPart => {
    const replacement = part.argument ? part.note : shownParts[part.index - leftOut]?.text;
    if (part.argument) leftOut++;
    return { index: part.index, ...difference(part.text, replacement ?? ""), path: locate(source, part) };
  });
  return { clipped, parts };
}

/** For the event of a prune, whose reader has the messages and not the session's ids. */
export const listRemoved = (edits: Edit[], locate: Locate): RemovedPart[] =>
  edits.flatMap((edit) => {
    const { source, removed } = edit;
    return saveEdit(edit, locate).parts.map(({ head, tail, path }, at) => {
      const { kind, text, argument } = removed[at] as Part;
      const toolCallId = source.role === "toolResult" ? source.toolCallId : argument?.callId;
      return { kind, timestamp: source.timestamp, toolCallId, chars: text.length - head - tail, path };
    });
  });

/** `pathFor` is given the file that a marker named, and returns the one that it is to name. */
export function restoreEdit(
  source: AgentMessage,
  { clipped, parts }: SavedEdit,
  pathFor: (path: string, part: Part) => string,
): Edit | undefined {
  const saved = new Map(parts.map((part) => [part.index, part]));
  return editOf(source, clipped, (part) => {
    const { head, words, tail, path } = saved.get(part.index) ?? {};
    if (words === undefined) return undefined;
    const text = part.text.slice(0, head) + words + part.text.slice(part.text.length - (tail ?? 0));
    return path ? text.split(path).join(pathFor(path, part)) : text;
  });
}
