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

/** grep, find and ls get the path as their working folder, which is the one path that pi does not respell. */
function inPlace(tool: { execute: unknown }): Execute {
  return (id, params, signal, onUpdate) => {
    const { limit, context } = params as { limit?: number; context?: number };
    // To pi 0.73.1 a limit of 0 means all to find, and an empty folder to ls.
    const counts = {
      limit: limit === undefined ? limit : Math.max(1, Math.floor(limit)),
      context: context && Math.floor(context),
    };
    // pi 1.11.0 would take the working folder from the call's context.
    return (tool.execute as Execute)(
      id,
      { ...(params as object), ...counts, path: "." },
      signal,
      onUpdate,
      undefined as never,
    );
  };
}

function safeGrep(path: string, { pi }: ToolSettings): Execute {
  refuseSpecialFile(path);
  return inPlace(pi.createGrepToolDefinition(path, { skipsUnreadable: true }));
}

const safeFind = (path: string, { pi }: ToolSettings): Execute => inPlace(pi.createFindToolDefinition(path));

/** pi leaves out what it cannot `stat`, such as a link whose target is gone. */
const LISTING = {
  exists: existsSync,
  stat: (path: string) => (existsSync(path) ? statSync(path) : lstatSync(path)),
  readdir: (path: string) => readdirSync(path),
};

const safeLs = (path: string, { pi }: ToolSettings): Execute =>
  inPlace(pi.createLsToolDefinition(path, { operations: LISTING }));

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
