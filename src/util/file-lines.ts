/** Reads the lines of a text file in memory that does not grow with the file. */
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";

const CHUNK_BYTES = 64 * 1024;
const CHUNKS_BETWEEN_PAUSES = 64;
const NEWLINE = 0x0a;

/** By byte order mark. UTF-32LE's begins with UTF-16LE's, so it comes first. */
const WIDE_ENCODINGS = { fffe0000: "UTF-32LE", "0000feff": "UTF-32BE", fffe: "UTF-16LE", feff: "UTF-16BE" };

export const wideEncodingOf = (bytes: Buffer): string | undefined =>
  Object.entries(WIDE_ENCODINGS).find(([mark]) => bytes.toString("hex", 0, 4).startsWith(mark))?.[1];

function decoderFor(start: Buffer, path: string): InstanceType<typeof TextDecoder> | undefined {
  const encoding = wideEncodingOf(start);
  if (encoding?.startsWith("UTF-32")) throw new Error(`${path} is ${encoding} text. Use bash, with iconv.`);
  return encoding ? new TextDecoder(encoding) : undefined;
}

/** A file's text as UTF-8. Each chunk is overwritten by the next. */
export async function* utf8Chunks(path: string, signal?: AbortSignal): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  const fd = openSync(path, "r");
  try {
    // A log that grows must still end. Files in /proc claim to have no size.
    let left = fstatSync(fd).size || Number.POSITIVE_INFINITY;
    let decoder: ReturnType<typeof decoderFor>;
    for (let count = 1; ; count++) {
      const chunk = buffer.subarray(0, readSync(fd, buffer, 0, Math.min(CHUNK_BYTES, left), null));
      if (chunk.length === 0) return;
      left -= chunk.length;
      if (count === 1) decoder = decoderFor(chunk, path);
      yield decoder ? Buffer.from(decoder.decode(chunk, { stream: true })) : chunk;
      if (count % CHUNKS_BETWEEN_PAUSES === 0) await nextTurnOfLoop(undefined, { signal });
    }
  } finally {
    closeSync(fd);
  }
}

/**
 * Shows `visit` where each line lies, with its newline; a line that spans chunks comes in pieces. Lines are counted from
 * 0, and as in pi an empty one follows the last newline. Returns how many there are.
 */
export async function scanLines(
  chunks: AsyncIterable<Buffer>,
  visit: (line: number, chunk: Buffer, start: number, end: number) => void,
): Promise<number> {
  let line = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const end = newline === -1 ? chunk.length : newline + 1;
      visit(line, chunk, start, end);
      if (newline !== -1) line++;
      start = end;
    }
  }
  return line + 1;
}
