import { isatty } from "node:tty";
import manifest from "../../package.json" with { type: "json" };
import { type CommandLine, commaList, isToolModifier } from "../config/command-line.ts";
import { OLDER_PI } from "../config/engines.ts";
import { OWN_FLAGS } from "../config/options.ts";
import { PARENT_VARIABLE } from "../config/task-environment.ts";
import { chooseEngine } from "../engine/choice/choice.ts";
import { actAsPi, useAgentDir } from "../engine/runtime.ts";
import { keepSecret, keepSecretVariables } from "../keys/secrets.ts";
import { captureStreams, drained, say, warn, writeOut } from "../output/streams.ts";
import { run } from "../run/run.ts";
import { scopedFetch } from "../transport/scope.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { helpText } from "./help.ts";
import { parseCommandLine } from "./parse.ts";
import { readPrompts } from "./prompts.ts";

const PACKAGE_COMMANDS = ["install", "remove", "uninstall", "update", "list"];

/** The options that mean nothing without another. */
const PARTS_OF = {
  report: ["html", "allTrials", "turns", "showRequest", "samples"],
  samples: ["minReward", "summaries"],
  replay: ["replayTurns", "replayInPlace"],
};

const commands = (): Promise<typeof import("../engine/commands.ts")> => import("../engine/commands.ts");

/** --help and --version must not depend on a sound configuration. */
const engineOrDefault = (commandLine: CommandLine): Promise<string> =>
  chooseEngine(commandLine, () => {}).catch(() => commandLine.options.engine || OLDER_PI);

const needsTerminal = (what: string, instead: string): UsageError =>
  new UsageError(`${what} is not supported: pi-headless only runs unattended. ${instead}`);

function checkToolList(entries: string[]): void {
  if (!entries.some(isToolModifier)) return;
  const plain = entries.find((entry) => !isToolModifier(entry));
  if (plain) throw new UsageError(`--tools takes either names or +name and -name, not both: ${plain}`);
  const pattern = entries.find((entry) => entry.includes("*"));
  if (pattern) throw new UsageError(`--tools takes no pattern after + or -: ${pattern}; --exclude-tools does`);
}

function refuseUnsupported({ flags }: CommandLine): void {
  if (flags.mode === "rpc") throw needsTerminal("RPC mode", "Use --mode json, or pi itself.");
  if (flags.resume) throw needsTerminal("The interactive --resume picker", "Use --continue or --session.");
  if (!flags.print && flags.mode !== "json" && isatty(0)) throw needsTerminal("Interactive mode", "Add --print.");
  const conflict = (["session", "continue", "no-session"] as const).find((name) => flags.fork && flags[name]);
  if (conflict) throw new UsageError(`--fork cannot be combined with --${conflict}`);
  checkToolList(commaList(flags.tools) ?? []);
}

function refuseStrayOptions({ options }: CommandLine): void {
  for (const { name, flag, default: initial } of OWN_FLAGS) {
    const partner = (["report", "samples", "replay"] as const).find((other) => PARTS_OF[other].includes(name));
    if (partner && !options[partner] && options[name] !== initial)
      throw new UsageError(`--${flag} goes with --${partner}`);
  }
}

function applyAgentDir(folder: string | undefined): void {
  if (folder === "") throw new UsageError("--agent-dir needs a value");
  if (folder) useAgentDir(folder);
}

/** --agent-dir is the one flag that may stand before a command. */
function splitAgentDir(argv: string[]): { words: string[]; agentDir?: string } {
  const at = argv.findIndex((word) => /^--agent-dir(=|$)/.test(word));
  if (at < 0) return { words: argv };
  const attached = /=(.*)/s.exec(argv[at] ?? "")?.[1];
  return { words: argv.toSpliced(at, attached === undefined ? 2 : 1), agentDir: attached ?? argv[at + 1] ?? "" };
}

function refuseCommand([command, ...rest]: string[]): void {
  if (command === "config") throw needsTerminal("The interactive config command", "Edit settings.json.");
  // To pi 0.73.1 these words are prompts, and beside a flag that asks for a run they stay so.
  if (rest.some((word) => /^(-p|--print|--mode(=.*)?)$/.test(word))) return;
  if (command === "auth") throw needsTerminal("The auth command", "Set the key's variable, or edit auth.json.");
  if (command === "mcp") throw needsTerminal("The mcp command", "Edit mcp.json.");
}

async function dispatch(argv: string[]): Promise<number> {
  const { words, agentDir } = splitAgentDir(argv);
  refuseCommand(words);
  if (PACKAGE_COMMANDS.includes(words[0] ?? "")) {
    applyAgentDir(agentDir);
    return (await commands()).managePackages(words, parseCommandLine([], process.env)).finally(drained);
  }

  const commandLine = process.env[PARENT_VARIABLE]
    ? (await import("./child.ts")).childCommandLine(argv)
    : parseCommandLine(argv, process.env);
  const { flags, options } = commandLine;
  applyAgentDir(flags["agent-dir"]);
  keepSecret(flags["api-key"], "--api-key");
  for (const warning of commandLine.warnings) warn(warning);
  if (!flags.version && !flags.help) refuseStrayOptions(commandLine);
  if (flags.offline) process.env.PI_OFFLINE = "1";

  // Harbor reads pi's version here and gates features on it, so the engine's comes first.
  if (flags.version) writeOut(`${await engineOrDefault(commandLine)}+headless.${manifest.version}\n`);
  else if (flags.help)
    writeOut(helpText(await (await commands()).extensionFlags(commandLine, await engineOrDefault(commandLine))));
  else if (options.report) await (await import("../report/report.ts")).runReport(commandLine);
  else if (flags.export) await (await commands()).exportSession(commandLine, flags.export);
  else if (flags["list-models"] !== undefined) await (await commands()).showModels(commandLine);
  else {
    refuseUnsupported(commandLine);
    return run(commandLine, (attachments) => readPrompts(commandLine, attachments));
  }
  await drained();
  return 0;
}

export async function main(argv: string[]): Promise<number> {
  actAsPi();
  captureStreams();
  keepSecretVariables(process.env);
  globalThis.fetch = scopedFetch;
  try {
    return await dispatch(argv);
  } catch (error) {
    say(messageOf(error));
    await drained();
    return 1;
  }
}
