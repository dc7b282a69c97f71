/** The model gets its files as they are, keys included. Once the run is over, no key may be left in them. */
import { type ChildProcess, spawn } from "node:child_process";
import { fstatSync, readFileSync, readSync, writeFileSync } from "node:fs";
import { redact, secrets } from "./secrets.ts";

/** A key may arrive in pieces, so this much of what came before is looked at again. */
const OVERLAP_BYTES = 4096;
const CHUNK_BYTES = 64 * 1024;
const POLL_MS = 500;

const files = new Set<string>();
/** One for each file that another process may still write to. */
const polls = new Set<() => void>();
let remover: ChildProcess | undefined;

/** As latin1, so that every other byte stays as it is. */
function redactFile(path: string): void {
  try {
    writeFileSync(path, redact(readFileSync(path, "latin1")), "latin1");
  } catch {
    // The model may have removed it.
  }
}

/** xargs waits for the end of its input, which comes when this process dies, even by SIGKILL. */
function startRemover(): ChildProcess {
  const child = spawn("xargs", ["-0", "rm", "-f"], { detached: true, cwd: "/", stdio: ["pipe", "ignore", "ignore"] });
  child.on("error", () => {}).unref();
  child.stdin.on("error", () => {});
  return child;
}

process.on("exit", () => {
  for (const poll of polls) poll();
  files.forEach(redactFile);
  remover?.kill("SIGKILL");
});

/** For whatever goes into a file of the scratch folder. */
export function watchForKeys(path: string, bytes: Buffer): void {
  if (secrets.keys.length === 0 || files.has(path) || secrets.find(bytes.toString("latin1")).length === 0) return;
  files.add(path);
  remover ??= startRemover();
  remover.stdin?.write(`${path}\0`);
}

/** Returns `watchForKeys` for a file that is written in chunks. */
export function watchChunks(path: string): (chunk: Buffer) => void {
  let recent = Buffer.alloc(0);
  return (chunk) => {
    if (secrets.keys.length === 0) return;
    recent = Buffer.concat([recent.subarray(-OVERLAP_BYTES), chunk]);
    watchForKeys(path, recent);
  };
}

/** For a file that another process appends to. Call `restart` once it is emptied, and `stop` before `fd` is closed. */
export function watchGrowingFile(path: string, fd: number): { restart(): void; stop(): void } {
  const watch = watchChunks(path);
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let position = 0;
  const poll = (): void => {
    const { size } = fstatSync(fd);
    for (; position < size && secrets.keys.length > 0; position = Math.min(position + CHUNK_BYTES, size)) {
      watch(buffer.subarray(0, readSync(fd, buffer, 0, Math.min(CHUNK_BYTES, size - position), position)));
    }
  };
  const timer = setInterval(poll, POLL_MS).unref();
  polls.add(poll);
  poll();
  return {
    restart() {
      position = 0;
    },
    stop() {
      poll();
      clearInterval(timer);
      polls.delete(poll);
    },
  };
}

export function writeScratchFile(path: string, bytes: Buffer): void {
  watchForKeys(path, bytes);
  writeFileSync(path, bytes);
}
