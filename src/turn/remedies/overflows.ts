/** Makes each request smaller than the one that was refused as too large, within one model call. */
import { SMALLEST_REPLY } from "../../context/budget.ts";
import type { Failure } from "../../server/failure.ts";
import type { Overflow } from "../../server/overflow.ts";
import { oneLine } from "../../util/text.ts";
import type { TurnParts } from "../parts.ts";
import { cannotFit, type OversizedRequest, overflowed, type PreparedRequest } from "../prepare.ts";
import { RESEND, type Remedy } from "./remedy.ts";

/** What experiments have shown to be too large. A "history" is too long in some way that says nothing of the window. */
export type Bound = "prompt" | "prompt-and-reply" | "history";

/** A server that refuses ever smaller requests is not short of room. */
const MOST_REFUSALS = 8;
const LONGEST_EVIDENCE = 200;

export const evidenceOf = ({ message }: Failure): string => `refused with: ${oneLine(message, LONGEST_EVIDENCE)}`;

const canShrink = ({ measured }: PreparedRequest): boolean => measured.items.some(({ status }) => status !== "task");

const totalOf = ({ measured, maxTokens }: PreparedRequest): number => measured.tokens + maxTokens;

export class Overflows {
  /** Set from a refusal until a request is answered or repaired. */
  latest: OversizedRequest | undefined;
  private refusals = 0;
  /** Set while a smaller reply limit is tried for want of anything else to shrink. */
  private unshrinkableRefusal: string | undefined;

  constructor(private readonly turn: TurnParts) {}

  /** Whether the refusal names a window that the server's own answers contradict, and nothing has borne it out. */
  isDoubtful({ window }: Overflow, { measured }: PreparedRequest): boolean {
    const belief = measured.state.beliefs.window;
    const isSecondAndSmaller = this.latest !== undefined && measured.tokens < this.latest.sent.measured.tokens;
    return window !== undefined && belief.contradicts(window) && !isSecondAndSmaller;
  }

  exceedsAnswered(bound: Bound, sent: PreparedRequest): boolean {
    const { window, largestTotalTaken } = sent.measured.state.beliefs;
    if (bound === "prompt-and-reply") return totalOf(sent) > largestTotalTaken;
    return bound === "history" || sent.measured.tokens > window.largestAnswered;
  }

  /** `excess` is what the refusal says, or else what experiments have found. */
  shrink(excess: Overflow | Bound, failure: Failure, sent: PreparedRequest): Remedy {
    const { contextGuard } = this.turn.options;
    const { beliefs } = sent.measured.state;
    const unguarded = overflowed(`the context overflowed: ${failure.message}; to go on, drop --no-context-guard`);
    // Without the guard, only a reply limit that the user did not choose may give way.
    if (!contextGuard && (beliefs.replyLimitIsChosen || sent.maxTokens <= SMALLEST_REPLY)) return unguarded;
    if (++this.refusals > MOST_REFUSALS) {
      const refused = `the server refused ${this.refusals} requests in a row as too large, the last of about ${sent.measured.tokens} tokens`;
      return cannotFit(
        `${refused}: ${failure.message}; check the server's window`,
        sent.measured.tokens,
        sent.measured,
      );
    }
    const evidence = evidenceOf(failure);
    const limitIsAtFault =
      typeof excess === "string" ? this.infer(excess, evidence, sent) : this.believe(excess, evidence, sent);
    if (!contextGuard && !limitIsAtFault) return unguarded;
    beliefs.needsFittedReply = true;
    this.latest = { sent, shrink: !limitIsAtFault && canShrink(sent) ? "prompt" : "reply" };
    return this.latest.shrink === "prompt" ? () => ({ kind: "smaller" }) : RESEND;
  }

  answered({ measured, maxTokens }: PreparedRequest): void {
    const evidence = this.latest?.shrink === "reply" && this.unshrinkableRefusal;
    if (evidence) measured.state.beliefs.adopt("replyLimit", { value: maxTokens, basis: "inferred", evidence });
    [this.latest, this.refusals, this.unshrinkableRefusal] = [undefined, 0, undefined];
  }

  /** Like `believe`, returns whether it is the reply limit that has to give. */
  private infer(bound: Bound, evidence: string, sent: PreparedRequest): boolean {
    const { window, largestTotalTaken } = sent.measured.state.beliefs;
    if (bound === "prompt") this.learn({ kind: "prompt-too-long" }, evidence, sent);
    if (bound !== "prompt-and-reply") return false;
    window.inferBelow(totalOf(sent), this.exceedsAnswered(bound, sent) ? largestTotalTaken : 0, evidence);
    return true;
  }

  private believe(said: Overflow, evidence: string, sent: PreparedRequest): boolean {
    const { tokens } = sent.measured;
    const { window = 0, tokensPerRequest = 0 } = said;
    // Where the words leave it open, the lower limit is tried first, since it costs the history nothing.
    const limitFirst = said.mayCountReply && !this.latest && tokens < window && totalOf(sent) > window;
    const overflow: Overflow = limitFirst ? { ...said, kind: "reply-limit-too-high" } : said;
    if (!this.isDoubtful(overflow, sent)) this.learn(overflow, evidence, sent);
    return overflow.kind === "reply-limit-too-high" || tokens < tokensPerRequest;
  }

  private learn(overflow: Overflow, evidence: string, sent: PreparedRequest): void {
    const { kind, window, promptTokens, replyLimit, tokensPerRequest } = overflow;
    const { state, counted, tokens, floor } = sent.measured;
    const { beliefs, estimator } = state;
    // A prompt that is too long for a window is at least that long, whatever we made of it.
    const isUnderestimated = kind === "prompt-too-long" && window && window > tokens && window < 2 * tokens;
    const trueSize = promptTokens ?? (isUnderestimated ? window : undefined);
    if (trueSize) estimator.correct(counted, trueSize);

    if (replyLimit) beliefs.adopt("replyLimit", { value: replyLimit, basis: "stated", evidence });
    else if (tokensPerRequest)
      beliefs.adopt("tokensPerRequest", { value: tokensPerRequest, basis: "stated", evidence });
    else if (window) {
      if (window !== beliefs.window.served) beliefs.window.state("refusal", window, evidence);
    } else if (!canShrink(sent)) this.unshrinkableRefusal = evidence;
    else if (kind !== "pool-full") beliefs.window.inferBelow(tokens, 2 * floor, evidence);
  }
}
