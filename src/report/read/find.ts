/** Turns a path into the runs below it. */

import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { messageOf, UsageError } from "../../util/errors.ts";
import { printable } from "../text/escape.ts";
import { byName } from "../text/format.ts";
import { isTrialFolder, SESSIONS, type Source, TRAJECTORY, TRANSCRIPT } from "./harbor.ts";

/** Reaches the trials from a project's folder (jobs/JOB/TRIAL), and pi's sessions from ~/.pi. */
const MAX_DEPTH = 3;
const LOG_NAME = /\.(jsonl|ndjson)$/i;

const LOOKED_FOR =
  "pi's JSON events or session entries, one to a line in UTF-8: in the file itself or, " +
  `up to ${MAX_DEPTH} folders down, in *.jsonl files and in Harbor's agent/${TRANSCRIPT} and agent/${SESSIONS}/*.jsonl; or any agent's ${TRAJECTORY}`;

export const nothingToRead = (path: string, problem?: string): UsageError =>
  new UsageError(printable(`nothing to report in ${path}${problem ? ` (${problem})` : ""}. Looked for ${LOOKED_FOR}`));

const source = (kind: Source["kind"], path: string): Source => ({ kind, path, name: basename(path) });

function search(folder: string, depth: number, warnings: string[]): Source[] {
  if (isTrialFolder(folder)) return [source("trial", folder)];
  if ([SESSIONS, TRAJECTORY].some((name) => existsSync(join(folder, name)))) return [source("agent", folder)];
  const names = readdirSync(folder).filter((name) => !name.startsWith(".") && name !== "node_modules");
  return names.sort(byName).flatMap((name) => {
    const path = join(folder, name);
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      if (stats?.isDirectory()) return depth < MAX_DEPTH ? search(path, depth + 1, warnings) : [];
      if (!stats || !(LOG_NAME.test(name) || name === TRANSCRIPT)) return [];
      if (stats.isFile()) return [source("file", path)];
      warnings.push(`Skipped ${path}: it is not a regular file.`);
      return [];
    } catch (error) {
      warnings.push(`Skipped ${path}: ${messageOf(error)}.`);
      return [];
    }
  });
}

export function findSources(given: string, warnings: string[]): Source[] {
  const path = resolve(given);
  if (!existsSync(path)) {
    throw new UsageError(`${given} does not exist. Give a Harbor job or trial folder, a transcript or a session file`);
  }
  try {
    return statSync(path).isDirectory() ? search(path, 0, warnings) : [source("file", path)];
  } catch (error) {
    throw new UsageError(`cannot read ${given}: ${messageOf(error)}`);
  }
}
