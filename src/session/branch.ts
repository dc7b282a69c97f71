import type { FileEntry, SessionEntry } from "../shapes/types.ts";

export const withoutHeader = (entries: FileEntry[]): SessionEntry[] =>
  entries.filter((entry): entry is SessionEntry => entry.type !== "session");

/** The entries from the session's start to the one at `position`. pi's first sessions have no ids, and one branch. */
export function branchTo(entries: SessionEntry[], position = entries.length - 1): SessionEntry[] {
  const branch: SessionEntry[] = [];
  let wanted = entries[position]?.id;
  for (const entry of entries.slice(0, position + 1).reverse()) {
    if (entry.id !== wanted) continue;
    branch.push(entry);
    wanted = entry.parentId as string;
  }
  return branch.reverse();
}
