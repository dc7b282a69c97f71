/** Runs one command, and follows it until it ends or is left running. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import type { Readable } from "node:stream";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { Tail } from "../output/command-log.ts";
import { toTimerMs, within } from "../util/async.ts";
import { attempt } from "../util/attempt.ts";
import { type OutputPipe, takePipe } from "./output-pipe.ts";
import { killCommand, shells } from "./processes.ts";
import { relayToLog } from "./relay.ts";
import { portsOf, running } from "./running.ts";

export interface Command {
  shell: string;
  args: string[];
  /** What the model wrote, where the last argument holds more. */
  text?: string;
  cwd: string;
  env: NodeJS.ProcessEnv | undefined;
  onData(data: Buffer): void;
  signal: AbortSignal | undefined;
  /** Seconds after which it is killed. */
  killAfter: number | undefined;
  /** Seconds after which the call returns while it goes on. */
  leaveAfter: number | undefined;
}

export interface CommandEnd {
  state: "exited" | "aborted" | "timed-out" | "left-running";
  pid: number;
  exitCode: number | null;
  signal: NodeJS.Signals | null;
  /** Set where something still writes: the file that its output now goes to. */
  log?: string | null;
  /** Where a command that was left running listens. */
  ports?: number[];
}

/** Pipes that are still open and silent this long after the shell's exit are held by something in the background. */
const PIPE_GRACE_MS = 100;
/** What goes on writing for longer is a service. */
const LATE_OUTPUT_MS = 1500;

/** When memory runs out, Linux kills the largest process. Among many small jobs that would be the runner. */
const KILL_RANK = "/proc/self/oom_score_adj";
const HIGHEST_RANK = "1000";

let stdin: number | undefined;

/** Both streams go to one real pipe where there is one, which also keeps their order. */
function start({ shell, args, cwd, env }: Command, pipe: OutputPipe | undefined): ChildProcess {
  const output = pipe?.writeFd ?? "pipe";
  // The command inherits its rank. Set afterwards, it would miss the first children.
  const ownRank = attempt(() => readFileSync(KILL_RANK));
  try {
    stdin ??= openSync(devNull, "r+");
    if (ownRank) attempt(() => writeFileSync(KILL_RANK, HIGHEST_RANK));
    return spawn(shell, args, { cwd, env, detached: true, stdio: [stdin, output, output] });
  } finally {
    if (ownRank) attempt(() => writeFileSync(KILL_RANK, ownRank));
    if (pipe) closeSync(pipe.writeFd);
  }
}

/** The line that ends the log of a command left running. None if it is we who stop it, as the run ends. */
function statusLine(child: ChildProcess, pid: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    child.prependListener("exit", (code, signal) => {
      const line = signal ? `[Command was killed by signal ${signal}]` : `[Command exited with code ${code}]`;
      resolve(running.has(pid) ? line : undefined);
    });
  });
}

/** Waits for what the shell's children still write after it, as `tee` does in `exec > >(tee log)`. */
async function lastOutput(closed: Promise<unknown[]>, writes: () => number): Promise<void> {
  for (let waited = 0, seen = -1; seen !== writes() && waited < LATE_OUTPUT_MS; waited += PIPE_GRACE_MS) {
    seen = writes();
    if (await within(PIPE_GRACE_MS, closed)) return;
    // On a busy machine the timer can fire before the last output is read.
    await nextTurnOfLoop();
  }
}

export async function runCommand(command: Command): Promise<CommandEnd> {
  const pipe = takePipe();
  try {
    const child = start(command, pipe);
    return await follow(child, pipe ? [pipe.reader] : ([child.stdout, child.stderr] as Readable[]), command);
  } catch (error) {
    pipe?.reader.destroy();
    throw error;
  } finally {
    pipe?.release();
  }
}

async function follow(child: ChildProcess, pipes: Readable[], command: Command): Promise<CommandEnd> {
  const { args, signal, killAfter, leaveAfter } = command;
  const { pid } = child;
  if (pid === undefined) throw (await once(child, "error"))[0];
  shells.add(pid);
  running.set(pid, undefined);
  child.on("exit", () => running.delete(pid));
  const closed = Promise.all([child, ...pipes].map((part) => new Promise((resolve) => part.on("close", resolve))));

  const recent = new Tail();
  let writes = 0;
  const onData = (data: Buffer): void => {
    writes++;
    recent.add(data);
    command.onData(data);
  };
  for (const pipe of pipes) pipe.on("data", onData);

  let onAbort = (): void => {};
  let timer: NodeJS.Timeout | undefined;
  const state = await new Promise<CommandEnd["state"]>((resolve) => {
    onAbort = () => resolve("aborted");
    if (signal?.aborted) onAbort();
    signal?.addEventListener("abort", onAbort);
    child.on("exit", () => resolve("exited"));
    if (killAfter) timer = setTimeout(resolve, toTimerMs(killAfter), "timed-out");
    else if (leaveAfter) timer = setTimeout(resolve, toTimerMs(leaveAfter), "left-running");
  });
  clearTimeout(timer);
  signal?.removeEventListener("abort", onAbort);

  if (state === "left-running") child.unref();
  else {
    if (state !== "exited") killCommand(pid);
    await lastOutput(closed, () => writes);
  }
  for (const pipe of pipes) pipe.off("data", onData);
  const open = pipes.filter((pipe) => !pipe.readableEnded && !pipe.destroyed);
  const lastLine = state === "left-running" ? statusLine(child, pid) : undefined;
  const log = open.length > 0 || lastLine ? relayToLog(open, recent.toBuffer(), lastLine) : undefined;
  const end = { state, pid, exitCode: child.exitCode, signal: child.signalCode, log };
  if (state !== "left-running") return end;
  const left = { pid, command: command.text ?? args.at(-1) ?? "", log: log ?? null };
  running.set(pid, left);
  return { ...end, ports: portsOf(left) };
}
