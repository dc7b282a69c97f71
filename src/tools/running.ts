/** The commands that have not exited, and how each is stopped. */
import { setTimeout as sleep } from "node:timers/promises";
import { canListProcesses, foregroundOf, isAlive, kill, killCommand, listeningPorts } from "./processes.ts";

export interface LeftCommand {
  pid: number;
  /** As the model wrote it. */
  command: string;
  /** The file that its output goes to, unless none could be made. */
  log: string | null;
}

const POLL_MS = 10;
/** A process that waits for a dead disk, or belongs to another user, outlives a kill. */
const KILL_WAIT_MS = 5000;

/** By the id of its shell. A command has a value once its call has returned without it. */
export const running = new Map<number, LeftCommand | undefined>();

/** A command whose foreground listens on a port is a service, such as `python server.py`. */
export const portsOf = ({ pid, command }: LeftCommand): number[] => [
  ...new Set(foregroundOf(pid, command).flatMap(listeningPorts)),
];

/** The commands that outlasted `--bash-timeout` and still run, without services. */
export const commandsLeftRunning = (): LeftCommand[] =>
  [...running.values()].flatMap((left) => (left && portsOf(left).length === 0 ? [left] : []));

/** Spares the jobs that it started with `&`, where /proc tells them apart. Returns what it has killed. */
function killForeground({ pid, command }: LeftCommand): number[] {
  const targets = canListProcesses() ? foregroundOf(pid, command) : [-pid];
  return targets.filter((target) => kill(target));
}

/** Stops what `commandsLeftRunning` lists, and resolves with that list when their processes are gone. */
export async function stopCommandsLeftRunning(): Promise<LeftCommand[]> {
  const commands = commandsLeftRunning();
  const killed = commands.flatMap(killForeground);
  for (const { pid } of commands) running.delete(pid);
  const deadline = Date.now() + KILL_WAIT_MS;
  while (killed.some(isAlive) && Date.now() < deadline) await sleep(POLL_MS);
  return commands;
}

/** For the end of the run: kills every command but the services, and does not wait. */
export function stopCommands(): void {
  for (const [pid, left] of running) if (!left) killCommand(pid);
  for (const left of commandsLeftRunning()) killForeground(left);
  running.clear();
}
