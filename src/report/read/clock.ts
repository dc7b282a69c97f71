/** How long a run took, by the times in its log. */
import { statSync } from "node:fs";
import { type Fields, numberOf, timeOf } from "./fields.ts";

/** A file that changed later than this after its last reply began was touched by something else. */
const LONGEST_REPLY_MS = 3_600_000;

export class Clock {
  /** Whether the newest time is only the start of a reply. */
  lacksEnd = false;
  private first = Number.POSITIVE_INFINITY;
  private last = 0;

  get seconds(): number | null {
    return this.last ? (this.last - this.first) / 1000 : null;
  }

  see(timestamp: unknown): void {
    const time = timeOf(timestamp);
    if (time === undefined) return;
    this.first = Math.min(this.first, time);
    this.last = Math.max(this.last, time);
    this.lacksEnd = false;
  }

  /** A reply bears the time of its request. Only pi 1.x adds how long it took. */
  seeMessage({ role, timestamp, durationMs }: Fields): void {
    this.see(timestamp);
    const start = timeOf(timestamp);
    if (role !== "assistant" || start === undefined) return;
    if (durationMs === undefined) this.lacksEnd = true;
    else this.see(start + numberOf(durationMs));
  }

  /** A file that was there before the last reply began was written by the run, and last when that reply ended. A copy was not. */
  seeEndOfFile(file: string): void {
    if (!this.lacksEnd) return;
    const stats = statSync(file);
    const { birthtimeMs, mtimeMs } = stats;
    const isOriginal = stats.isFile() && birthtimeMs > 0 && birthtimeMs <= this.last;
    if (isOriginal && mtimeMs >= this.last && mtimeMs - this.last < LONGEST_REPLY_MS) this.see(Math.round(mtimeMs));
  }
}
