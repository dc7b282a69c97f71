/** What a session says about the engine that it needs and about whose it is, found without parsing all of it. */
import { readFileSync, statSync } from "node:fs";
import { ENGINE_ENTRY } from "../shapes/events.ts";
import { OWNER_ENTRY } from "../shapes/saved.ts";
import type { FileEntry } from "../shapes/types.ts";
import { parseEntry, SESSION_LIMIT } from "./reader.ts";

export interface SessionFacts {
  /** It holds entries that only the newer pi reads. */
  isNewer: boolean;
  /** The engine that we recorded in it. */
  engine: string | undefined;
  model: { provider: string; id: string } | undefined;
}

/** The newest entry that holds `word` as a JSON string and passes `test`. Inside a text, the quotes would be escaped. */
function lastEntry(bytes: Buffer, word: string, test: (entry: FileEntry) => boolean): [FileEntry, number] | [] {
  for (let end = bytes.length; end > 0; ) {
    const at = bytes.lastIndexOf(`"${word}"`, end - 1);
    if (at < 0) break;
    end = bytes.lastIndexOf("\n", at) + 1;
    const entry = parseEntry(bytes.toString("utf8", end, bytes.indexOf("\n", at) + 1 || bytes.length).trim());
    if (entry && test(entry)) return [entry, at];
  }
  return [];
}

function modelOf(bytes: Buffer): SessionFacts["model"] {
  const [change, changedAt = -1] = lastEntry(bytes, "model_change", ({ type }) => type === "model_change");
  const [reply, answeredAt = -1] = lastEntry(bytes, "assistant", (entry) => roleOf(entry) === "assistant");
  if (answeredAt > changedAt && reply?.type === "message" && reply.message.role === "assistant") {
    return { provider: reply.message.provider, id: reply.message.model };
  }
  return change?.type === "model_change" ? { provider: change.provider, id: change.modelId } : undefined;
}

const roleOf = (entry: FileEntry): string | undefined => (entry.type === "message" ? entry.message.role : undefined);

/** Undefined for a file that the reader will refuse, or take for a new session. */
function bytesOf(path: string): Buffer | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() && stats.size <= SESSION_LIMIT ? readFileSync(path) : undefined;
}

function lastData(bytes: Buffer, customType: string): Record<string, unknown> {
  const [found] = lastEntry(bytes, customType, (entry) => entry.type === "custom" && entry.customType === customType);
  return Object(found?.type === "custom" && found.data);
}

export function isChildsSession(path: string): boolean {
  const bytes = bytesOf(path);
  return bytes !== undefined && lastData(bytes, OWNER_ENTRY).isChild === true;
}

export function readSessionFacts(path: string): SessionFacts | undefined {
  const bytes = bytesOf(path);
  if (!bytes) return undefined;
  const [system] = lastEntry(bytes, "system", (entry) => roleOf(entry) === "system");
  const [edit] = lastEntry(bytes, "context_edit", ({ type }) => (type as string) === "context_edit");
  const { version } = lastData(bytes, ENGINE_ENTRY);
  const engine = typeof version === "string" ? version : undefined;
  return { isNewer: Boolean(system ?? edit), engine, model: modelOf(bytes) };
}
