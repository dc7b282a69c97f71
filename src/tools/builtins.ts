import { lookalike, namedPath } from "../config/named-path.ts";
import type { Emit } from "../shapes/events.ts";
import type { ToolDefinition, ToolSettings } from "../shapes/types.ts";
import { prepareArguments } from "./arguments.ts";
import { safeBash } from "./bash.ts";
import { safeEdit, safeRead, safeWrite } from "./files.ts";
import { safeFind, safeGrep, safeLs } from "./search.ts";

type Execute = ToolDefinition["execute"];
type OnPath = (path: string, settings: ToolSettings) => unknown;

export interface ToolSetup extends ToolSettings {
  bashTimeout: number;
  emit: Emit;
}

const nameIn = (params: unknown): string => (params as { path?: string }).path || ".";

const run = (tool: OnPath, path: string, setup: ToolSetup): Execute => tool(path, setup) as Execute;

function writing(setup: ToolSetup): Execute {
  return async (...call) => run(safeWrite, namedPath(nameIn(call[1]), setup.cwd), setup)(...call);
}

/** A file with a like name is never changed in the place of a missing one. */
function editing(setup: ToolSetup): Execute {
  return async (...call) => {
    const name = nameIn(call[1]);
    const other = lookalike(name, setup.cwd, setup.pi.resolveReadPath);
    if (other) throw new Error(`Could not edit file: nothing is named ${name}. Did you mean ${other}?`);
    return run(safeEdit, namedPath(name, setup.cwd), setup)(...call);
  };
}

/** As in pi, a file with a like name is read in the place of a missing one. The model is told. */
function reading(tool: OnPath, setup: ToolSetup): Execute {
  return async (...call) => {
    const name = nameIn(call[1]);
    const other = lookalike(name, setup.cwd, setup.pi.resolveReadPath);
    const result = await run(tool, other ?? namedPath(name, setup.cwd), setup)(...call);
    if (!other) return result;
    setup.emit({ type: "intervention", kind: "repair", message: `read ${other}, since nothing is named ${name}` });
    const text = `\n[Nothing is named ${name}. This is from ${other}.]`;
    return { ...result, content: [...result.content, { type: "text", text }] };
  };
}

const SAFE_TOOLS = new Map<string, (setup: ToolSetup) => unknown>([
  ["bash", (setup) => safeBash({ ...setup, leaveAfter: setup.bashTimeout })],
  ["write", writing],
  ["edit", editing],
  ["read", (setup) => reading(safeRead, setup)],
  ["grep", (setup) => reading(safeGrep, setup)],
  ["find", (setup) => reading(safeFind, setup)],
  ["ls", (setup) => reading(safeLs, setup)],
]);

/** Swaps only what runs. Names, schemas and descriptions stay pi's. */
export function makeBuiltinSafe(tool: ToolDefinition, setup: ToolSetup): void {
  const execute = SAFE_TOOLS.get(tool.name)?.(setup);
  if (!execute) return;
  tool.execute = execute as Execute;
  tool.prepareArguments = prepareArguments(tool, setup.pi, setup.emit);
}
