/** pi's grep, find and ls. Each gets the path as its working folder, which is the one path that pi does not respell. */
import { existsSync, lstatSync, readdirSync, statSync } from "node:fs";
import type { ToolDefinition, ToolSettings } from "../shapes/types.ts";
import { refuseSpecialFile } from "./files.ts";

type Execute = ToolDefinition["execute"];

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

export function safeGrep(path: string, { pi }: ToolSettings): Execute {
  refuseSpecialFile(path);
  return inPlace(pi.createGrepToolDefinition(path));
}

export const safeFind = (path: string, { pi }: ToolSettings): Execute => inPlace(pi.createFindToolDefinition(path));

/** pi leaves out what it cannot `stat`, such as a link whose target is gone. */
const LISTING = {
  exists: existsSync,
  stat: (path: string) => (existsSync(path) ? statSync(path) : lstatSync(path)),
  readdir: (path: string) => readdirSync(path),
};

export const safeLs = (path: string, { pi }: ToolSettings): Execute =>
  inPlace(pi.createLsToolDefinition(path, { operations: LISTING }));
