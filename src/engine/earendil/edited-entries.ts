import type { ContextEditEntry, SessionEntry as OwnEntry } from "@earendil-works/pi-coding-agent";
import { projectContextEntry } from "earendil-dist/core/session-manager.js";
import type { SessionEntry } from "../../shapes/types.ts";

/** With each message as later entries have edited it, since it is matched with the history by its identity. */
export function editedEntries(branch: OwnEntry[]): SessionEntry[] {
  const edits = new Map<string, ContextEditEntry>();
  for (const entry of branch) if (entry.type === "context_edit") edits.set(entry.targetId, entry);
  return branch.flatMap((entry): SessionEntry[] =>
    entry.type === "message"
      ? projectContextEntry(entry, edits.get(entry.id)).map((message) => ({ ...entry, message }))
      : [entry],
  );
}
