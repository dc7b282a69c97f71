import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { getSessionsDir } from "pi-dist/config.js";
import { getDefaultSessionDir, migrateSessionEntries, SessionManager } from "pi-dist/core/session-manager.js";
import type { PiFlags } from "../config/command-line.ts";
import { warn } from "../output/streams.ts";
import { Claim } from "../session/claim.ts";
import { type FoundSession, readHeader, sessionsBelow, sessionsIn, withId } from "../session/find.ts";
import { readSessionFile } from "../session/reader.ts";
import { UsageError } from "../util/errors.ts";
import { fileClaim, fillSession } from "./patched/session-store.ts";

type SessionFlags = PiFlags & { "session-id"?: string; name?: string };

/** Where the run works, and the folder that the user chose for sessions. */
interface Place {
  cwd: string;
  folder: string | undefined;
}

/** pi 1.10.0's rule. The id becomes part of a file's name. */
const SESSION_ID = /^[a-z\d]([\w.-]*[a-z\d])?$/i;
/** With its start time and our suffixes, the name stays within a file system's 255 bytes. */
const LONGEST_ID = 200;

const folderOf = ({ cwd, folder }: Place): string => folder ?? getDefaultSessionDir(cwd);

function checkSessionId(flags: SessionFlags): void {
  const id = flags["session-id"];
  if (id === undefined) return;
  const conflict = (["session", "continue"] as const).find((name) => flags[name]);
  if (conflict) throw new UsageError(`--session-id cannot be combined with --${conflict}`);
  if (SESSION_ID.test(id) && id.length <= LONGEST_ID) return;
  throw new UsageError(
    `--session-id must be up to ${LONGEST_ID} letters and digits, with ".", "_" or "-" between them, not ${JSON.stringify(id)}`,
  );
}

function locate(reference: string, place: Place, anywhere: boolean): string {
  if (/[/\\]|\.jsonl$/.test(reference)) return reference;
  const local = withId([...sessionsIn(folderOf(place))], reference);
  if (local) return local.path;
  const elsewhere = withId(sessionsBelow(getSessionsDir()), reference);
  if (!elsewhere) throw new Error(`No session found matching '${reference}'`);
  if (anywhere || !elsewhere.cwd) return elsewhere.path;
  throw new Error(`The session '${reference}' belongs to ${elsewhere.cwd}; use --fork to go on with it here`);
}

function create({ cwd, folder }: Place, id?: string, parentSession?: string): SessionManager {
  const manager = SessionManager.create(cwd, folder);
  if (id || parentSession) manager.newSession({ id, parentSession });
  return manager;
}

/** pi's own fork takes no id, reads the file twice, and fails where the copy cannot be written. */
function fork(source: string, place: Place, id?: string): SessionManager {
  const entries = readSessionFile(source);
  if (entries.length === 0) throw new Error(`The session ${source} is missing or empty, so it cannot be forked`);
  migrateSessionEntries(entries);
  const manager = create(place, id, source);
  fillSession(manager, entries);
  return manager;
}

async function resume(path: string, { cwd, folder = resolve(path, "..") }: Place): Promise<SessionManager> {
  if (await fileClaim.takeFile(path)) return SessionManager.open(path, folder, cwd);
  const saved = statSync(path, { throwIfNoEntry: false })?.size;
  const copy = saved ? fork(resolve(path), { cwd, folder }) : create({ cwd, folder });
  warn(`another run is using the session ${path}, so this one goes on in a copy, ${copy.getSessionFile()}`);
  return copy;
}

function workFolderOf(path: string, present: string): string {
  const recorded = readHeader(path)?.cwd;
  if (!recorded) return present;
  if (existsSync(`${recorded}/`)) return recorded;
  warn(`the session's folder ${recorded} is gone, so the run goes on in ${present}`);
  return present;
}

/** An id names one session of one work folder, so a second run cannot be given a copy. */
async function openById(id: string, source: string | undefined, place: Place): Promise<SessionManager> {
  const folder = folderOf(place);
  const isThisOne = (found: FoundSession): boolean =>
    found.id === id && (!place.folder || !found.cwd || found.cwd === place.cwd);
  const inUse = new Error(`Another run is using the session '${id}'; wait for it, or give another --session-id`);
  // The file of a new session does not exist yet, and its name cannot be foreseen.
  if (!(await new Claim().take(folder, `${place.cwd}/${id}`))) throw inUse;
  const found = [...sessionsIn(folder)].find(isThisOne);
  if (source) {
    if (found) throw new Error(`A session with the id '${id}' exists already, so --fork cannot make it`);
    return fork(locate(source, place, true), place, id);
  }
  if (!found) {
    warn(`there is no session with the id '${id}' for ${place.cwd}, so this is a new one`);
    return create(place, id);
  }
  if (!(await fileClaim.takeFile(found.path))) throw inUse;
  return SessionManager.open(found.path, folder, workFolderOf(found.path, place.cwd));
}

export async function openSession(
  flags: SessionFlags,
  cwd: string,
  folder: string | undefined,
): Promise<SessionManager> {
  checkSessionId(flags);
  const place = { cwd, folder };
  const id = flags["session-id"];
  if (flags["no-session"]) {
    const manager = SessionManager.inMemory(cwd);
    if (id) manager.newSession({ id });
    return manager;
  }
  if (id) return openById(id, flags.fork, place);
  if (flags.fork) return fork(locate(flags.fork, place, true), place);
  if (flags.session) {
    const path = locate(flags.session, place, false);
    return resume(path, { cwd: workFolderOf(path, cwd), folder });
  }
  if (flags.continue) {
    const searched = folderOf(place);
    const [newest] = sessionsIn(searched);
    if (newest) return resume(newest.path, { cwd, folder: searched });
    warn(`there is no session to continue in ${searched}, so this is a new one`);
  }
  return create(place);
}

/** Call it once extensions are loaded, since one of them may have a --name of its own. */
export function nameSession({ name }: SessionFlags, manager: SessionManager): void {
  if (name?.trim() === "") throw new UsageError("--name must not be empty");
  if (name) manager.appendSessionInfo(name.replace(/[\r\n]+/g, " "));
}
