/**
 * What Linux's /proc says about processes: which are a command's foreground, which listen on a port, and which were
 * left behind. Any of them may end while it is being read.
 */
import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { taskEnvironment } from "../config/task-environment.ts";
import { attempt } from "../util/attempt.ts";

export interface Process {
  pid: number;
  name: string;
  parent: number;
  group: number;
  session: number;
  /** In clock ticks since the machine started. */
  started: number;
  ignoresInterrupts: boolean;
}

const SIGINT_AND_SIGQUIT = 0b110;
const ACCESS_MODE = 0b11;

export const canListProcesses = (): boolean => existsSync("/proc/self/stat");

/** Whether there was such a process, or with a negative id such a group. Signal 0 only asks. */
export const kill = (pid: number, signal: NodeJS.Signals | 0 = "SIGKILL"): boolean =>
  attempt(() => process.kill(pid, signal)) ?? false;

/** A zombie is not, though it still takes signals. */
export const isAlive = (pid: number): boolean => kill(pid, 0) && !/\) Z [^)]*$/.test(readAbout(pid, "stat"));

export const readAbout = (pid: number | string, file: string): string =>
  attempt(() => readFileSync(`/proc/${pid}/${file}`, "utf8")) ?? "";

/** Without zombies, which a container's first process may never reap. Empty without /proc. */
export function listProcesses(): Process[] {
  if (!canListProcesses()) return [];
  return readdirSync("/proc").flatMap((entry) => {
    const [, name = "", rest] = (/^\d+$/.test(entry) && /\((.*)\) (.*)/s.exec(readAbout(entry, "stat"))) || [];
    if (!rest || rest.startsWith("Z")) return [];
    const fields = rest.split(" ");
    // Numbered as in proc_pid_stat(5), where the state is the third.
    const field = (number: number): number => Number(fields[number - 3]);
    const ignoresInterrupts = (field(33) & SIGINT_AND_SIGQUIT) === SIGINT_AND_SIGQUIT;
    const family = { parent: field(4), group: field(5), session: field(6) };
    return { pid: Number(entry), name, ...family, started: field(22), ignoresInterrupts };
  });
}

/** Kills a shell's whole session. Its own group is not enough: `timeout` and `set -m` make others. */
export function killCommand(shellPid: number): void {
  kill(-shellPid);
  for (const { session, group } of listProcesses()) if (session === shellPid) kill(-group);
}

/** The `NAME=value` entries that it was started with. */
const environmentOf = (pid: number): string[] => readAbout(pid, "environ").split("\0").filter(Boolean);

/** What a descriptor leads to: a path, or a name such as `socket:[1234]`. */
const targetOf = (pid: number, fd: string): string => attempt(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? "";

/** Our commands get /dev/null opened for reading and writing; a shell reopens it read-only for a background job. */
function stdinOf(pid: number): "ours" | "reopened" | "other" {
  if (targetOf(pid, "0") !== "/dev/null") return "other";
  const flags = /^flags:\s*(\d+)/m.exec(readAbout(pid, "fdinfo/0"))?.[1] ?? "2";
  return (Number.parseInt(flags, 8) & ACCESS_MODE) === 0 ? "reopened" : "ours";
}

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
  const processes = listProcesses();
  const found = processes.filter(({ pid }) => pid === shellPid);
  for (const parent of found) {
    found.push(...processes.filter((child) => child.parent === parent.pid && !isBackground(child, parent, command)));
  }
  return found.map(({ pid }) => pid);
}

interface Socket {
  port: number;
  user: string;
  name: string;
}

const LISTENING = "0A";
const UNCONNECTED = "07";
const USUAL_CLIENT_PORTS = [32768, 60999];

/** From the tables of proc_net(5). They are the process's own, since it may have a network namespace. */
function socketsIn(pid: number, protocol: string, wanted: string): Socket[] {
  return [protocol, `${protocol}6`]
    .flatMap((table) => readAbout(pid, `net/${table}`).split("\n"))
    .flatMap((row) => {
      const [, address = "", , state, , , , user = "", , inode] = row.trim().split(/\s+/);
      return state === wanted
        ? [{ port: Number.parseInt(address.slice(-4), 16), user, name: `socket:[${inode}]` }]
        : [];
    });
}

/** A UDP server differs from a client only in that it has chosen its port. */
function isChosen(port: number): boolean {
  const [low = 0, high = 0] =
    readAbout("sys", "net/ipv4/ip_local_port_range").match(/\d+/g)?.map(Number) ?? USUAL_CLIENT_PORTS;
  return port < low || port > high;
}

/** The ports on which a process listens. */
export function listeningPorts(pid: number): number[] {
  const descriptors = attempt(() => readdirSync(`/proc/${pid}/fd`))?.map((fd) => targetOf(pid, fd)) ?? [];
  const user = /^Uid:\s+\d+\s+(\d+)/m.exec(readAbout(pid, "status"))?.[1];
  // In a container even root cannot see what another user has open, as after `su postgres`. That user's ports count.
  const isHidden = !descriptors.some(Boolean) && user !== String(process.geteuid?.());
  if (!isHidden && !descriptors.some((target) => target.startsWith("socket:"))) return [];
  return [
    ...socketsIn(pid, "tcp", LISTENING),
    ...socketsIn(pid, "udp", UNCONNECTED).filter(({ port }) => isChosen(port)),
  ]
    .filter((socket) => (isHidden ? socket.user === user : descriptors.includes(socket.name)))
    .map(({ port }) => port);
}

/** Variables that a shell, pi or the bash tool sets anew for a command. */
const SET_ANEW = /^(_|PWD|OLDPWD|SHLVL|PATH|EDITOR|VISUAL)=/;

/** What every command has had of our environment. An extension may have changed or removed the rest since the start. */
function inheritedByCommands(): string[] {
  const now = new Set(Object.entries(taskEnvironment()).map(([name, value]) => `${name}=${value}`));
  return environmentOf(process.pid).filter((entry) => now.has(entry) && !SET_ANEW.test(entry));
}

/**
 * A daemon has left its command's session, and been adopted by one of our ancestors. What still ties it to this run
 * is that it is younger, and has our environment.
 */
function hasDaemon(processes: Process[]): boolean {
  const byId = new Map(processes.map((each) => [each.pid, each]));
  const self = byId.get(process.pid);
  if (!self) return false;
  const ancestors = new Set([1]);
  for (let each = byId.get(self.parent); each; each = byId.get(each.parent)) ancestors.add(each.pid);
  const inherited = inheritedByCommands();
  return processes.some(({ pid, parent, session, started }) => {
    if (started <= self.started || session === self.session || !ancestors.has(parent)) return false;
    const environment = new Set(environmentOf(pid));
    return inherited.length > 0 && inherited.every((entry) => environment.has(entry));
  });
}

/** Of every command so far. Each leads a session and a process group, under the id of its shell. */
export const shells = new Set<number>();

export function hasBackgroundProcess(): boolean {
  if (!canListProcesses()) return [...shells].some((pid) => kill(-pid, 0));
  const processes = listProcesses();
  return processes.some(({ session }) => shells.has(session)) || hasDaemon(processes);
}
