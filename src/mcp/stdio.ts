/**
 * A server as a child process. The library's own transport signals only the process that it started, which leaves the
 * real server behind a wrapper such as `npx`. This one gives each server a process group.
 */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import {
  deserializeMessage,
  type JSONRPCMessage,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { taskEnvironment } from "../config/task-environment.ts";
import { redact } from "../keys/secrets.ts";
import { within } from "../util/async.ts";
import { attempt } from "../util/attempt.ts";
import type { Watcher } from "./connection.ts";

export interface Program {
  command: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
}

/** How long a server has to exit after its stdin is closed, and then after SIGTERM. */
const GRACE_MS = { stdinClosed: 500, terminated: 2000 };
const LAST_OUTPUT_MS = 200;
/** More is kept than is quoted, so that a key at the start of the quotation is still whole when it is redacted. */
const STDERR_CHARS = { kept: 8000, quoted: 1000 };

/** It may have ended by itself. */
const signalGroup = (pid: number, signal: NodeJS.Signals): unknown => attempt(() => process.kill(-pid, signal));

/** Kills a process group when the returned function is called, or when this process ends, even by SIGKILL. */
function tieToThisProcess(pid: number): () => void {
  // `read` returns when the kernel closes our end of the pipe.
  const sentinel = spawn("/bin/sh", ["-c", `read _; kill -KILL -${pid}`], {
    detached: true,
    cwd: "/",
    stdio: ["pipe", "ignore", "ignore"],
  });
  sentinel.on("error", () => {}).unref();
  const kill = (): void => {
    process.off("exit", kill);
    signalGroup(pid, "SIGKILL");
    sentinel.kill("SIGKILL");
  };
  process.on("exit", kill);
  return kill;
}

export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  private child: ChildProcessWithoutNullStreams | undefined;
  private ended: Promise<true> | undefined;
  private stderrTail = "";

  constructor(
    private readonly program: Program,
    private readonly watcher: Watcher,
  ) {}

  /** The library tells stdio from HTTP by this member and `stderr`. */
  get pid(): number | undefined {
    return this.child?.pid;
  }

  get stderr(): string {
    return redact(this.stderrTail).trim().slice(-STDERR_CHARS.quoted);
  }

  async start(): Promise<void> {
    const { command, args, cwd, env } = this.program;
    if (!existsSync(cwd)) throw new Error(`its folder ${cwd} does not exist`);
    const child = spawn(command, args, { cwd, env: { ...taskEnvironment(), ...env }, detached: true });
    if (child.pid === undefined) {
      const [{ code }] = await once(child, "error");
      throw new Error(`${command} ${code === "ENOENT" ? "was not found" : `could not be run (${code})`}`);
    }
    this.child = child;
    this.ended = this.awaitEnd(child, tieToThisProcess(child.pid));
    this.read(child);
    // An idle server must not hide that the run has nothing left to wait for.
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle.unref();
  }

  private read({ stdin, stdout, stderr }: ChildProcessWithoutNullStreams): void {
    // A broken pipe is reported as the server's exit.
    stdin.on("error", () => {});
    stderr.setEncoding("utf8").on("data", (text: string) => {
      this.stderrTail = (this.stderrTail + text).slice(-STDERR_CHARS.kept);
    });
    let unfinished = "";
    stdout.setEncoding("utf8").on("data", (text: string) => {
      // Not readline, which on Node 24 also ends a line at U+2028, in the middle of a JSON string.
      const lines = text.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      for (const line of lines) this.receive(line);
      if (!this.watcher.admits(Buffer.byteLength(text))) stdout.destroy();
      // One chunk for each turn of the event loop, so that a flood cannot hold up timers and signals.
      stdout.pause();
      setImmediate(() => stdout.resume());
    });
    stdout.on("end", () => this.receive(unfinished));
  }

  /** Many servers print banners and logs between their messages. Failing to parse each would be slow in a flood. */
  private receive(line: string): void {
    const message = line.includes('"jsonrpc"') && attempt(() => deserializeMessage(line));
    if (message) this.onmessage?.(message);
  }

  private async awaitEnd(child: ChildProcessWithoutNullStreams, killGroup: () => void): Promise<true> {
    const pipesClosed = once(child, "close");
    const [code, signal] = await once(child, "exit");
    killGroup();
    await within(LAST_OUTPUT_MS, pipesClosed);
    const ending = signal ? `it was killed by ${signal}` : `it exited with code ${code}`;
    this.watcher.lost(this.stderr ? `${ending}. Its stderr ends: ${this.stderr}` : ending);
    this.onclose?.();
    return true;
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    const { child, ended, pid } = this;
    if (!child || !ended || !pid) return;
    child.stdin.end();
    if (await within(GRACE_MS.stdinClosed, ended)) return;
    signalGroup(pid, "SIGTERM");
    if (await within(GRACE_MS.terminated, ended)) return;
    signalGroup(pid, "SIGKILL");
    await within(GRACE_MS.terminated, ended);
  }
}
