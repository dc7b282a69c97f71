/** Where both pis keep their files, and which file a name means. These are needed before an engine is chosen. */
import { existsSync, lstatSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { attempt } from "../util/attempt.ts";

export const AGENT_DIR_VARIABLE = "PI_CODING_AGENT_DIR";

export const expandHome = (path: string): string => path.replace(/^~(?=\/|$)/, () => homedir());

export const inAgentDir = (...names: string[]): string =>
  join(expandHome(process.env[AGENT_DIR_VARIABLE] || "~/.pi/agent"), ...names);

export const inProjectDir = (cwd: string, ...names: string[]): string => join(cwd, ".pi", ...names);

/** The folder and all above it, nearest first. */
export function* foldersUpFrom(start: string): Generator<string> {
  for (let folder = resolve(start), below = ""; folder !== below; [below, folder] = [folder, resolve(folder, "..")]) {
    yield folder;
  }
}

export const realPathOf = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

const UP_TO_LAST_PARENT = /^(.*\/\.\.)(\/.*)?$/s;

/** The file that a shell would open under this name. Only a leading `~` and `file://` stand for something else. */
export function namedPath(name: string, cwd: string): string {
  const path = name.startsWith("file://") ? fileURLToPath(name) : expandHome(name);
  const absolute = isAbsolute(path) ? path : `${cwd}/${path}`;
  // `link/..` is the parent of the link's target, which the text alone does not tell.
  const [, folder, rest = ""] = UP_TO_LAST_PARENT.exec(absolute) ?? [];
  return resolve(folder && existsSync(folder) ? realpathSync.native(folder) + rest : absolute);
}

/** Where nothing has this name: the file that pi's `guess` takes it for, such as one with another kind of space. */
export function lookalike(name: string, cwd: string, guess: (name: string, cwd: string) => string): string | undefined {
  const path = namedPath(name, cwd);
  if (attempt(() => lstatSync(path))) return undefined;
  const guessed = guess(name, cwd);
  return existsSync(guessed) ? guessed : undefined;
}
