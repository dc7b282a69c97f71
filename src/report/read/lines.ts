import { createReadStream } from "node:fs";

/** Above any one message, images included. Only `agent_end`, which repeats the whole run, grows past it. */
const MAX_LINE_BYTES = 32 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

export interface Line {
  /** Only the start of an oversized line. */
  bytes: Buffer;
  oversized: boolean;
  terminated: boolean;
}

/** readline would hold a line of any length, and decode the updates that make up most of a transcript. */
export async function eachLine(
  file: string,
  onLine: (line: Line) => void,
  onRead: (bytes: number) => void,
): Promise<void> {
  let pieces: Buffer[] = [];
  let length = 0;

  function take(piece: Buffer): void {
    length += piece.length;
    pieces.push(piece);
    // The first piece may be the last few bytes of a chunk, too short to name the event.
    if (length > MAX_LINE_BYTES) pieces.length = Math.min(pieces.length, 2);
  }

  function finish(terminated: boolean): void {
    const bytes = pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
    onLine({ bytes, oversized: length > MAX_LINE_BYTES, terminated });
    pieces = [];
    length = 0;
  }

  for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      take(chunk.subarray(start, end));
      finish(true);
      start = end + 1;
    }
    if (start < chunk.length) take(chunk.subarray(start));
    onRead(chunk.length);
  }
  if (length > 0) finish(false);
}
