/** Loads pi's settings, models, extensions and other resources for a command line. */
import { resolve } from "node:path";
import type { CommandLine } from "../../config/command-line.ts";
import { FLAG_NAMES } from "../../config/options.ts";
import { expandHome } from "../../config/paths.ts";
import { warn } from "../../output/streams.ts";
import type { ImageContent, McpHost } from "../../shapes/types.ts";
import { UsageError } from "../../util/errors.ts";
import { missingPackageOf } from "../patched/missing-packages.ts";
import type { Pi, Services } from "../pi.ts";
import { approvalOf } from "./trust.ts";

export const START_FOLDER = process.cwd();

/** Anything with a scheme, such as npm: or builtin:, names no file. */
export const absolutePaths = (sources: string[] | undefined): string[] | undefined =>
  sources?.map((source) =>
    /^(npm|git|github|https?|ssh|builtin):/.test(source.trim()) ? source : resolve(START_FOLDER, expandHome(source)),
  );

export function createServices(pi: Pi, commandLine: CommandLine, cwd: string): Promise<Services> {
  const { flags } = commandLine;
  const resources = {
    // MCP is the runner's own, on both engines.
    additionalExtensionPaths: absolutePaths(flags.extension?.filter((source) => source !== "builtin:mcp")),
    additionalSkillPaths: absolutePaths(flags.skill),
    additionalPromptTemplatePaths: absolutePaths(flags["prompt-template"]),
    additionalThemePaths: absolutePaths(flags.theme),
    noExtensions: flags["no-extensions"],
    noSkills: flags["no-skills"],
    noPromptTemplates: flags["no-prompt-templates"],
    // Nothing is drawn, and looking for themes loads pi's terminal code.
    noThemes: true,
    noContextFiles: flags["no-context-files"],
    systemPrompt: flags["system-prompt"],
    appendSystemPrompt: flags["append-system-prompt"],
  };
  return pi.createServices({ commandLine, cwd, resources });
}

/** Throws for what a run cannot go without, and warns of the rest. */
export function checkServices({ resourceLoader, diagnostics }: Services): void {
  const missing = missingPackageOf(resourceLoader);
  if (missing) throw new Error(missing);
  const [failed] = resourceLoader.getExtensions().errors;
  if (failed) throw new Error(`Failed to load extension "${failed.path}": ${failed.error}`);
  for (const { path, flags } of resourceLoader.getExtensions().extensions) {
    for (const name of FLAG_NAMES.filter((ours) => flags.has(ours))) {
      warn(`--${name} is an option of pi-headless, so it never reaches the extension ${path}; rename it there`);
    }
  }
  const { skills, diagnostics: skillProblems } = resourceLoader.getSkills();
  for (const { type, message, path } of skillProblems) {
    const skipped = type !== "collision" && !skills.some(({ filePath }) => filePath === path);
    if (skipped) warn(`the skill ${path} is not loaded: ${message}`);
  }
  for (const { type, message, path } of resourceLoader.getPrompts().diagnostics) {
    if (type === "error") warn(`the prompt template ${path} is not loaded: ${message}`);
  }
  for (const { type, message } of diagnostics) {
    if (type !== "error") warn(message);
    else throw /^(Unknown option|Extension flag)/.test(message) ? new UsageError(message) : new Error(message);
  }
}

/** To the newer pi MCP is the extension `builtin:mcp`, which gives way to one that has an `/mcp` command of its own. */
function isSwitchedOff({ flags, options }: CommandLine, services: Services): boolean {
  const isLeftOut = flags["no-extensions"] || services.settingsManager.getExtensionPaths().includes("-builtin:mcp");
  return (
    !options.mcp ||
    Boolean(flags["no-tools"]) ||
    (isLeftOut && !flags.extension?.includes("builtin:mcp")) ||
    services.resourceLoader.getExtensions().extensions.some(({ commands }) => commands.has("mcp"))
  );
}

/** What MCP needs to know of pi's configuration. */
export function mcpHost(pi: Pi, commandLine: CommandLine, services: Services): McpHost {
  const { agentDir, cwd, settingsManager } = services;
  async function fitImage(image: ImageContent, model: object | undefined): Promise<ImageContent | null> {
    if (!settingsManager.getImageAutoResize()) return image;
    const resized = await pi.resizeImage(image, model);
    return resized && { type: "image", data: resized.data, mimeType: resized.mimeType };
  }
  const approve = approvalOf(commandLine, cwd);
  return { agentDir, cwd, approve, isOn: !isSwitchedOff(commandLine, services), fitImage };
}
