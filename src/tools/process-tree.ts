/** Tells a command's foreground from what it started with `&`. Both share a process group, so this reads /proc. */
import { canListProcesses, listProcesses, type Process, stdinOf } from "./processes.ts";

const SHELL = /^(ba|da|a|z|k)?sh$|\.sh$/;
const LONE_AMPERSAND = /(?<![&>|<])&(?![&>])/;
const STDIN_FROM_NULL = /<\s*\/dev\/null/;

/**
 * A shell leaves two marks on a background job: it ignores interrupts, and its stdin is reopened. Some programs, Node
 * among them, undo the first, and `xargs` or `< /dev/null` give the second too, so one alone needs more evidence.
 */
function isBackground(child: Process, parent: Process, command: string): boolean {
  const [reopened, parentStdin] = [stdinOf(child.pid) === "reopened", stdinOf(parent.pid)];
  const startsJobs = LONE_AMPERSAND.test(command);
  if (SHELL.test(parent.name)) {
    // The `&` may be in a script that the command runs.
    const explained = parentStdin === "reopened" || (!startsJobs && STDIN_FROM_NULL.test(command));
    return child.ignoresInterrupts || (reopened && !explained);
  }
  // The parent may be a shell all the same: a script goes by its own name, and a shell becomes its last command.
  if (child.ignoresInterrupts) return reopened || startsJobs;
  return reopened && startsJobs && parentStdin === "ours";
}

/** The shell and all below it, except background jobs. Empty without /proc. */
export function foregroundOf(shellPid: number, command: string): number[] {
  const processes = canListProcesses() ? listProcesses() : [];
  const found = processes.filter(({ pid }) => pid === shellPid);
  for (const parent of found) {
    found.push(...processes.filter((child) => child.parent === parent.pid && !isBackground(child, parent, command)));
  }
  return found.map(({ pid }) => pid);
}
