/** Where both pis keep their files. These are needed before an engine is chosen. */
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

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
