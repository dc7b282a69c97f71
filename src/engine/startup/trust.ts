/** Whether the work folder's own settings, extensions, skills and prompts count. A cloned repository may hold any. */
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { CommandLine } from "../../config/command-line.ts";
import { readConfigFile } from "../../config/config-file.ts";
import { foldersUpFrom, inAgentDir, inProjectDir, realPathOf } from "../../config/paths.ts";
import { warn } from "../../output/streams.ts";
import { readProjectSettings, readUserSettings, type Settings } from "./settings.ts";

const PROJECT_FILES = ["settings.json", "extensions", "skills", "prompts", "themes", "SYSTEM.md", "APPEND_SYSTEM.md"];

/** Those that need trust, and exist. */
export function projectFiles(cwd: string): string[] {
  const sharedSkills = [...foldersUpFrom(cwd)].flatMap((folder) =>
    folder === homedir() ? [] : join(folder, ".agents/skills"),
  );
  return [...PROJECT_FILES.map((name) => inProjectDir(cwd, name)), ...sharedSkills].filter((path) => existsSync(path));
}

/** What the user told pi about this folder or the nearest one above it. */
function savedDecision(cwd: string): boolean | undefined {
  const decisions = readConfigFile(inAgentDir("trust.json"));
  if (!decisions) return undefined;
  const saved = [...foldersUpFrom(realpathSync(cwd))].map((folder) => Reflect.get(decisions, folder));
  return saved.find((decision) => typeof decision === "boolean");
}

/** Unknown until the run has opened its session, which may name another folder than the one it started in. */
export let approvedFolder: string | undefined;

/** The first call counts. */
export function holdApprovalTo(folder: string): void {
  approvedFolder ??= realPathOf(folder);
}

/** What the user said of `cwd`. `--approve` says nothing of another project that a child or an extension goes to. */
export function approvalOf({ options, given }: CommandLine, cwd: string): boolean | undefined {
  if (!given.has("approve")) return undefined;
  return options.approve && approvedFolder && approvedFolder !== realPathOf(cwd) ? undefined : options.approve;
}

/** The option decides, then trust.json, then `defaultProjectTrust`. Nobody is there to ask, so "ask" means no. */
export function trustsProject(commandLine: CommandLine, cwd: string): boolean {
  return (
    approvalOf(commandLine, cwd) ??
    savedDecision(cwd) ??
    (readUserSettings().defaultProjectTrust === "always" || projectFiles(cwd).length === 0)
  );
}

export function warnOfUntrusted(commandLine: CommandLine, cwd: string): void {
  const files = approvalOf(commandLine, cwd) === undefined ? projectFiles(cwd) : [];
  if (files.length > 0)
    warn(`the project is not trusted, so these are passed over: ${files.join(", ")}; --approve uses them`);
}

/** The project's settings, or none. */
export const trustedSettings = (commandLine: CommandLine, cwd: string): Settings =>
  trustsProject(commandLine, cwd) ? readProjectSettings(cwd) : {};
