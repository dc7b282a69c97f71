import type { SettingsManager, ToolDefinition } from "@mariozechner/pi-coding-agent";
import type { Emit } from "../output/events.ts";
import { resolveToCwd } from "../pi/paths.ts";
import { safeBash } from "./bash.ts";
import { refuseSpecialFile, safeEdit, safeRead, safeWrite } from "./files.ts";

type Execute = ToolDefinition["execute"];

export interface ToolSetup {
  cwd: string;
  settings: SettingsManager;
  bashTimeout: number;
  emit: Emit;
}

/** Swaps only what runs. Names, schemas and descriptions stay pi's. */
export function makeBuiltinSafe(tool: ToolDefinition, { cwd, settings, bashTimeout, emit }: ToolSetup): void {
  const stock = tool.execute;
  const replacements: Record<string, () => unknown> = {
    bash: () =>
      safeBash({
        cwd,
        emit,
        leaveAfter: bashTimeout,
        shellPath: settings.getShellPath(),
        commandPrefix: settings.getShellCommandPrefix(),
      }),
    read: () => safeRead(cwd, settings.getImageAutoResize()),
    write: () => safeWrite(cwd),
    edit: () => safeEdit(cwd),
    grep:
      (): Execute =>
      async (id, params, ...rest) => {
        refuseSpecialFile(resolveToCwd((params as { path?: string }).path || ".", cwd));
        return stock(id, params, ...rest);
      },
  };
  tool.execute = (replacements[tool.name]?.() as Execute | undefined) ?? stock;
}
