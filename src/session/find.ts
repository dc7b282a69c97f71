/** Finds sessions by their first line alone, however long they are. */
import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import type { SessionHeader } from "../shapes/types.ts";
import { parseEntry } from "./reader.ts";

/** How pi names a session: its start time, then its id. */
const SESSION_NAME = /^\d{4}-\d\d-\d\dT[\d-]+Z_(.+)\.jsonl$/;
/** Room for a header with the longest paths. */
const HEADER_BYTES = 16 * 1024;

export interface FoundSession {
  path: string;
  id: string;
  /** Unknown where the header is damaged. */
  cwd: string | undefined;
}

export const fileNameOf = ({ timestamp, id }: SessionHeader): string =>
  `${timestamp.replace(/[:.]/g, "-")}_${id}.jsonl`;

/** Undefined for whatever is wrong with the file. Reading it in full says what. */
export function readHeader(path: string): SessionHeader | undefined {
  const start = Buffer.alloc(HEADER_BYTES);
  let length = 0;
  try {
    if (!statSync(path).isFile()) return undefined;
    const fd = openSync(path, "r");
    length = readSync(fd, start);
    closeSync(fd);
  } catch {
    return undefined;
  }
  const entry = parseEntry(start.toString("utf8", 0, length).trim().split("\n", 1)[0] ?? "");
  return entry?.type === "session" ? entry : undefined;
}

/** None for what is missing, or no folder. */
const namesIn = (folder: string): string[] => (existsSync(`${folder}/`) ? readdirSync(folder) : []);

/** Newest first. A damaged session still counts, so that it is refused: pi would silently go on with an older one. */
export const sessionsIn = (folder: string): FoundSession[] =>
  namesIn(folder)
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => ({ name, path: join(folder, name), stats: statSync(join(folder, name), { throwIfNoEntry: false }) }))
    .filter(({ stats }) => stats?.isFile() && stats.size)
    .sort((a, b) => (b.stats?.mtimeMs ?? 0) - (a.stats?.mtimeMs ?? 0))
    .flatMap(({ name, path }) => {
      const header = readHeader(path);
      const id = header?.id ?? SESSION_NAME.exec(name)?.[1];
      return typeof id === "string" ? { path, id, cwd: header?.cwd } : [];
    });

/** The sessions of every project, from the folder that holds a folder for each. */
export const sessionsBelow = (root: string): FoundSession[] =>
  namesIn(root).flatMap((name) => sessionsIn(join(root, name)));

/** The whole id comes first, since "job-1" is also the start of "job-10". */
export const withId = (sessions: FoundSession[], start: string): FoundSession | undefined =>
  sessions.find(({ id }) => id === start) ?? sessions.find(({ id }) => id.startsWith(start));
