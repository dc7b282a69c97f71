import type { AgentMessage } from "../shapes/types.ts";
import { sumOf } from "../util/groups.ts";
import { addText, KINDS, type Kind, noWeight, type Weight, weightOf } from "./estimate.ts";
import { addedSince, isPossible, Readings, type Report } from "./readings.ts";

/** "truncated": the reports show that the server drops part of the prompt. */
export type Reading = "measured" | "ignored" | "truncated";

/** How far each kind's estimate may be off on an unknown server. Some drop thinking, and images cost what they like. */
const SPREAD: Record<Kind, number> = { words: 0.15, digits: 0.4, noise: 0.25, foreign: 0.5, thinking: 0.6, images: 1 };
/** An error of about this size may be the template's, and teaches little. */
const TEMPLATE_NOISE_TOKENS = 60;
const RATIO_RANGE = [0.2, 4] as const;
/** A server may charge nothing at all for these. */
const DROPPABLE: Kind[] = ["thinking", "images"];
/** Estimates that no report has confirmed may be this much too low, or too high. */
const UNMEASURED_ERROR = { low: 0.3, high: 0.2 };

const clamp = (value: number, [low, high]: readonly [number, number]): number => Math.min(high, Math.max(low, value));

const evenRatios = (): Record<Kind, number> => ({ words: 1, digits: 1, noise: 1, foreign: 1, thinking: 1, images: 1 });

/**
 * Sizes requests in the server's tokens. Each credible report is shared out over the messages that were new in it, so
 * only what the server has not seen is ever estimated, also after a cut. A request is a list of messages, the first of
 * which stands for the system prompt and the tools.
 */
export class TokenEstimator {
  private readonly readings = new Readings();
  private measured = new WeakMap<AgentMessage, number>();
  /** The server's tokens for each of ours, by kind of content. */
  private ratios = evenRatios();
  private ratiosBefore = this.ratios;

  readonly ofText = (text: string): number => this.scaled(addText(noWeight(), text));

  readonly ofMessage = (message: AgentMessage): number => this.measured.get(message) ?? this.estimate(message);

  readonly estimate = (message: AgentMessage): number => this.scaled(weightOf(message));

  ofRequest(request: AgentMessage[]): number {
    const { tokens, added } = this.fromAnchor(request);
    return tokens + sumOf(added, this.ofMessage);
  }

  /** By how much `ofRequest` may be too low, or too high. */
  errorMargin(request: AgentMessage[], too: "low" | "high" = "low"): number {
    return UNMEASURED_ERROR[too] * sumOf(this.unmeasured(request), this.estimate);
  }

  chars(request: AgentMessage[]): number {
    return sumOf(request, (message) => weightOf(message).chars);
  }

  /** Takes the usage that came with an answer. */
  observe(request: AgentMessage[], tokens: number): Reading {
    const verdict = this.readings.judge({ request, tokens }, this.ofMessage);
    if (verdict === "odd") {
      // Of two reports that disagree, the earlier may be the wrong one.
      this.ratios = this.ratiosBefore;
      return "ignored";
    }
    if (verdict !== "credible") {
      // What was learned on the way here was counted differently, or was cut short as well.
      [this.measured, this.ratios, this.ratiosBefore] = [new WeakMap(), evenRatios(), evenRatios()];
      this.readings.forget();
    }
    if (verdict === "truncated") return verdict;
    this.learn({ request, tokens });
    return "measured";
  }

  /** Takes the count by which the server refused a request. It needs no confirming. */
  correct(request: AgentMessage[], tokens: number): void {
    if (isPossible({ request, tokens })) this.learn({ request, tokens });
  }

  private scaled(weight: Weight): number {
    let tokens = 0;
    for (const kind of KINDS) tokens += weight[kind] * this.ratios[kind];
    return tokens;
  }

  /** The last report holds for a request only while that request merely adds to the reported one. */
  private fromAnchor(request: AgentMessage[]): { tokens: number; added: AgentMessage[] } {
    const { anchor } = this.readings;
    const added = anchor && addedSince(anchor, request);
    return added ? { tokens: anchor.tokens, added } : { tokens: 0, added: request };
  }

  private unmeasured(request: AgentMessage[]): AgentMessage[] {
    return this.fromAnchor(request).added.filter((message) => !this.measured.has(message));
  }

  /** Each kind takes the share of the error that it could have caused. What is left goes to the new messages alike. */
  private learn(report: Report): void {
    const fresh = this.unmeasured(report.request);
    const error = report.tokens - this.ofRequest(report.request);
    const freshTokens = sumOf(fresh, this.estimate) + error;
    const kinds = KINDS.map((kind) => ({ kind, amount: sumOf(fresh, (message) => weightOf(message)[kind]) }));
    const possibleError = TEMPLATE_NOISE_TOKENS ** 2 + sumOf(kinds, ({ kind, amount }) => (SPREAD[kind] * amount) ** 2);
    [this.ratiosBefore, this.ratios] = [this.ratios, { ...this.ratios }];
    for (const { kind, amount } of kinds) {
      const ratio = this.ratios[kind] + (error * SPREAD[kind] ** 2 * amount) / possibleError;
      this.ratios[kind] = clamp(ratio, DROPPABLE.includes(kind) ? [0, RATIO_RANGE[1]] : RATIO_RANGE);
    }
    const correction = clamp(freshTokens / Math.max(1, sumOf(fresh, this.estimate)), [0.5, 2]);
    for (const message of fresh) this.measured.set(message, this.estimate(message) * correction);
    this.readings.accept(report);
  }
}
