import { existsSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { taskEnvironment } from "../config/task-environment.ts";
import { contentText } from "../shapes/content.ts";
import type { Emit } from "../shapes/events.ts";
import type { BashOperations, PiTools, ToolSettings } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import { type CommandEnd, runCommand } from "./command.ts";
import { LongLines } from "./long-lines.ts";

interface ShellSetup {
  pi: PiTools;
  shellPath: string | undefined;
  /** Seconds; 0 waits for ever. */
  leaveAfter: number;
  emit: Emit;
}

type Execute = ReturnType<PiTools["createBashToolDefinition"]>["execute"];

const nearestFolder = (path: string): string => (existsSync(`${path}/.`) ? path : nearestFolder(dirname(path)));

/**
 * Nobody is there to close an editor. EDITOR is the last that programs ask, so that one which the command or git's
 * configuration chooses still comes first.
 */
const withoutEditor = (env = taskEnvironment()): NodeJS.ProcessEnv => ({ ...env, VISUAL: undefined, EDITOR: "true" });

/** Emits the event for a command that did more than exit, and returns what the model should be told. */
function announce(end: CommandEnd, { leaveAfter, emit }: ShellSetup): string | undefined {
  const { state, pid, signal, log = null, ports = [] } = end;
  const output = log ? `Its output goes on in ${log}.` : "Its further output is not kept.";
  if (state === "left-running") {
    const message = `The command is still running after ${leaveAfter} seconds, as process ${pid}. ${output}`;
    if (ports.length > 0) {
      const service = `${message} It listens on port ${ports.join(", ")}, so it is a service and outlives the run.`;
      emit({ type: "intervention", kind: "service", pid, log, message: service });
      return `${service} To stop it: kill -- -${pid}`;
    }
    emit({ type: "intervention", kind: "command_left_running", pid, log, message });
    const status = log ? " When it exits, that file ends with its exit status." : "";
    return `${message}${status} It is stopped when the run ends; to stop it now: kill -- -${pid}`;
  }
  const message = `A background process was left running. ${output}`;
  if (log) emit({ type: "intervention", kind: "service", pid, log, message });
  return state === "exited" && signal ? `Command was killed by signal ${signal}` : undefined;
}

async function runInShell(
  setup: ShellSetup,
  text: string,
  ...[command, cwd, { onData, signal, timeout, env }]: Parameters<BashOperations["exec"]>
): Promise<CommandEnd & { note: string | undefined }> {
  const { shell, args } = setup.pi.getShellConfig(setup.shellPath);
  const limits = { killAfter: timeout && timeout > 0 ? timeout : undefined, leaveAfter: setup.leaveAfter };
  const setting = { shell, args: [...args, command], cwd, env: withoutEditor(env) };
  const end = await runCommand({ ...setting, ...limits, text, onData, signal });
  return { ...end, note: announce(end, setup) };
}

function asPiExpects({ state, exitCode }: CommandEnd, timeout: number | undefined): { exitCode: number } {
  // pi's tool knows these two by their messages.
  if (state === "aborted") throw new Error("aborted");
  if (state === "timed-out") throw new Error(`timeout:${timeout}`);
  // A command that was left running or killed has no code, which one pi would report as a fault of its own.
  return { exitCode: exitCode ?? 0 };
}

/** In place of pi's `createLocalBashOperations`. Notes can only go into the command's output. */
export const safeOperations = (setup: ShellSetup): BashOperations => ({
  async exec(command, cwd, options) {
    const end = await runInShell(setup, command, command, cwd, options);
    if (end.note) options.onData(Buffer.from(`\n${end.note}`));
    const exitCode = end.signal ? 128 + constants.signals[end.signal] : end.exitCode;
    return asPiExpects({ ...end, exitCode }, options.timeout);
  },
});

/** pi's bash tool, which still formats and truncates, over our own way of running a command. */
export function safeBash(setup: ShellSetup & ToolSettings): Execute {
  return async (...call) => {
    const cwd = nearestFolder(setup.cwd);
    const notes = cwd === setup.cwd ? [] : [`The working folder ${setup.cwd} is gone, so this ran in ${cwd}.`];
    const lines = new LongLines();
    const withNotes = (text: string): string => [lines.shortenIn(text), ...notes].join("\n\n");
    let killed = false;

    const exec: BashOperations["exec"] = async (command, folder, options) => {
      const onData = (data: Buffer): void => {
        lines.add(data);
        options.onData(data);
      };
      // An extension's spawnHook may have chosen another.
      const end = await runInShell(setup, call[1].command, command, nearestFolder(folder), { ...options, onData });
      if (end.note) notes.push(end.note);
      killed = end.signal !== null;
      return asPiExpects(end, options.timeout);
    };

    const tool = setup.pi.createBashToolDefinition(cwd, { commandPrefix: setup.commandPrefix, operations: { exec } });
    const result = await tool.execute(...call).catch((error: unknown) => {
      throw new Error(withNotes(messageOf(error)));
    });
    const text = withNotes(contentText(result.content, ""));
    if (killed) throw new Error(text);
    return { ...result, content: [{ type: "text", text }] };
  };
}
