/** The start of a process that an extension of another run has started. */
import type { CommandLine } from "../config/command-line.ts";
import { inherit, readParentRun, withoutParentsVariables } from "../config/parent-run.ts";
import { AGENT_DIR_VARIABLE } from "../config/paths.ts";
import { PARENT_VARIABLE } from "../config/task-environment.ts";
import { holdApprovalTo } from "../engine/startup/trust.ts";
import { keepSecretVariables } from "../keys/secrets.ts";
import { scopedFetch } from "../transport/scope.ts";
import { parseCommandLine } from "./parse.ts";

export function childCommandLine(argv: string[]): CommandLine {
  const parent = readParentRun(process.env[PARENT_VARIABLE] ?? "");
  process.env[AGENT_DIR_VARIABLE] ||= parent.agentDir;
  const own = parseCommandLine(argv, withoutParentsVariables(process.env, parent));
  if (parent.approvedFolder && !own.given.has("approve")) holdApprovalTo(parent.approvedFolder);
  return inherit(own, parent);
}

/** For a program that imports pi. Its arguments and its output stay its own. */
export async function openAsLibrary(): Promise<unknown> {
  keepSecretVariables(process.env);
  globalThis.fetch = scopedFetch;
  const { joinAsGuest } = await import("../run/children/guest.ts");
  return joinAsGuest(childCommandLine([]));
}
