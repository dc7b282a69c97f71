/** Whether the work folder's own settings, extensions, skills and prompts count. A cloned repository may hold any. */
import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { CommandLine } from "../../config/command-line.ts";
import { readConfigFile } from "../../config/config-file.ts";
import { foldersUpFrom, inAgentDir, inProjectDir } from "../../config/paths.ts";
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

/** The option decides, then trust.json, then `defaultProjectTrust`. Nobody is there to ask, so "ask" means no. */
export function trustsProject({ options, given }: CommandLine, cwd: string): boolean {
  if (given.has("approve")) return options.approve;
  return savedDecision(cwd) ?? (readUserSettings().defaultProjectTrust === "always" || projectFiles(cwd).length === 0);
}

export function warnOfUntrusted({ given }: CommandLine, cwd: string): void {
  const files = given.has("approve") ? [] : projectFiles(cwd);
  if (files.length > 0)
    warn(`the project is not trusted, so these are passed over: ${files.join(", ")}; --approve uses them`);
}

/** The project's settings, or none. */
export const trustedSettings = (commandLine: CommandLine, cwd: string): Settings =>
  trustsProject(commandLine, cwd) ? readProjectSettings(cwd) : {};
