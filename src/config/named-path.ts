import { existsSync, lstatSync, realpathSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { expandHome } from "./paths.ts";

const UP_TO_LAST_PARENT = /^(.*\/\.\.)(\/.*)?$/s;

/** The file that a shell would open under this name. Only a leading `~` and `file://` stand for something else. */
export function namedPath(name: string, cwd: string): string {
  const path = name.startsWith("file://") ? fileURLToPath(name) : expandHome(name);
  const absolute = isAbsolute(path) ? path : `${cwd}/${path}`;
  // `link/..` is the parent of the link's target, which the text alone does not tell.
  const [, folder, rest = ""] = UP_TO_LAST_PARENT.exec(absolute) ?? [];
  return resolve(folder && existsSync(folder) ? realpathSync.native(folder) + rest : absolute);
}

function isTaken(path: string): boolean {
  try {
    return Boolean(lstatSync(path));
  } catch {
    return false;
  }
}

/** Where nothing has this name: the file that pi's `guess` takes it for, such as one with another kind of space. */
export function lookalike(name: string, cwd: string, guess: (name: string, cwd: string) => string): string | undefined {
  if (isTaken(namedPath(name, cwd))) return undefined;
  const guessed = guess(name, cwd);
  return existsSync(guessed) ? guessed : undefined;
}
