import { existsSync, lstatSync, readdirSync, statSync } from "node:fs";
import { lookalike, namedPath } from "../config/paths.ts";
import type { Emit } from "../shapes/events.ts";
import type { ToolDefinition, ToolSettings } from "../shapes/types.ts";
import { prepareArguments } from "./arguments.ts";
import { safeBash } from "./bash.ts";
import { refuseSpecialFile, safeEdit, safeRead, safeWrite } from "./files.ts";

type Execute = ToolDefinition["execute"];
type OnPath = (path: string, settings: ToolSettings) => unknown;

export interface ToolSetup extends ToolSettings {
  bashTimeout: number;
  emit: Emit;
}

/** As in pi, a file with a like name is read in the place of a missing one, but the model is told. */
function onNamedPath(toolName: string, tool: OnPath, setup: ToolSetup): Execute {
  return async (...call) => {
    const name = (call[1] as { path?: string }).path || ".";
    const other = toolName === "write" ? undefined : lookalike(name, setup.cwd, setup.pi.resolveReadPath);
    if (other && toolName === "edit") {
      throw new Error(`Could not edit file: nothing is named ${name}. Did you mean ${other}?`);
    }
    const result = await (tool(other ?? namedPath(name, setup.cwd), setup) as Execute)(...call);
    if (!other) return result;
    setup.emit({ type: "intervention", kind: "repair", message: `read ${other}, since nothing is named ${name}` });
    const text = `\n[Nothing is named ${name}. This is from ${other}.]`;
    return { ...result, content: [...result.content, { type: "text", text }] };
  };
}

/** grep, find and ls get the path as their working folder, which is the one path that pi does not respell. */
function inPlace(tool: ToolDefinition<unknown>): Execute {
  return (id, params, signal, onUpdate) => {
    const { limit, context } = params as { limit?: number; context?: number };
    // To pi 0.73.1 a limit of 0 means all to find, and an empty folder to ls.
    const counts = {
      limit: limit === undefined ? limit : Math.max(1, Math.floor(limit)),
      context: context && Math.floor(context),
    };
    // pi 1.11.0 would take the working folder from the call's context.
    return tool.execute(id, { ...(params as object), ...counts, path: "." }, signal, onUpdate, undefined as never);
  };
}

function safeGrep(path: string, { pi }: ToolSettings): Execute {
  refuseSpecialFile(path);
  return inPlace(pi.createGrepToolDefinition(path, { skipsUnreadable: true }));
}

/** pi leaves out what it cannot `stat`, such as a link whose target is gone. */
const LISTING = {
  exists: existsSync,
  stat: (path: string) => (existsSync(path) ? statSync(path) : lstatSync(path)),
  readdir: (path: string) => readdirSync(path),
};

const FILE_TOOLS = new Map<string, OnPath>([
  ["write", safeWrite],
  ["edit", safeEdit],
  ["read", safeRead],
  ["grep", safeGrep],
  ["find", (path, { pi }) => inPlace(pi.createFindToolDefinition(path))],
  ["ls", (path, { pi }) => inPlace(pi.createLsToolDefinition(path, { operations: LISTING }))],
]);

/** Swaps only what runs. Names, schemas and descriptions stay pi's. */
export function makeBuiltinSafe(tool: ToolDefinition, setup: ToolSetup): void {
  const onPath = FILE_TOOLS.get(tool.name);
  if (onPath) tool.execute = onNamedPath(tool.name, onPath, setup);
  else if (tool.name === "bash") tool.execute = safeBash({ ...setup, leaveAfter: setup.bashTimeout }) as Execute;
  else return;
  tool.prepareArguments = prepareArguments(tool, setup.pi, setup.emit);
}
