/** Hands pi the flags that choose tools, and names the entries that choose none. */

import { commaList, isToolModifier, type PiFlags } from "../../config/command-line.ts";
import { warn } from "../../output/streams.ts";
import type { ToolDefinition } from "../../shapes/types.ts";
import { internalsOf } from "../loop/internals.ts";
import type { Session, SessionSetup } from "../pi.ts";
import type { Settings } from "./settings.ts";

const isFromMcp = (name: string): boolean => name.startsWith("mcp__");

function allowlistOf(flags: PiFlags): string[] | undefined {
  const entries = commaList(flags.tools);
  return entries?.some(isToolModifier) ? undefined : entries;
}

export function toolChoice(flags: PiFlags, customTools: ToolDefinition[]): Partial<SessionSetup> {
  // The runner's own tools are there because an option asked for them.
  const own = customTools.map(({ name }) => name).filter((name) => !isFromMcp(name));
  return {
    customTools,
    tools: allowlistOf(flags)?.concat(own) ?? commaList(flags.tools),
    excludeTools: commaList(flags["exclude-tools"]),
    noTools: flags["no-tools"] ? "all" : flags["no-builtin-tools"] ? "builtin" : undefined,
  };
}

/** `*` stands for any characters, and nothing else is special. */
function matches(entry: string, name: string): boolean {
  const literals = entry.replace(/^[+-]/, "").split("*");
  return new RegExp(`^${literals.map((literal) => literal.replace(/\W/g, "\\$&")).join(".*")}$`).test(name);
}

function warnOfUnmatched(flags: PiFlags, settings: Settings[], known: string[]): void {
  const allowlist = allowlistOf(flags);
  const usesDefaults = !allowlist && !flags["no-tools"] && !flags["no-builtin-tools"];
  const sources = {
    "--tools": commaList(flags.tools),
    "--exclude-tools": commaList(flags["exclude-tools"]),
    defaultTools: usesDefaults ? settings.flatMap(({ defaultTools }) => defaultTools ?? []) : [],
  };
  for (const [source, entries = []] of Object.entries(sources)) {
    for (const entry of entries) {
      if (!known.some((name) => matches(entry, name)))
        warn(`"${entry}" in ${source} matches no tool, so it has no effect`);
    }
  }
  const fromMcp = known.filter(isFromMcp);
  if (allowlist && fromMcp.length > 0 && !fromMcp.some((name) => allowlist.some((entry) => matches(entry, name)))) {
    warn("--tools names no tool of the MCP servers, so none is offered; add mcp__* for all of them");
  }
}

/** Extensions register tools up to the moment at which the first prompt goes out, so the check waits for that. */
export function checkToolChoice(session: Session, flags: PiFlags, customTools: ToolDefinition[]): void {
  const stopListening = session.agent.subscribe(() => {
    stopListening();
    const { settingsManager, extensionRunner } = session;
    const added = [...extensionRunner.getAllRegisteredTools().map(({ definition }) => definition), ...customTools];
    const known = [...internalsOf(session)._baseToolDefinitions.keys(), ...added.map(({ name }) => name)];
    const settings = [settingsManager.getGlobalSettings(), settingsManager.getProjectSettings()] as Settings[];
    warnOfUnmatched(flags, settings, known);
  });
}
