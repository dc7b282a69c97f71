/** Judges the prompt sizes that a server reports. One odd reading changes nothing. */

import type { AgentMessage } from "../shapes/types.ts";
import { sumOf } from "../util/groups.ts";
import { sharedLength } from "../util/prefix.ts";
import { plainTotal, weightOf } from "./estimate.ts";

export interface Report {
  request: AgentMessage[];
  tokens: number;
}

/** "recounted": usage stepped up or down and grew on from there. "truncated": the server drops part of the prompt. */
export type Credibility = "credible" | "recounted" | "truncated" | "odd";

/** No tokenizer gives fewer tokens than this share of both our estimate and chars/4, or more than this multiple. */
const LEAST_SHARE = 0.25;
const MOST_MULTIPLE = 3;
/** One server's image can cost this many of another's. */
const MOST_IMAGE_MULTIPLE = 12;
/** A report, or its growth, that is further than this factor from our estimate has to be borne out by the next ones. */
const SURPRISE_FACTOR = 2;
/** What a template may add to a whole request, and to one turn. */
const TEMPLATE_TOKENS = 1500;
const TURN_TEMPLATE_TOKENS = 200;
/** Growth smaller than this can hide in a template's quirks. */
const CLEAR_GROWTH = 40;
/** A report this close to the size of the newest messages alone leaves out what the server had cached. */
const CACHE_MISS_TOLERANCE = 0.15;
/** No server truncates below this; Ollama's smallest default is 2,048. */
const SMALLEST_TRUNCATION = 1500;
/** This many readings in a row make a finding. */
const RUN_LENGTH = 3;
/** Usage is level while it moves by less than this share of the requests' growth. */
const LEVEL_SHARE = 1 / 20;

/** Without the thinking and the images, for which a server may charge nothing. */
function textTokens(message: AgentMessage): number {
  const weight = weightOf(message);
  return plainTotal(weight) - weight.thinking - weight.images;
}

/** A low estimate that no tokenizer is far under. */
const modestTokens = (message: AgentMessage): number => Math.min(textTokens(message), weightOf(message).chars / 4);

const leastTokens = (message: AgentMessage): number => LEAST_SHARE * modestTokens(message);

function droppableAtMost(message: AgentMessage): number {
  const { images, thinking } = weightOf(message);
  return MOST_IMAGE_MULTIPLE * images + MOST_MULTIPLE * thinking;
}

const mostTokens = (message: AgentMessage): number =>
  MOST_MULTIPLE * Math.max(textTokens(message), weightOf(message).chars / 4) + droppableAtMost(message);

/** The messages that `later` adds; undefined where it is not `earlier` with more at its end. */
export const addedSince = (earlier: Report, later: AgentMessage[]): AgentMessage[] | undefined =>
  sharedLength(earlier.request, later) === earlier.request.length ? later.slice(earlier.request.length) : undefined;

export const isPossible = ({ request, tokens }: Report): boolean =>
  tokens >= sumOf(request, leastTokens) && tokens <= sumOf(request, mostTokens) + TEMPLATE_TOKENS;

/** Whether the usage grew by an amount that the added messages can explain. */
function follows(earlier: Report, later: Report): boolean {
  const added = addedSince(earlier, later.request);
  if (!added) return false;
  const growth = later.tokens - earlier.tokens;
  if (growth > sumOf(added, mostTokens) + TURN_TEMPLATE_TOKENS) return false;
  // Many templates leave out the thinking that came before the latest user message.
  const newPrompt = added.some(({ role }) => role === "user" || role === "custom");
  const mayVanish = newPrompt ? 2 * sumOf(earlier.request, (message) => weightOf(message).thinking) : 0;
  return growth >= sumOf(added, leastTokens) - mayVanish;
}

export class Readings {
  /** The largest credible report. */
  private highest = 0;
  /** The latest credible report. */
  anchor: Report | undefined;
  /** The latest readings since the anchor. */
  private odd: Report[] = [];
  private recent: Report[] = [];
  private hasGrown = false;
  private previousLength = 0;

  /** `estimate` sizes one message as well as we can. */
  judge(report: Report, estimate: (message: AgentMessage) => number): Credibility {
    const newest = report.request.slice(this.previousLength);
    this.previousLength = report.request.length;
    const { anchor } = this;
    const added = anchor && addedSince(anchor, report.request);
    const omitsCached =
      added && Math.abs(report.tokens - sumOf(newest, estimate)) < report.tokens * CACHE_MISS_TOLERANCE;
    if (omitsCached) return "odd";
    this.recent = [...this.recent, report].slice(-RUN_LENGTH);
    if (this.isLevel()) return "truncated";
    const fits = added ? this.followsAnchor(anchor, report, estimate) : isNear(report, sumOf(report.request, estimate));
    if (fits) {
      this.hasGrown ||= added !== undefined && report.tokens > (anchor?.tokens ?? 0);
      return "credible";
    }
    this.odd = [...this.odd, report].slice(-RUN_LENGTH);
    const grewOn = this.odd.every((later, at) => at === 0 || follows(this.odd[at - 1] as Report, later));
    return this.odd.length === RUN_LENGTH && grewOn && isPossible(report) ? "recounted" : "odd";
  }

  accept(report: Report): void {
    [this.anchor, this.odd] = [report, []];
    this.highest = Math.max(this.highest, report.tokens);
  }

  forget(): void {
    [this.anchor, this.odd, this.recent] = [undefined, [], []];
  }

  /** After a step, a reading may fit the anchor by chance. It belongs to whichever predicts it better. */
  private followsAnchor(anchor: Report, report: Report, estimate: (message: AgentMessage) => number): boolean {
    if (!follows(anchor, report)) return false;
    const expectedSince = (earlier: Report): number => sumOf(report.request.slice(earlier.request.length), estimate);
    const errorFrom = (earlier: Report): number => Math.abs(report.tokens - earlier.tokens - expectedSince(earlier));
    const added = report.request.slice(anchor.request.length);
    const most = SURPRISE_FACTOR * expectedSince(anchor) + sumOf(added, droppableAtMost) + TURN_TEMPLATE_TOKENS;
    if (report.tokens - anchor.tokens > most) return false;
    const previous = this.odd.at(-1);
    return !previous || !follows(previous, report) || errorFrom(anchor) <= errorFrom(previous);
  }

  /** Whether usage has stayed at its top over three clearly growing requests. A constant figure never grew. */
  private isLevel(): boolean {
    const run = this.recent;
    if (!this.hasGrown || run.length < RUN_LENGTH || this.highest < SMALLEST_TRUNCATION) return false;
    const steps = run.slice(1).map((later, at) => addedSince(run[at] as Report, later.request) ?? []);
    if (steps.some((added) => sumOf(added, leastTokens) < CLEAR_GROWTH)) return false;
    const growth = sumOf(steps.flat(), modestTokens);
    const sizes = run.map(({ tokens }) => tokens);
    const [low, high] = [Math.min(...sizes), Math.max(...sizes)];
    return high - low <= growth * LEVEL_SHARE && Math.abs(high - this.highest) <= growth;
  }
}

function isNear(report: Report, expected: number): boolean {
  const { request, tokens } = report;
  const least = Math.min(expected, sumOf(request, modestTokens)) / SURPRISE_FACTOR;
  return tokens >= least && tokens <= expected * SURPRISE_FACTOR + TEMPLATE_TOKENS + sumOf(request, droppableAtMost);
}
