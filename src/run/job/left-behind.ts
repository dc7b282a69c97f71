/** A command outlives a kill of the runner. The job's next start stops it, or it would work beside its own repetition. */
import { canListProcesses, listProcesses, type Process, readAbout } from "../../tools/processes.ts";
import { running } from "../../tools/running.ts";

/** The start time tells it from a later process with the same id. */
export type Shell = Pick<Process, "pid" | "started">;

/** A command that ends sooner is not worth an entry in the session. */
const POLL_MS = 250;

const liveShells = (isWanted: (shell: Shell) => boolean): Shell[] =>
  (canListProcesses() ? listProcesses() : []).filter(isWanted).map(({ pid, started }) => ({ pid, started }));

/** Calls `onNew` with the shells of all running commands, whenever there is a new one among them. */
export function watchCommands(onNew: (shells: Shell[]) => void): NodeJS.Timeout {
  let known: number[] = [];
  return setInterval(() => {
    const pids = [...running.keys()];
    if (pids.some((pid) => !known.includes(pid))) onNew(liveShells(({ pid }) => running.has(pid)));
    known = pids;
  }, POLL_MS).unref();
}

/** Makes those that still run commands of this start, as if it had left them running. */
export function adoptCommands(shells: Shell[]): void {
  const isSame = ({ pid, started }: Shell): boolean => shells.some((old) => old.pid === pid && old.started === started);
  for (const { pid } of shells.length > 0 ? liveShells(isSame) : []) {
    running.set(pid, { pid, command: readAbout(pid, "cmdline").replaceAll("\0", " ").trim(), log: null });
  }
}
