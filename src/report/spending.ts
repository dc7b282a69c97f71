/** A run's tokens and cost, and how far the log vouches for them. */
import type { TokenTotals } from "../shapes/events.ts";
import type { Trial } from "./data.ts";
import { type Fields, fieldsOf, numberOf } from "./fields.ts";

export class Spending {
  readonly tokens: TokenTotals = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
  estimated = false;
  private cost = 0;
  /** What pi-headless said. Stock pi says nothing, and writes 0 for a price that it does not know. */
  private isPriced: boolean | undefined;
  private hasUnpricedReply = false;

  /** Returns the size of the prompt. */
  add(value: unknown): number {
    if (!value) return 0;
    const usage = fieldsOf(value);
    for (const kind of ["input", "output", "cacheRead", "cacheWrite"] as const) {
      this.tokens[kind] += numberOf(usage[kind]);
      this.tokens.total += numberOf(usage[kind]);
    }
    this.cost += numberOf(fieldsOf(usage.cost).total);
    return numberOf(usage.input) + numberOf(usage.cacheRead) + numberOf(usage.cacheWrite);
  }

  /** A run may change its model, and then have a price for only some of its replies. */
  checkReply(usage: unknown): void {
    const { output, cost } = fieldsOf(usage);
    this.hasUnpricedReply ||= numberOf(output) > 0 && !fieldsOf(cost).total;
  }

  /** A log may hold several runs, and one without a price leaves their sum unknown. */
  settle({ costKnown, estimated }: Fields): void {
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
}
