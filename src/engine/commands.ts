/** The commands that run no model. */
import { resolve } from "node:path";
import type { CommandLine } from "../config/command-line.ts";
import { NEWER_PI, OLDER_PI } from "../config/engines.ts";
import { captureStreams, writeOut } from "../output/streams.ts";
import type { Api, ExtensionFlag, Model } from "../shapes/types.ts";
import { UsageError } from "../util/errors.ts";
import { chooseEngine } from "./choice/choice.ts";
import { showServedModels } from "./models/own-server.ts";
import { loadPi } from "./runtime.ts";
import { createServices, START_FOLDER } from "./startup/services.ts";

export async function extensionFlags(commandLine: CommandLine, engine: string): Promise<ExtensionFlag[]> {
  // Help must not depend on a sound configuration.
  const services = await createServices(await loadPi(engine), commandLine, START_FOLDER).catch(() => undefined);
  const extensions = services?.resourceLoader.getExtensions().extensions ?? [];
  return extensions.flatMap((extension) => [...extension.flags.values()]);
}

/** Lists the models of each engine that a run could take. A model that both have is shown as the older has it. */
export async function showModels(commandLine: CommandLine): Promise<void> {
  const { options, flags } = commandLine;
  if (options.baseUrl) return showServedModels(commandLine);
  const chosen = await chooseEngine(commandLine);
  const models = new Map<string, Model<Api>>();
  for (const engine of options.engine ? [chosen] : [NEWER_PI, OLDER_PI]) {
    // The configuration need only suit the engine that would run.
    const services = await createServices(await loadPi(engine), commandLine, START_FOLDER).catch((error) => {
      if (engine === chosen) throw error;
    });
    for (const model of (await services?.models.available()) ?? []) models.set(`${model.provider}/${model.id}`, model);
  }
  const commands = await (await loadPi(chosen)).commands();
  captureStreams("stdout");
  await commands.printModels([...models.values()], flags["list-models"] || undefined);
}

export async function exportSession(commandLine: CommandLine, session: string): Promise<void> {
  const engine = await chooseEngine({ ...commandLine, flags: { fork: resolve(session) } });
  const commands = await (await loadPi(engine)).commands();
  writeOut(`Exported to: ${await commands.exportSession(session, commandLine.messages[0])}\n`);
}

export async function managePackages(argv: string[], commandLine: CommandLine): Promise<number> {
  const updatesPi = argv[0] === "update" && argv.some((word) => ["self", "pi", "--self", "--all"].includes(word));
  if (updatesPi) throw new UsageError("pi-headless does not update itself; replace the file");
  // The older pi would install it globally, for every program on the machine.
  const installsFromNpm = argv[0] === "install" && argv.some((word) => word.startsWith("npm:"));
  const engine = installsFromNpm && !commandLine.options.engine ? NEWER_PI : await chooseEngine(commandLine);
  const commands = await (await loadPi(engine)).commands();
  captureStreams("stdout");
  // A bare `update` would update pi too.
  const bareUpdate = argv[0] === "update" && argv.slice(1).every((word) => word === "--force");
  await commands.managePackages(bareUpdate ? ["update", "--extensions"] : argv);
  return Number(process.exitCode ?? 0);
}
