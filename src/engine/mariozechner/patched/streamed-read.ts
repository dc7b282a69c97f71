import { scanLines } from "../../../util/file-lines.ts";

interface Selection {
  /** The start of the selected lines: more than the tool can show, unless that is all of them. */
  text: string;
  fileLines: number;
  firstLineBytes: number;
  totals: { totalLines: number; totalBytes: number };
}

/** What pi's read needs to know of `limit` lines from the line `first`, of which it shows at most `maxBytes`. */
export async function selectLines(
  chunks: AsyncIterable<Buffer>,
  first: number,
  limit: number | undefined,
  maxBytes: number,
): Promise<Selection> {
  const past = limit === undefined || limit < 0 ? Number.POSITIVE_INFINITY : first + limit;
  const kept = Buffer.allocUnsafe(maxBytes + 1);
  let [bytes, firstLineBytes] = [0, 0];
  const fileLines = await scanLines(chunks, (line, chunk, start, end) => {
    if (line < first || line >= past) return;
    if (bytes < kept.length) chunk.copy(kept, bytes, start, end);
    bytes += end - start;
    if (line === first) firstLineBytes = bytes;
  });
  // A newline stands between the selected lines, and not after the last.
  if (past < fileLines && bytes > 0) bytes--;
  if (first + 1 < fileLines) firstLineBytes--;
  const totals = { totalLines: Math.min(past, fileLines) - first, totalBytes: bytes };
  return { text: kept.toString("utf8", 0, bytes), fileLines, firstLineBytes, totals };
}
