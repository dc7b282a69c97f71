import { listModels } from "mariozechner-dist/cli/list-models.js";
import { handlePackageCommand } from "mariozechner-dist/package-manager-cli.js";
import type { PiCommands } from "../pi.ts";

export const commands: PiCommands = {
  // Unchecked: pi asks for its whole registry, and calls only these.
  printModels: (models, search) => listModels({ getAvailable: () => models, getError() {} } as never, search),
  // This pi's page lets a quote in a session's text end an attribute, and stays blank for a long session.
  exportSession: async (...paths) => (await import("earendil-dist/core/export-html/index.js")).exportFromFile(...paths),
  managePackages: handlePackageCommand,
};
