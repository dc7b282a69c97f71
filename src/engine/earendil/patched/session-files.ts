export * from "../../patched/session-files.ts";

const projections = new WeakMap<object, { edit: object | undefined; redacted: unknown; messages: unknown[] }>();

/** pi makes summaries, notes and edited messages anew for each request. Our cuts and caches know them by identity. */
export function projectOnce(entry: object, edit: object | undefined, project: () => unknown[]): unknown[] {
  const known = projections.get(entry);
  // Restoring an entry's keys changes it in place.
  const redacted = Reflect.get(entry, "redacted");
  if (known && known.edit === edit && known.redacted === redacted) return known.messages;
  const messages = project();
  projections.set(entry, { edit, redacted, messages });
  return messages;
}
