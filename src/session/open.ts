import { existsSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { PiFlags } from "../cli/parse.ts";
import { warn } from "../output/streams.ts";
import { getDefaultSessionDir, SessionManager } from "../pi/sessions.ts";
import { readSessionFile } from "./reader.ts";

/** How pi names a session: its start time, then its id. */
const SESSION_NAME = /^\d{4}-\d\d-\d\dT[\d-]+Z_.+\.jsonl$/;

function isSession(path: string): boolean {
  try {
    return readSessionFile(path).length > 0;
  } catch {
    return false;
  }
}

/** A damaged session still counts, so that it is refused: pi would silently go on with an older one. */
function newestSession(folder: string): string | undefined {
  if (!existsSync(folder)) return undefined;
  return readdirSync(folder)
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => ({ name, path: join(folder, name), stats: statSync(join(folder, name), { throwIfNoEntry: false }) }))
    .sort((a, b) => (b.stats?.mtimeMs ?? 0) - (a.stats?.mtimeMs ?? 0))
    .find(({ name, path, stats }) => stats?.size && (SESSION_NAME.test(name) || isSession(path)))?.path;
}

async function locate(reference: string, cwd: string, folder: string | undefined, anywhere: boolean): Promise<string> {
  if (/[/\\]|\.jsonl$/.test(reference)) return reference;
  const matches = ({ id }: { id: string }): boolean => id.startsWith(reference);
  const local = (await SessionManager.list(cwd, folder)).find(matches);
  if (local) return local.path;
  const elsewhere = (await SessionManager.listAll()).find(matches);
  if (!elsewhere) throw new Error(`No session found matching '${reference}'`);
  if (anywhere) return elsewhere.path;
  throw new Error(`The session '${reference}' belongs to ${elsewhere.cwd}; use --fork to go on with it here`);
}

export async function openSession(flags: PiFlags, cwd: string, folder: string | undefined): Promise<SessionManager> {
  if (flags["no-session"]) return SessionManager.inMemory(cwd);
  if (flags.fork) return SessionManager.forkFrom(await locate(flags.fork, cwd, folder, true), cwd, folder);
  if (flags.session) return SessionManager.open(await locate(flags.session, cwd, folder, false), folder);
  if (flags.continue) {
    const searched = folder ?? getDefaultSessionDir(cwd);
    const newest = newestSession(searched);
    if (newest) return SessionManager.open(newest, searched, cwd);
    warn(`there is no session to continue in ${searched}, so this is a new one`);
  }
  return SessionManager.create(cwd, folder);
}
