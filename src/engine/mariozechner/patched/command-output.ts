import { OutputLog } from "../../../output/command-log.ts";

export { OutputLog };

/** pi would name the file as the full output even when the disk took none of it. */
export const placeOf = (log: OutputLog | undefined): string | undefined =>
  log?.error ? `(not saved: ${log.error})` : log?.path;

/** pi drops a line that is over the limit when a newline follows it, which can leave nothing to show. */
export function withLongLastLine(snapshot: string, tail: string, maxBytes: number): string {
  const trimmed = tail.trimEnd();
  const lastLine = trimmed.slice(trimmed.lastIndexOf("\n") + 1);
  return Buffer.byteLength(lastLine) >= maxBytes ? trimmed : snapshot;
}

/** The size of the last line that `text` ends, given how much of its first line came earlier. */
export function endedLineBytes(text: string, earlierBytes: number): number {
  const ended = text.slice(0, text.lastIndexOf("\n")).trimEnd();
  const start = ended.lastIndexOf("\n") + 1;
  return Buffer.byteLength(ended.slice(start)) + (start === 0 ? earlierBytes : 0);
}
