import type { Emit } from "../shapes/events.ts";
import type { ToolDefinition, ToolSettings } from "../shapes/types.ts";
import { safeBash } from "./bash.ts";
import { prepareEdits } from "./edit-arguments.ts";
import { refuseSpecialFile, safeEdit, safeRead, safeWrite } from "./files.ts";

type Execute = ToolDefinition["execute"];

export interface ToolSetup extends ToolSettings {
  bashTimeout: number;
  emit: Emit;
}

/** Swaps only what runs. Names, schemas and descriptions stay pi's. */
export function makeBuiltinSafe(tool: ToolDefinition, setup: ToolSetup): void {
  const { pi, cwd } = setup;
  const stock = tool.execute;
  const replacements: Record<string, () => unknown> = {
    bash: () => safeBash({ ...setup, leaveAfter: setup.bashTimeout }),
    read: () => safeRead(pi, cwd, setup.resizeImages),
    write: () => safeWrite(pi, cwd),
    edit: () => safeEdit(pi, cwd),
    grep:
      (): Execute =>
      async (id, params, ...rest) => {
        refuseSpecialFile(pi.resolveToCwd((params as { path?: string }).path || ".", cwd));
        return stock(id, params, ...rest);
      },
  };
  tool.execute = (replacements[tool.name]?.() as Execute | undefined) ?? stock;
  if (tool.name === "edit" && tool.prepareArguments) {
    tool.prepareArguments = prepareEdits(tool.prepareArguments, pi, setup.emit);
  }
}
