/** What Linux's /proc says about processes. Any of them may end while it is being read. */
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

export interface Process {
  pid: number;
  name: string;
  parent: number;
  session: number;
  /** In clock ticks since the machine started. */
  started: number;
  ignoresInterrupts: boolean;
}

const SIGINT_AND_SIGQUIT = 0b110;
const ACCESS_MODE = 0b11;

export const canListProcesses = (): boolean => existsSync("/proc/self/stat");

/** Whether there was such a process, or with a negative id such a group. Signal 0 only asks. */
export function kill(pid: number, signal: NodeJS.Signals | 0 = "SIGKILL"): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** A zombie is not, though it still takes signals. */
export const isAlive = (pid: number): boolean => kill(pid, 0) && !/\) Z [^)]*$/.test(readAbout(pid, "stat"));

export function readAbout(pid: number | string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** Without zombies, which a container's first process may never reap. */
export function listProcesses(): Process[] {
  return readdirSync("/proc").flatMap((entry) => {
    const [, name = "", rest] = (/^\d+$/.test(entry) && /\((.*)\) (.*)/s.exec(readAbout(entry, "stat"))) || [];
    if (!rest || rest.startsWith("Z")) return [];
    const fields = rest.split(" ");
    // Numbered as in proc_pid_stat(5), where the state is the third.
    const field = (number: number): number => Number(fields[number - 3]);
    const ignoresInterrupts = (field(33) & SIGINT_AND_SIGQUIT) === SIGINT_AND_SIGQUIT;
    return { pid: Number(entry), name, parent: field(4), session: field(6), started: field(22), ignoresInterrupts };
  });
}

/** The `NAME=value` entries that it was started with. */
export const environmentOf = (pid: number): string[] => readAbout(pid, "environ").split("\0").filter(Boolean);

/** What its open descriptors lead to: a path, or a name such as `socket:[1234]`. */
export function descriptorsOf(pid: number): string[] {
  try {
    return readdirSync(`/proc/${pid}/fd`).map((fd) => targetOf(pid, fd));
  } catch {
    return [];
  }
}

function targetOf(pid: number, fd: string): string {
  try {
    return readlinkSync(`/proc/${pid}/fd/${fd}`);
  } catch {
    return "";
  }
}

/** Our commands get /dev/null opened for reading and writing; a shell reopens it read-only for a background job. */
export function stdinOf(pid: number): "ours" | "reopened" | "other" {
  if (targetOf(pid, "0") !== "/dev/null") return "other";
  const flags = /^flags:\s*(\d+)/m.exec(readAbout(pid, "fdinfo/0"))?.[1] ?? "2";
  return (Number.parseInt(flags, 8) & ACCESS_MODE) === 0 ? "reopened" : "ours";
}
