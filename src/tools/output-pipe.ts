/**
 * Node gives a child sockets for its output, and Linux cannot open a socket as /dev/stdout or /dev/stderr. Node has
 * no call that makes a real pipe, so `mkfifo` makes one, and commands take turns with it.
 */
import { spawnSync } from "node:child_process";
import { closeSync, constants, fchmodSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { attempt } from "../util/attempt.ts";

export interface OutputPipe {
  /** For the child. The caller closes it once the child has it. */
  writeFd: number;
  reader: Socket;
  /** Lets a later command have the pipe, unless something of this one may still write to it. */
  release(): void;
}

const READ_WITHOUT_WAITING = constants.O_RDONLY | constants.O_NONBLOCK;

/** A descriptor that holds a pipe whose name is already gone. */
function makePipe(): number | undefined {
  for (const folder of [tmpdir(), "/dev/shm", "/tmp"]) {
    const path = join(folder, `pi-pipe-${process.pid}-${Math.random().toString(36).slice(2)}`);
    if (spawnSync("mkfifo", ["-m", "600", path], { stdio: "ignore", cwd: "/" }).status !== 0) continue;
    const fd = openSync(path, READ_WITHOUT_WAITING);
    rmSync(path);
    // A command may change its user before it opens /dev/stderr.
    fchmodSync(fd, 0o622);
    return fd;
  }
  return undefined;
}

const spare: number[] = [];
let isAvailable = process.platform === "linux";

function openPipe(): OutputPipe | undefined {
  const held = spare.pop() ?? makePipe();
  if (held === undefined) return undefined;
  const path = `/proc/self/fd/${held}`;
  const readFd = openSync(path, READ_WITHOUT_WAITING);
  const writeFd = openSync(path, constants.O_WRONLY);
  const reader = new Socket({ fd: readFd, readable: true, writable: false });
  return { writeFd, reader, release: () => (reader.readableEnded ? void spare.push(held) : closeSync(held)) };
}

/** Undefined where Node's sockets have to do. Without /proc there is no /dev/stderr to serve either. */
export function takePipe(): OutputPipe | undefined {
  const pipe = isAvailable ? attempt(openPipe) : undefined;
  isAvailable = pipe !== undefined;
  return pipe;
}
