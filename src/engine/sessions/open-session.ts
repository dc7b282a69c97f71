import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { PiFlags } from "../../config/command-line.ts";
import { warn } from "../../output/streams.ts";
import { Claim } from "../../session/claim.ts";
import { readHeader } from "../../session/find.ts";
import { readSessionFile } from "../../session/reader.ts";
import { fileClaim, fillSession } from "../patched/session-files.ts";
import type { Pi, SessionLog } from "../pi.ts";
import { folderOf, type Place, sessionWithId, sourceSession } from "./session-place.ts";

function create(pi: Pi, place: Place, id?: string, parentSession?: string): SessionLog {
  const manager = pi.SessionManager.create(place.cwd, folderOf(place));
  if (id || parentSession) manager.newSession({ id, parentSession });
  return manager;
}

/** pi's own fork reads the file twice, and fails where the copy cannot be written. */
function fork(pi: Pi, source: string, place: Place, id?: string): SessionLog {
  const entries = readSessionFile(source);
  if (entries.length === 0) throw new Error(`The session ${source} is missing or empty, so it cannot be forked`);
  pi.migrateSessionEntries(entries);
  const manager = create(pi, place, id, source);
  fillSession(manager, entries);
  return manager;
}

async function resume(pi: Pi, path: string, { cwd, folder = resolve(path, "..") }: Place): Promise<SessionLog> {
  if (await fileClaim.takeFile(path)) return pi.SessionManager.open(path, folder, cwd);
  const saved = statSync(path, { throwIfNoEntry: false })?.size;
  const copy = saved ? fork(pi, resolve(path), { cwd, folder }) : create(pi, { cwd, folder });
  warn(`another run is using the session ${path}, so this one goes on in a copy, ${copy.getSessionFile()}`);
  return copy;
}

/** Where the run will work. `--session` and `--session-id` go back to the folder that the session records. */
export function workFolderOf(flags: PiFlags, source: string | undefined, present: string): string {
  const recorded = source && !flags.fork ? readHeader(source)?.cwd : undefined;
  if (!recorded) return present;
  if (existsSync(`${recorded}/`)) return flags.session || flags["session-id"] ? recorded : present;
  warn(`the session's folder ${recorded} is gone, so the run goes on in ${present}`);
  return present;
}

/** An id names one session, so a second run cannot be given a copy. */
async function openById(pi: Pi, id: string, flags: PiFlags, place: Place): Promise<SessionLog> {
  const folder = folderOf(place);
  const inUse = new Error(`Another run is using the session '${id}'; wait for it, or give another --session-id`);
  // The file of a new session does not exist yet, and its name cannot be foreseen.
  if (!(await new Claim().take(folder, `${place.cwd}/${id}`))) throw inUse;
  if (flags.fork && sessionWithId(id, place)) {
    throw new Error(`A session with the id '${id}' exists already, so --fork cannot make it`);
  }
  const source = sourceSession(flags, place);
  if (!source) {
    warn(`there is no session with the id '${id}' for ${place.cwd}, so this is a new one`);
    return create(pi, place, id);
  }
  if (flags.fork) return fork(pi, source, place, id);
  if (!(await fileClaim.takeFile(source))) throw inUse;
  return pi.SessionManager.open(source, folder, workFolderOf(flags, source, place.cwd));
}

export async function openSession(pi: Pi, flags: PiFlags, place: Place): Promise<SessionLog> {
  const id = flags["session-id"];
  if (flags["no-session"]) {
    const manager = pi.SessionManager.inMemory(place.cwd);
    if (id) manager.newSession({ id });
    return manager;
  }
  if (id) return openById(pi, id, flags, place);
  const source = sourceSession(flags, place);
  if (source && flags.fork) return fork(pi, source, place);
  if (source) return resume(pi, source, { ...place, cwd: workFolderOf(flags, source, place.cwd) });
  if (flags.continue)
    warn(`there is no session to continue in ${folderOf(place)} for ${place.cwd}, so this is a new one`);
  return create(pi, place);
}
