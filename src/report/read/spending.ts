/** A run's tokens, cost and time, and how far the log vouches for them. */

import { statSync } from "node:fs";
import { noTokens } from "../../shapes/events.ts";
import type { TimeSpent, Trial } from "../../shapes/report.ts";
import { TOKEN_KINDS } from "../../shapes/usage.ts";
import { type Fields, fieldsOf, numberOf, timeOf } from "./fields.ts";

export class Spending {
  readonly tokens = noTokens();
  estimated = false;
  private cost = 0;
  /** What pi-headless said. Stock pi says nothing, and writes 0 for a price that it does not know. */
  private isPriced: boolean | undefined;
  private hasUnpricedReply = false;
  /** The figures when the latest run began. */
  private before = { ...this.tokens, cost: 0 };
  /** What children have used since then, which the run's totals will hold. */
  ofChildren: unknown[] = [];

  /** Returns the size of the prompt. */
  add(value: unknown): number {
    if (!value) return 0;
    const usage = fieldsOf(value);
    for (const kind of TOKEN_KINDS) this.count(kind, numberOf(usage[kind]));
    this.estimated ||= usage.estimated === true;
    this.cost += numberOf(fieldsOf(usage.cost).total);
    return numberOf(usage.input) + numberOf(usage.cacheRead) + numberOf(usage.cacheWrite);
  }

  get cacheShare(): number | null {
    const { cacheRead, cacheWrite, total, output } = this.tokens;
    return cacheRead + cacheWrite > 0 ? cacheRead / (total - output) : null;
  }

  /** A run may change its model, and then have a price for only some of its replies. */
  checkReply(usage: unknown): void {
    const { output, cost } = fieldsOf(usage);
    this.hasUnpricedReply ||= numberOf(output) > 0 && !fieldsOf(cost).total;
  }

  /** A run that was killed may have had a request or a child under way. */
  lackTotals(): void {
    for (const usage of this.ofChildren.splice(0)) this.add(usage);
    this.estimated = true;
  }

  beginRun(): void {
    this.ofChildren = [];
    this.before = { ...this.tokens, cost: this.cost };
  }

  /**
   * The run's totals also hold what no message shows, such as estimates. A log may hold several runs, and one without a
   * price leaves their sum unknown.
   */
  settle({ costKnown, estimated, tokens, cost }: Fields): void {
    for (const kind of TOKEN_KINDS) {
      this.count(kind, Math.max(0, this.before[kind] + numberOf(fieldsOf(tokens)[kind]) - this.tokens[kind]));
    }
    this.cost = Math.max(this.cost, this.before.cost + numberOf(cost));
    this.beginRun();
    if (typeof costKnown === "boolean") this.isPriced = costKnown && this.isPriced !== false;
    this.estimated ||= estimated === true;
  }

  /** Harbor's figure stands in where the log has none. */
  price(harborsCost: number): Pick<Trial, "cost" | "costKnown"> {
    if (this.isPriced === false) return { cost: this.cost, costKnown: false };
    const cost = this.cost || harborsCost;
    if (this.isPriced && this.tokens.total > 0) return { cost, costKnown: true };
    const isPartial = this.cost > 0 && this.hasUnpricedReply;
    return { cost, costKnown: cost > 0 && !isPartial };
  }

  private count(kind: (typeof TOKEN_KINDS)[number], tokens: number): void {
    this.tokens[kind] += tokens;
    this.tokens.total += tokens;
  }
}

/** A file that changed later than this after its last reply began was touched by something else. */
const LONGEST_REPLY_MS = 3_600_000;

/** How long a run took, by the times in its log. */
export class Clock {
  /** Whether the newest time is only the start of a reply. */
  lacksEnd = false;
  readonly spent: TimeSpent = {};
  private first = Number.POSITIVE_INFINITY;
  private last = 0;

  get seconds(): number | null {
    return this.last ? (this.last - this.first) / 1000 : null;
  }

  /** From a run's totals in a transcript, or from each turn's entry in a session. */
  spend({ waitingSeconds, generatingSeconds, toolSeconds }: Fields): void {
    if (waitingSeconds === undefined) return;
    this.spent.waiting = (this.spent.waiting ?? 0) + numberOf(waitingSeconds);
    this.spent.generating = (this.spent.generating ?? 0) + numberOf(generatingSeconds);
    this.spent.tools = (this.spent.tools ?? 0) + numberOf(toolSeconds);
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
