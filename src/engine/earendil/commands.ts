import { listModels } from "earendil-dist/cli/list-models.js";
import { exportFromFile } from "earendil-dist/core/export-html/index.js";
import { handlePackageCommand } from "earendil-dist/package-manager-cli.js";
import type { PiCommands } from "../pi.ts";
import { readUserSettings } from "../startup/settings.ts";
import { applyProxy } from "./services.ts";

export const commands: PiCommands = {
  // Unchecked: pi asks for its whole registry, and calls only this.
  printModels: (models, search) => listModels({ getAvailable: async () => models } as never, search),
  exportSession: exportFromFile,
  managePackages(argv) {
    applyProxy(readUserSettings());
    return handlePackageCommand(argv);
  },
};
