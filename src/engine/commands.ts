/** The commands that run no model. */

import type { ExtensionFlag } from "@mariozechner/pi-coding-agent";
import { listModels } from "pi-dist/cli/list-models.js";
import { exportFromFile } from "pi-dist/core/export-html/index.js";
import { handlePackageCommand } from "pi-dist/package-manager-cli.js";
import type { CommandLine } from "../config/command-line.ts";
import { captureStreams, writeOut } from "../output/streams.ts";
import { UsageError } from "../util/errors.ts";
import { showServedModels } from "./own-server.ts";
import { createServices } from "./runtime.ts";
import { applyProxy } from "./settings.ts";
import { readUserSettings } from "./storage.ts";

export async function extensionFlags(commandLine: CommandLine): Promise<ExtensionFlag[]> {
  // Help must not depend on a sound configuration.
  const services = await createServices(commandLine, process.cwd()).catch(() => undefined);
  const extensions = services?.resourceLoader.getExtensions().extensions ?? [];
  return extensions.flatMap((extension) => [...extension.flags.values()]);
}

export async function showModels(commandLine: CommandLine): Promise<void> {
  if (commandLine.options.baseUrl) return showServedModels(commandLine);
  const { modelRegistry } = await createServices(commandLine, process.cwd());
  captureStreams("stdout");
  await listModels(modelRegistry, commandLine.flags["list-models"] || undefined);
}

export async function exportSession(session: string, destination: string | undefined): Promise<void> {
  writeOut(`Exported to: ${await exportFromFile(session, destination)}\n`);
}

export async function managePackages(argv: string[]): Promise<number> {
  const updatesPi = argv[0] === "update" && argv.some((word) => ["self", "pi", "--self"].includes(word));
  if (updatesPi) throw new UsageError("pi-headless does not update itself; replace the file");
  applyProxy(readUserSettings());
  captureStreams("stdout");
  // A bare `update` would update pi too.
  const bareUpdate = argv[0] === "update" && argv.slice(1).every((word) => word === "--force");
  await handlePackageCommand(bareUpdate ? ["update", "--extensions"] : argv);
  return Number(process.exitCode ?? 0);
}
