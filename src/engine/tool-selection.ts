/** Which tools the model is offered: --tools, --exclude-tools, the two --no-*tools switches and `defaultTools`. */
import type { AgentSession, ToolDefinition } from "@mariozechner/pi-coding-agent";
import { commaList, isToolModifier, type PiFlags } from "../config/command-line.ts";
import { warn } from "../output/streams.ts";
import { internalsOf } from "./internals.ts";

const DEFAULT_TOOLS = ["read", "bash", "edit", "write"];
const MCP_TOOL = /^(mcp__|(list|read)_mcp_resource)/;

/** What an extension written for pi 1.10.0 may add to a tool. */
type Exposed = ToolDefinition & { exposure?: string; defaultActive?: boolean };

interface Selection {
  /** The tools to start with, in the order in which the model sees them. */
  initial: string[];
  /** Whether the tool exists at all, even for an extension's `setActiveTools`. */
  allows(name: string): boolean;
  /** Whether the user asked for the tool, or for its removal. Undefined leaves that to the tool. */
  wants(name: string): boolean | undefined;
}

export interface ToolRequest {
  flags: PiFlags;
  /** The `defaultTools` of the user's settings, then the project's. */
  defaultTools: string[][];
  /** The runner's own tools, and those of MCP servers. */
  customTools: ToolDefinition[];
}

/** `*` stands for any characters, and nothing else is special. */
function matches(pattern: string, name: string): boolean {
  const literals = pattern.split("*").map((literal) => literal.replace(/\W/g, "\\$&"));
  return new RegExp(`^${literals.join(".*")}$`).test(name);
}

const matchesAny = (patterns: string[], name: string): boolean => patterns.some((pattern) => matches(pattern, name));

const nameIn = (entry: string): string => (isToolModifier(entry) ? entry.slice(1) : entry);

/** Whether each named tool is on. A list of only `+name` and `-name` changes what came before; any other replaces it. */
function applyLists(start: string[], lists: string[][]): Map<string, boolean> {
  const chosen = new Map(start.map((name) => [name, true]));
  for (const list of lists) {
    const modifiers = list.filter(isToolModifier);
    if (list.length === 0 || modifiers.length < list.length) chosen.clear();
    for (const entry of [...list.filter((name) => !isToolModifier(name)), ...modifiers]) {
      const on = !entry.startsWith("-");
      // A tool that comes back goes to the end.
      if (on && !chosen.get(nameIn(entry))) chosen.delete(nameIn(entry));
      chosen.set(nameIn(entry), on);
    }
  }
  return chosen;
}

function allowlistOf(flags: PiFlags): string[] | undefined {
  const entries = commaList(flags.tools);
  return entries?.some(isToolModifier) ? undefined : entries;
}

const usesDefaults = (flags: PiFlags): boolean =>
  !allowlistOf(flags) && !flags["no-tools"] && !flags["no-builtin-tools"];

function select({ flags, defaultTools, customTools }: ToolRequest): Selection {
  const excluded = commaList(flags["exclude-tools"]) ?? [];
  // The runner's own tools are there because an option asked for them.
  const own = customTools.map(({ name }) => name).filter((name) => !MCP_TOOL.test(name));
  const allowlist = allowlistOf(flags)?.concat(own);
  if (allowlist) {
    return {
      initial: allowlist,
      allows: (name) => matchesAny(allowlist, name) && !matchesAny(excluded, name),
      wants: () => true,
    };
  }
  const typed = flags.tools ? [commaList(flags.tools) ?? []] : [];
  const chosen = usesDefaults(flags) ? applyLists(DEFAULT_TOOLS, [...defaultTools, ...typed]) : applyLists([], typed);
  return {
    initial: [...chosen.keys()].filter((name) => chosen.get(name)),
    allows: (name) => (!flags["no-tools"] || chosen.get(name) === true) && !matchesAny(excluded, name),
    wants: (name) => chosen.get(name),
  };
}

function warnOfUnmatched({ flags, defaultTools }: ToolRequest, known: string[]): void {
  const allowlist = allowlistOf(flags);
  const exactly = (entry: string, name: string): boolean => nameIn(entry) === name;
  const sources = [
    ["--tools", commaList(flags.tools) ?? [], allowlist ? matches : exactly],
    ["--exclude-tools", commaList(flags["exclude-tools"]) ?? [], matches],
    ["defaultTools", usesDefaults(flags) ? defaultTools.flat() : [], exactly],
  ] as const;
  for (const [source, entries, fits] of sources) {
    for (const entry of entries) {
      if (!known.some((name) => fits(entry, name))) warn(`"${entry}" in ${source} matches no tool`);
    }
  }
  const fromMcp = known.filter((name) => MCP_TOOL.test(name));
  if (allowlist && fromMcp.length > 0 && !fromMcp.some((name) => matchesAny(allowlist, name))) {
    warn("--tools names no tool of the MCP servers, so none is offered; add mcp__* for all of them");
  }
}

/** Applies the selection to a session that was created without one, and to every tool that it gains later. */
export function selectTools(session: AgentSession, request: ToolRequest): void {
  const registry = internalsOf(session);
  const { initial, allows, wants } = select(request);
  const addedTools = (): Exposed[] => [
    ...session.extensionRunner.getAllRegisteredTools().map(({ definition }) => definition),
    ...request.customTools,
  ];
  const isHidden = (name: string): boolean => (session.getToolDefinition(name) as Exposed)?.exposure === "hidden";

  const refresh = registry._refreshToolRegistry.bind(session);
  registry._allowedToolNames = { has: allows };
  registry._refreshToolRegistry = (options = {}) => {
    const active = options.activeToolNames ?? session.getActiveToolNames();
    // As in pi, a tool that an extension switched off stays off until a reload, unless --tools lists it.
    const fresh = options.includeAllExtensionTools || allowlistOf(request.flags);
    const seen = new Set(
      fresh
        ? []
        : session
            .getAllTools()
            .map(({ name }) => name)
            .filter((name) => !isHidden(name)),
    );
    refresh(options);
    const candidates = allowlistOf(request.flags) ? session.getAllTools() : addedTools();
    const joining = candidates
      .filter(({ name, defaultActive }: Partial<Exposed>) => wants(name ?? "") ?? defaultActive !== false)
      .map(({ name }) => name)
      .filter((name) => !seen.has(name));
    session.setActiveToolsByName([...new Set([...active, ...joining])].filter((name) => !isHidden(name)));
  };
  registry._refreshToolRegistry({ activeToolNames: initial, includeAllExtensionTools: true });

  // Extensions register tools up to the moment at which the first prompt goes out.
  const stopListening = session.agent.subscribe(() => {
    stopListening();
    warnOfUnmatched(request, [...registry._baseToolDefinitions.keys(), ...addedTools().map(({ name }) => name)]);
  });
}
