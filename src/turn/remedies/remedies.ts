/** Chooses what to do about each attempt that brought no whole reply, within one model call. */

import { type Failure, giveUp, isSameFailure } from "../../server/failure.ts";
import type { Overflow } from "../../server/overflow.ts";
import { Retries } from "../../server/retries.ts";
import type { Objection } from "../../server/wordings.ts";
import type { AttemptResult } from "../../shapes/attempt.ts";
import type { GiveUp } from "../../shapes/events.ts";
import type { FailureClass } from "../../shapes/failures.ts";
import type { AssistantMessage } from "../../shapes/types.ts";
import type { ModelState } from "../model-state.ts";
import type { TurnParts } from "../parts.ts";
import type { OversizedRequest, PreparedRequest } from "../prepare.ts";
import { lostReply, type Unfinished } from "../verdict.ts";
import { REFUSALS_IN_A_ROW } from "./diagnosis.ts";
import { Nudges } from "./nudges.ts";
import { evidenceOf, Overflows } from "./overflows.ts";
import { type Setback, UnexplainedRefusals } from "./refusals.ts";
import { RESEND, type Remedy } from "./remedy.ts";
import { adopt, Repairs } from "./repairs.ts";

/** In mid-reply, these may be the server's answer to what the model wrote. Load and silence are not. */
const MAY_CONCERN_THE_WORDS: FailureClass[] = ["server_error", "connection_closed", "unknown_api_error"];

export class Remedies {
  private readonly retries: Retries;
  private readonly nudges: Nudges;
  private readonly overflows: Overflows;
  private readonly unexplained: UnexplainedRefusals;
  /** The failures since the request last changed. */
  private failures: Failure[] = [];
  private hasDroppedGuesses = false;

  constructor(
    private readonly turn: TurnParts,
    signal: AbortSignal,
  ) {
    this.retries = new Retries(() => turn.port.config.retryPolicy(turn.options.retryBudget), turn.port.emit, signal);
    this.nudges = new Nudges(turn);
    this.overflows = new Overflows(turn);
    this.unexplained = new UnexplainedRefusals(turn, this.overflows, signal, () => this.failures.splice(0));
  }

  /** The refused request that the next one has to be smaller than. */
  get tooLarge(): OversizedRequest | undefined {
    return this.overflows.latest;
  }

  async choose(problem: Failure | Unfinished, sent: PreparedRequest, result: AttemptResult): Promise<Remedy> {
    const remedy =
      problem.kind === "unfinished"
        ? this.nudges.askAgain(problem, sent, result.message)
        : await this.afterFailure(this.setbackOf(problem, sent, result), result.message);
    const mayGoOn = "cause" in remedy && this.dropGuesses(remedy, sent.measured.state, result.message);
    return mayGoOn ? RESEND : remedy;
  }

  /** A guess never ends a run. True where one may have left too little room, and is dropped for one more try. */
  dropGuesses({ reason, failure }: GiveUp, { beliefs }: ModelState, reply?: AssistantMessage): boolean {
    const lacksRoom = reason === "context_overflow" || (failure === "broken_reply" && reply?.stopReason === "length");
    if (!lacksRoom || this.hasDroppedGuesses || !beliefs.dropInferredLimits()) return false;
    [this.hasDroppedGuesses, this.overflows.latest] = [true, undefined];
    const message = "the run would fail for lack of room under an inferred limit; trying once without it";
    this.turn.port.emit({ type: "intervention", kind: "repair", message });
    return true;
  }

  answered(sent: PreparedRequest): void {
    this.overflows.answered(sent);
    this.unexplained.abandon();
    this.failures = [];
  }

  end(finalError: string | undefined): void {
    this.unexplained.abandon("the call ended before a cause was found, so nothing is changed");
    this.retries.end(finalError);
  }

  private setbackOf(failure: Failure, sent: PreparedRequest, { silentMs }: AttemptResult): Setback {
    this.failures.push(failure);
    return {
      failure,
      sent,
      times: this.failures.filter((earlier) => isSameFailure(failure, earlier)).length,
      wait: (passing) => this.retries.wait(passing, sent.measured.state, silentMs),
      resend: () => (failure.kind !== "transient" || this.retries.mayResend(silentMs) ? RESEND : giveUp(failure)),
    };
  }

  private async afterFailure(setback: Setback, reply: AssistantMessage): Promise<Remedy> {
    const { failure, sent } = setback;
    if (failure.inReply) return this.afterLostReply(setback, reply);
    const remedy =
      (await this.unexplained.followUp(setback)) ??
      this.repairKnown(setback) ??
      (await this.shrinkKnown(setback)) ??
      (await this.unexplained.diagnose(setback));
    if (remedy) return remedy;
    const { kind, overflow } = failure;
    if (kind === "overflow" && overflow) return this.shrink(overflow, failure, sent);
    return kind === "transient" ? setback.wait(failure) : giveUp(failure);
  }

  /** The server took the request, so neither its size nor its shape is at fault. */
  private afterLostReply({ failure, sent, times, wait }: Setback, reply: AssistantMessage): Remedy {
    this.unexplained.abandon();
    this.failures = this.failures.filter(({ inReply }) => inReply);
    const isUnparsed = failure.failureClass === "broken_reply";
    const askAgain = (): Remedy =>
      this.turn.options.repairRequests || isUnparsed
        ? this.nudges.askAgain(lostReply(failure, times > 1), sent, reply)
        : giveUp(failure);
    if (failure.kind !== "transient") return askAgain();
    const mayHelp = MAY_CONCERN_THE_WORDS.includes(failure.failureClass) && !failure.overflow;
    if (isUnparsed && times >= REFUSALS_IN_A_ROW) return askAgain();
    // Unknown words may mean a server that is failing, so one nudge is followed by the usual retries.
    const nudged = mayHelp && times === REFUSALS_IN_A_ROW ? askAgain() : undefined;
    const remedy = typeof nudged === "function" ? nudged : wait(failure);
    return isUnparsed && "cause" in remedy ? askAgain() : remedy;
  }

  /** For an objection in known words, or in words whose meaning an earlier call has proved. */
  private repairKnown({ failure, sent, times, resend }: Setback): Remedy | undefined {
    const stated = failure.objection && this.repair(failure.objection, failure, sent);
    if (stated) return stated;
    const { provenObjections } = sent.measured.state.beliefs;
    const proven = provenObjections.findLast((earlier) => isSameFailure(failure, earlier.failure))?.objection;
    if (!proven || new Repairs(this.turn, sent).for(proven).length === 0) return undefined;
    return times < REFUSALS_IN_A_ROW ? resend() : this.repair(proven, failure, sent);
  }

  private repair(objection: Objection, failure: Failure, sent: PreparedRequest): Remedy | undefined {
    const repairs = this.turn.options.repairRequests ? new Repairs(this.turn, sent).for(objection, failure) : [];
    if (repairs.length === 0) return undefined;
    const message = adopt(repairs, sent.measured.state.beliefs, { basis: "stated", evidence: evidenceOf(failure) });
    // The repaired request is a new one, which need not be smaller than one that was refused before.
    this.overflows.latest = undefined;
    this.failures = [];
    return () => void this.turn.port.emit({ type: "intervention", kind: "repair", message });
  }

  /** Undefined where the refusal does not show for certain that the request is too large. */
  private async shrinkKnown(setback: Setback): Promise<Remedy | undefined> {
    const { failure, sent } = setback;
    const { overflow } = failure;
    if (!overflow || overflow.kind === "pool-full" || overflow.isWordless) return undefined;
    if (overflow.kind === "over-rate-limit-alone") return this.shrinkForRateLimit(overflow, setback);
    const withFewerImages = overflow.kind === "too-many-bytes" && this.repair("image-bytes", failure, sent);
    if (withFewerImages) return withFewerImages;
    if (this.turn.options.contextGuard && this.overflows.isDoubtful(overflow, sent)) {
      const { prober } = sent.measured.state;
      prober?.askAgain();
      await prober?.askIfDue();
      if (this.overflows.isDoubtful(overflow, sent)) return undefined;
    }
    return this.shrink(overflow, failure, sent);
  }

  /** A 429 passes by itself as a rule, so this one has to fit our request and come twice. */
  private shrinkForRateLimit(overflow: Overflow, { failure, sent, times }: Setback): Remedy | undefined {
    const { tokens, state } = sent.measured;
    const limit = overflow.tokensPerRequest ?? 0;
    const isCredible = 2 * tokens + sent.maxTokens > limit && !state.beliefs.window.contradicts(limit);
    if (!isCredible || !this.turn.options.contextGuard) return undefined;
    return times === 1 ? RESEND : this.overflows.shrink(overflow, failure, sent);
  }

  private shrink(overflow: Overflow, failure: Failure, sent: PreparedRequest): Remedy {
    this.failures = [];
    return this.overflows.shrink(overflow, failure, sent);
  }
}
