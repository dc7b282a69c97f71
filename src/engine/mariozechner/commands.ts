import type { ModelRegistry } from "@mariozechner/pi-coding-agent";
import { listModels } from "mariozechner-dist/cli/list-models.js";
import { exportFromFile } from "mariozechner-dist/core/export-html/index.js";
import { handlePackageCommand } from "mariozechner-dist/package-manager-cli.js";
import type { PiCommands } from "../pi.ts";

export const commands: PiCommands = {
  printModels: (models, search) =>
    listModels({ getAvailable: () => models, getError: (): string | undefined => undefined } as ModelRegistry, search),
  exportSession: exportFromFile,
  managePackages: handlePackageCommand,
};
