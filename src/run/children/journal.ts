/**
 * A file of JSON lines that several processes append to and read. Unlike a socket, it works while an extension blocks
 * the head's process to wait for a child, and keeps what a killed child had written.
 */

import { appendFileSync, openSync, readSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { warn } from "../../output/streams.ts";
import { messageOf } from "../../util/errors.ts";
import { parseJson } from "../../util/json.ts";

const piece = Buffer.allocUnsafe(64 * 1024);

export class Journal<Entry> {
  private readonly file: number;
  private readonly decoder = new StringDecoder();
  private position = 0;
  private unfinished = "";

  constructor(private readonly path: string) {
    this.file = openSync(path, "a+", 0o600);
  }

  /** `json` is one line. Each begins with a newline too, so that a line which a full disk cut short spoils no other. */
  append(json: string): void {
    try {
      appendFileSync(this.file, `\n${json}\n`);
    } catch (error) {
      warn(
        `${this.path} cannot be written, so the totals and budgets leave out what subagents use: ${messageOf(error)}`,
      );
    }
  }

  /** The entries that have come since the last call. */
  *news(): Generator<Entry> {
    for (;;) {
      const length = readSync(this.file, piece, 0, piece.length, this.position);
      if (length === 0) return;
      this.position += length;
      const lines = this.decoder.write(piece.subarray(0, length)).split("\n");
      lines[0] = this.unfinished + lines[0];
      this.unfinished = lines.pop() ?? "";
      yield* lines.flatMap((line) => (line && (parseJson(line) as Entry)) || []);
    }
  }
}
