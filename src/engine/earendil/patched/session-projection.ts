/** pi derives the history from the session's log several times a turn. Here it does so once for each entry. */

import type { SessionEntry, SessionManager } from "@earendil-works/pi-coding-agent";
import { Memo } from "../../../util/memo.ts";

type Projection = ReturnType<SessionManager["buildSessionProjection"]>;

const projections = new Memo<unknown[]>();

/** pi makes summaries, notes and edited messages anew for each request. Our cuts and caches know them by identity. */
export function projectOnce(entry: object, edit: object | undefined, project: () => unknown[]): unknown[] {
  // Restoring an entry's keys changes it in place.
  return projections.of([edit, Reflect.get(entry, "redacted")], project, entry);
}

/** These add to the history, and change nothing before them. */
const ADDITIONS = ["message", "custom_message", "custom"];

const latest = new WeakMap<SessionManager, { leaf: SessionEntry; projection: Projection }>();

/** The entries that follow `earlier` on the branch, if they are all additions. */
function additionsSince(earlier: SessionEntry, manager: SessionManager): SessionEntry[] | undefined {
  const added: SessionEntry[] = [];
  for (let entry = manager.getLeafEntry(); entry !== earlier; entry = manager.getEntry(entry.parentId ?? "")) {
    if (!entry || !ADDITIONS.includes(entry.type)) return undefined;
    added.push(entry);
  }
  return added.reverse();
}

const joined = (first: Projection, rest?: Projection): Projection => ({
  ...first,
  entries: first.entries.concat(rest?.entries ?? []),
  messages: first.messages.concat(rest?.messages ?? []),
  model: rest?.model ?? first.model,
});

/** The last projection with pi's projection of what is new, in lists that the caller may change. */
export function extended(
  manager: SessionManager,
  project: (entries: SessionEntry[]) => Projection,
  projectAll: () => Projection,
): Projection {
  const [known, leaf] = [latest.get(manager), manager.getLeafEntry()];
  const added = known && additionsSince(known.leaf, manager);
  const projection = added ? joined(known.projection, project(added)) : projectAll();
  // Entries that still hold placeholders for keys.
  const mayChange = !added && projection.entries.some(({ sourceEntry }) => "redacted" in sourceEntry);
  if (leaf && !mayChange) latest.set(manager, { leaf, projection });
  return joined(projection);
}
