import { listModels } from "earendil-dist/cli/list-models.js";
import { exportFromFile } from "earendil-dist/core/export-html/index.js";
import { handlePackageCommand } from "earendil-dist/package-manager-cli.js";
import type { PiCommands } from "../pi.ts";
import { readUserSettings } from "../startup/settings.ts";
import { applyProxy } from "./services.ts";
import { forPi } from "./shapes.ts";

export const commands: PiCommands = {
  printModels: (models, search) => listModels(forPi({ getAvailable: async () => models }), search),
  exportSession: exportFromFile,
  managePackages(argv) {
    applyProxy(readUserSettings());
    return handlePackageCommand(argv);
  },
};
