/** The start of a process that an extension of another run has started. */
import type { CommandLine } from "../config/command-line.ts";
import { inherit, readParentRun, withoutParentsVariables } from "../config/parent-run.ts";
import { AGENT_DIR_VARIABLE } from "../config/paths.ts";
import { PARENT_VARIABLE } from "../config/task-environment.ts";
import { keepSecretVariables } from "../keys/secrets.ts";
import { scopedFetch } from "../transport/scope.ts";
import { parseCommandLine } from "./parse.ts";

export function childCommandLine(argv: string[]): CommandLine {
  const parent = readParentRun(process.env[PARENT_VARIABLE] ?? "");
  process.env[AGENT_DIR_VARIABLE] ||= parent.agentDir;
  return inherit(parseCommandLine(argv, withoutParentsVariables(process.env, parent)), parent);
}

/** For a program that imports pi. Its arguments and its output stay its own. */
export async function openAsLibrary(): Promise<unknown> {
  keepSecretVariables(process.env);
  globalThis.fetch = scopedFetch;
  const { joinAsGuest } = await import("../run/children/guest.ts");
  return joinAsGuest(childCommandLine([]));
}
