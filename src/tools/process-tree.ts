/** Tells a command's foreground from what it started with `&`. Both share a process group, so this reads /proc. */
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";

interface Process {
  pid: number;
  parent: number;
  name: string;
  ignoresInterrupts: boolean;
}

const SHELL = /^(ba|da|a|z|k)?sh$|\.sh$/;
const LONE_AMPERSAND = /(?<![&>|<])&(?![&>])/;
const SIGINT_AND_SIGQUIT = 0b110;
const ACCESS_MODE = 0b11;

export function kill(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has ended by itself.
  }
}

function listProcesses(): Process[] {
  return readdirSync("/proc").flatMap((entry) => {
    try {
      const status = /^\d+$/.test(entry) ? readFileSync(`/proc/${entry}/status`, "utf8") : "";
      const field = (name: string): string => new RegExp(`^${name}:\\s*(.*)$`, "m").exec(status)?.[1] ?? "";
      const ignored = Number.parseInt(field("SigIgn").slice(-2), 16);
      const ignoresInterrupts = (ignored & SIGINT_AND_SIGQUIT) === SIGINT_AND_SIGQUIT;
      return status
        ? { pid: Number(entry), parent: Number(field("PPid")), name: field("Name"), ignoresInterrupts }
        : [];
    } catch {
      return [];
    }
  });
}

/** Our commands get /dev/null opened for reading and writing; a shell reopens it read-only for a background job. */
function hasBackgroundStdin(pid: number): boolean {
  try {
    const flags = /^flags:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/fdinfo/0`, "utf8"))?.[1] ?? "";
    return readlinkSync(`/proc/${pid}/fd/0`) === "/dev/null" && (Number.parseInt(flags, 8) & ACCESS_MODE) === 0;
  } catch {
    return false;
  }
}

/** Kills the shell and all below it, except background jobs. Without /proc it kills the whole group. */
export function killForeground(shellPid: number, command: string): void {
  if (!existsSync("/proc/self/status")) {
    kill(-shellPid);
    return;
  }
  const processes = listProcesses();
  // A shell makes its background jobs ignore interrupts, but some programs, Node among them, undo that.
  const isBackground = (child: Process): boolean =>
    child.ignoresInterrupts || (LONE_AMPERSAND.test(command) && hasBackgroundStdin(child.pid));
  const doomed = processes.filter(({ pid }) => pid === shellPid);
  for (const parent of doomed) {
    const children = processes.filter((child) => child.parent === parent.pid);
    doomed.push(...children.filter((child) => !(SHELL.test(parent.name) && isBackground(child))));
  }
  for (const { pid } of doomed) kill(pid);
}
