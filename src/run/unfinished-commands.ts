/** A model that finishes while a command of its own still runs has most likely not seen that command's result. */
import type { Note } from "../config/command-line.ts";
import type { Emit } from "../shapes/events.ts";
import { commandsLeftRunning, type LeftCommand, stopCommandsLeftRunning } from "../tools/running.ts";
import { oneLine } from "../util/text.ts";

const LONGEST_COMMAND = 200;

const describe = ({ pid, command, log }: LeftCommand): string =>
  `process ${pid}, \`${oneLine(command, LONGEST_COMMAND)}\`${log ? `, whose output goes to ${log}` : ""}`;

/** Emits the event, and returns what the model should be told. Undefined where no command is left. */
export function announceUnfinishedCommands(emit: Emit): Note | undefined {
  const commands = commandsLeftRunning();
  if (commands.length === 0) return undefined;
  const pids = commands.map(({ pid }) => pid);
  const message = `the model finished while process ${pids.join(", ")} still runs; telling it so`;
  emit({ type: "intervention", kind: "unfinished_commands", pids, message });
  const content = [
    "These commands of yours are still running, and are stopped half done when you finish:",
    ...commands.map((command) => `- ${describe(command)}`),
    "Wait for any that the task needs, and look at its result. Then give your final answer again.",
  ].join("\n");
  return { customType: "unfinished_commands", content };
}

export async function stopUnfinishedCommands(emit: Emit, why: string): Promise<void> {
  for (const command of await stopCommandsLeftRunning()) {
    const message = `${why}, so this was stopped: ${describe(command)}`;
    emit({ type: "intervention", kind: "command_stopped", pid: command.pid, log: command.log, message });
  }
}
