import { appendFileSync } from "node:fs";
import { Writable } from "node:stream";
import { watchChunks } from "../keys/files.ts";
import { messageOf } from "../util/errors.ts";
import { MEGABYTE } from "../util/text.ts";
import { scratchPath } from "./scratch.ts";

/** The most of one command's output that is kept on disk. */
export const LOG_LIMIT = 16 * MEGABYTE;
const TAIL_BYTES = MEGABYTE;

let logs = 0;

export const newLogPath = (prefix: string): string | undefined => scratchPath(`${prefix}-${++logs}.log`);

/** The last `TAIL_BYTES` or so of a stream. */
export class Tail {
  readonly chunks: Buffer[] = [];
  droppedBytes = 0;
  private bytes = 0;

  add(chunk: Buffer): void {
    this.chunks.push(chunk);
    this.bytes += chunk.length;
    while (this.bytes > TAIL_BYTES && this.chunks.length > 1) {
      const { length } = this.chunks.shift() as Buffer;
      this.bytes -= length;
      this.droppedBytes += length;
    }
  }

  toBuffer(): Buffer {
    const gap = this.droppedBytes > 0 ? `\n[${this.droppedBytes} bytes were not kept]\n` : "";
    return Buffer.concat([Buffer.from(gap), ...this.chunks]);
  }
}

/** A command's full output: all of it up to the limit, then its end. A disk that fails does not fail the command. */
export class OutputLog extends Writable {
  readonly path: string;
  /** Why some of it is not in the file. */
  error: string | undefined;
  private readonly file: string | undefined;
  private readonly tail = new Tail();
  private readonly watchForKeys: (bytes: Buffer) => void;
  private headBytes = 0;

  constructor(prefix: string) {
    super();
    this.file = newLogPath(prefix);
    this.path = this.file ?? "(not saved)";
    this.watchForKeys = watchChunks(this.path);
    if (!this.file) this.error = "there is no temporary folder";
  }

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    if (this.headBytes < LOG_LIMIT - TAIL_BYTES) this.append(chunk);
    else this.tail.add(chunk);
    this.headBytes += chunk.length;
    done();
  }

  override _final(done: () => void): void {
    this.append(this.tail.toBuffer());
    done();
  }

  private append(bytes: Buffer): void {
    if (!this.file) return;
    this.watchForKeys(bytes);
    try {
      appendFileSync(this.file, bytes);
    } catch (error) {
      this.error ??= messageOf(error);
    }
  }
}
