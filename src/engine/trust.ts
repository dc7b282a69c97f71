import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { CONFIG_DIR_NAME, getAgentDir } from "pi-dist/config.js";
import { DefaultPackageManager, type ResolvedPaths } from "pi-dist/core/package-manager.js";
import { DefaultResourceLoader } from "pi-dist/core/resource-loader.js";
import type { CommandLine } from "../config/command-line.ts";
import { readConfigFile } from "../config/config-file.ts";
import { warn } from "../output/streams.ts";
import { readUserSettings } from "./storage.ts";

/** What the user told pi 1.10.0 about this folder or the nearest one above it. */
function savedDecision(file: string, cwd: string): boolean | undefined {
  const decisions = readConfigFile(file);
  if (!decisions) return undefined;
  for (let folder = realpathSync(cwd); ; folder = dirname(folder)) {
    const decision: unknown = Reflect.get(decisions, folder);
    if (typeof decision === "boolean") return decision;
    if (folder === dirname(folder)) return undefined;
  }
}

/** The option decides, then trust.json, then `defaultProjectTrust`. With none of them the project counts, as in 0.73.1. */
export function trustsProject({ options, given }: CommandLine, cwd: string): boolean {
  if (given.has("approve")) return options.approve;
  const file = join(getAgentDir(), "trust.json");
  const saved = savedDecision(file, cwd);
  const trusted = saved ?? (readUserSettings().defaultProjectTrust ?? "always") === "always";
  if (!trusted && [CONFIG_DIR_NAME, ".agents"].some((name) => existsSync(join(cwd, name)))) {
    const source = saved === undefined ? "defaultProjectTrust" : file;
    warn(`the project's .pi and .agents are ignored because of ${source}; pass --approve to use them`);
  }
  return trusted;
}

const usersOwn = (name: string) => (): string | undefined => {
  const path = join(getAgentDir(), name);
  return existsSync(path) ? path : undefined;
};

/** Keeps pi from finding extensions, skills, templates and system prompts in the work folder. */
export function ignoreProjectResources(): void {
  const { resolve } = DefaultPackageManager.prototype;
  DefaultPackageManager.prototype.resolve = async function (...args) {
    const kinds = Object.entries(await resolve.apply(this, args)) as [string, ResolvedPaths["skills"]][];
    const kept = kinds.map(([kind, found]) => [kind, found.filter(({ metadata }) => metadata.scope !== "project")]);
    return Object.fromEntries(kept);
  };
  Object.assign(DefaultResourceLoader.prototype, {
    discoverSystemPromptFile: usersOwn("SYSTEM.md"),
    discoverAppendSystemPromptFile: usersOwn("APPEND_SYSTEM.md"),
  });
}
