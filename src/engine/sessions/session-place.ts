/** Which session file the flags mean. It is needed before an engine is chosen. */
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import type { CommandLine, PiFlags } from "../../config/command-line.ts";
import { expandHome, inAgentDir, realPathOf } from "../../config/paths.ts";
import { IS_CHILD_PROCESS } from "../../config/task-environment.ts";
import { isChildsSession } from "../../session/facts.ts";
import { type FoundSession, sessionsBelow, sessionsIn, withId } from "../../session/find.ts";
import { UsageError } from "../../util/errors.ts";
import { readUserSettings } from "../startup/settings.ts";
import { trustedSettings } from "../startup/trust.ts";

/** Where the run works, and the folder that the user chose for sessions. */
export interface Place {
  cwd: string;
  folder: string | undefined;
}

/** The newer pi's rule. The id becomes part of a file's name. */
const SESSION_ID = /^[a-z\d]([\w.-]*[a-z\d])?$/i;
/** With its start time and our suffixes, the name stays within a file system's 255 bytes. */
const LONGEST_ID = 200;
const LONGEST_NAME = 255;

export function placeOf(commandLine: CommandLine, cwd: string): Place {
  const chosen =
    commandLine.flags["session-dir"] ||
    process.env.PI_CODING_AGENT_SESSION_DIR ||
    (trustedSettings(commandLine, cwd).sessionDir ?? readUserSettings().sessionDir);
  return { cwd, folder: chosen ? expandHome(chosen) : undefined };
}

/** pi's name for a project's folder of sessions. One that no file system would take keeps its end, and gets a hash. */
function folderNameFor(cwd: string): string {
  const name = `--${cwd.slice(1).replace(/[/\\:]/g, "-")}--`;
  if (Buffer.byteLength(name) <= LONGEST_NAME) return name;
  return `--${createHash("sha256").update(cwd).digest("hex").slice(0, 16)}-${[...name].slice(-50).join("")}`;
}

export const folderOf = ({ cwd, folder }: Place): string => folder ?? inAgentDir("sessions", folderNameFor(cwd));

/** Newest first. Projects can share a folder of sessions, pi's own too: it names /a/b and /a-b alike. */
const ownSessions = (place: Place): FoundSession[] =>
  sessionsIn(folderOf(place)).filter(({ cwd }) => !cwd || realPathOf(cwd) === place.cwd);

/**
 * A project that has moved has no session of its own yet, and those it had name a folder that is gone. A child that
 * was at work when its run was killed has the newest file, but only an errand in it.
 */
function newestSession(place: Place): FoundSession | undefined {
  const isOfOurKind = ({ path }: FoundSession): boolean => IS_CHILD_PROCESS || !isChildsSession(path);
  const moved = (): FoundSession[] => sessionsIn(folderOf(place)).filter(({ cwd }) => cwd && !existsSync(cwd));
  return ownSessions(place).find(isOfOurKind) ?? moved().find(isOfOurKind);
}

function checkSessionId(flags: PiFlags): void {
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
  const local = withId(sessionsIn(folderOf(place)), reference);
  if (local) return local.path;
  const elsewhere = withId(sessionsBelow(inAgentDir("sessions")), reference);
  if (!elsewhere) throw new Error(`No session found matching '${reference}'`);
  if (anywhere || !elsewhere.cwd) return elsewhere.path;
  throw new Error(`The session '${reference}' belongs to ${elsewhere.cwd}; use --fork to go on with it here`);
}

/** An id names one session of one work folder. A job's copy keeps its id, and has the later time in its name. */
export const sessionWithId = (id: string, place: Place): string | undefined =>
  ownSessions(place)
    .flatMap((found) => (found.id === id ? found.path : []))
    .sort()
    .at(-1);

/** The file that the run goes on with, or makes a copy of. Undefined starts a new session. */
export function sourceSession(flags: PiFlags, place: Place): string | undefined {
  checkSessionId(flags);
  if (flags["no-session"]) return undefined;
  if (flags.fork) return locate(flags.fork, place, true);
  if (flags["session-id"]) return sessionWithId(flags["session-id"], place);
  if (flags.session) return locate(flags.session, place, false);
  return flags.continue ? newestSession(place)?.path : undefined;
}
