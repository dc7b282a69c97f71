import { spawn } from "node:child_process";
import { closeSync, fstatSync, ftruncateSync, openSync, readSync, writeSync } from "node:fs";
import { devNull } from "node:os";
import type { Readable } from "node:stream";
import { watchGrowingFile } from "../keys/files.ts";
import { LOG_LIMIT, newLogPath } from "../output/command-log.ts";
import { within } from "../util/async.ts";
import { attempt } from "../util/attempt.ts";

const SIZE_CHECK_MS = 50;
/** How long the last line waits for the output before it, where a service keeps the pipes open. */
const DRAIN_MS = 500;

function openLog(earlier: Buffer): { fd: number; path: string | null } {
  try {
    const path = newLogPath("background") ?? devNull;
    const fd = openSync(path, "a+");
    writeSync(fd, earlier);
    return { fd, path: path === devNull ? null : path };
  } catch {
    return { fd: openSync(devNull, "a+"), path: null };
  }
}

function appendLine(fd: number, line: string): void {
  const lastByte = Buffer.from("\n");
  readSync(fd, lastByte, 0, 1, Math.max(0, fstatSync(fd).size - 1));
  writeSync(fd, `${lastByte.toString() === "\n" ? "" : "\n"}${line}\n`);
}

/**
 * Hands a command's pipes to `cat` processes that append to a log, and returns the log's path. They outlive this
 * process, so the next write of whatever still holds the pipes does not kill it. They end when it does.
 */
export function relayToLog(pipes: Readable[], earlier: Buffer, lastLine?: Promise<string | undefined>): string | null {
  const { fd, path } = openLog(earlier);
  const keyWatch = path ? watchGrowingFile(path, fd) : undefined;
  const limitSize = (): void => {
    if (fstatSync(fd).size <= LOG_LIMIT) return;
    ftruncateSync(fd);
    keyWatch?.restart();
  };
  const sizeCheck = setInterval(limitSize, SIZE_CHECK_MS).unref();

  const relayed = Promise.all(
    pipes.map((pipe) => {
      const relay = spawn("cat", { stdio: [pipe, fd, "ignore"], detached: true, cwd: "/" });
      relay.unref();
      if (relay.pid) pipe.destroy();
      else pipe.resume();
      return new Promise((ended) => relay.on("exit", ended).on("error", ended));
    }),
  );
  const concluded = lastLine?.then(async (line) => {
    if (!line) return;
    await within(DRAIN_MS, relayed);
    limitSize();
    // On a full disk the log has lost more than this.
    attempt(() => appendLine(fd, line));
  });
  void Promise.all([relayed, concluded]).then(() => {
    clearInterval(sizeCheck);
    keyWatch?.stop();
    closeSync(fd);
  });
  return path;
}
