/** Chooses what to do about each attempt that brought no whole reply, within one model call. */

import { type Failure, isSameFailure } from "../../server/failure.ts";
import { type Overflow, readOverflow } from "../../server/overflow.ts";
import type { Objection } from "../../server/wordings.ts";
import type { AttemptResult } from "../../shapes/attempt.ts";
import type { GiveUp } from "../../shapes/events.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest, TooLarge } from "../prepare.ts";
import type { Unfinished } from "../verdict.ts";
import { Diagnosis } from "./diagnosis.ts";
import { Nudges } from "./nudges.ts";
import { evidenceOf, Overflows } from "./overflows.ts";
import { RESEND, type Remedy } from "./remedy.ts";
import { Retries } from "./retries.ts";
import { shapeFor } from "./shapes.ts";

/** The same 500 this many times running is diagnosed; if the server was at fault, again after twice as many. */
const FIRST_DIAGNOSIS_OF_500 = 3;
/** An outage can end and return by chance, so a cure for a 500 has to be confirmed this often. */
const CONFIRMATIONS_OF_500 = 2;

const giveUp = ({ failureClass, message }: Failure): GiveUp => ({
  reason: "provider_error",
  failure: failureClass,
  cause: message,
});

export class Remedies {
  private readonly retries: Retries;
  private readonly nudges: Nudges;
  private readonly overflows: Overflows;
  private readonly diagnosis: Diagnosis;
  /** The latest failure, and how many times running it has come. */
  private streak: { failure: Failure; length: number } | undefined;
  private diagnose500At = FIRST_DIAGNOSIS_OF_500;
  private confirmations = 0;
  /** A refusal that an experiment has shown to mean "too large". */
  private meansTooLarge: Failure | undefined;

  constructor(
    private readonly turn: TurnParts,
    signal: AbortSignal,
  ) {
    this.retries = new Retries(() => turn.port.config.retryPolicy(turn.options.retryBudget), turn.port.emit, signal);
    this.nudges = new Nudges(turn);
    this.overflows = new Overflows(turn);
    this.diagnosis = new Diagnosis(turn, signal);
  }

  /** The refused request that the next one has to be smaller than. */
  get tooLarge(): TooLarge | undefined {
    return this.overflows.latest;
  }

  async choose(problem: Failure | Unfinished, sent: PreparedRequest, result: AttemptResult): Promise<Remedy> {
    if (problem.kind === "unfinished") return this.nudges.askAgain(problem, sent, result.message);
    const length = isSameFailure(problem, this.streak?.failure) ? (this.streak?.length ?? 0) + 1 : 1;
    this.streak = { failure: problem, length };
    const wait = (failure: Failure): Remedy => this.retries.wait(failure, sent.measured.state, result.silentMs);

    if (this.diagnosis.confirms(problem)) {
      const isConfirmed = problem.status !== 500 || ++this.confirmations >= CONFIRMATIONS_OF_500;
      return isConfirmed ? this.cure(problem, sent) : wait(problem);
    }
    if (isSameFailure(problem, this.meansTooLarge)) return this.shrinkUnexplained(problem, sent);
    const known =
      (problem.objection && this.repair(problem.objection, problem, sent)) || (await this.shrink(problem, sent));
    if (known) return known;

    const isUnexplained = (problem.kind === "unexplained" && !problem.objection) || problem.kind === "overflow";
    const isStubborn500 = problem.status === 500 && length >= this.diagnose500At;
    if ((isUnexplained || isStubborn500) && this.diagnosis.isPossible) return this.diagnose(problem, sent, wait);
    if (problem.kind === "overflow" && problem.overflow) return this.overflows.shrink(problem.overflow, problem, sent);
    return problem.kind === "transient" ? wait(problem) : giveUp(problem);
  }

  answered(sent: PreparedRequest): void {
    this.overflows.answered(sent);
    this.diagnosis.end();
    this.streak = undefined;
  }

  end(finalError: string | undefined): void {
    this.diagnosis.end();
    this.retries.end(finalError);
  }

  /** Undefined where the refusal does not show for certain that the request is too large. */
  private async shrink(failure: Failure, sent: PreparedRequest): Promise<Remedy | undefined> {
    const { overflow } = failure;
    if (!overflow || overflow.kind === "pool-full") return undefined;
    if (overflow.kind === "over-rate-limit-alone") return this.shrinkForRateLimit(overflow, failure, sent);
    const withoutImages = overflow.kind === "too-many-bytes" && this.repair("image", failure, sent);
    if (withoutImages) return withoutImages;
    if (this.turn.options.contextGuard && this.overflows.isDoubtful(overflow, sent)) {
      const { prober } = sent.measured.state;
      prober?.askAgain();
      await prober?.askIfDue();
      if (this.overflows.isDoubtful(overflow, sent)) return undefined;
    }
    return this.overflows.shrink(overflow, failure, sent);
  }

  /** A 429 passes by itself as a rule, so this one has to fit our request and come twice. */
  private shrinkForRateLimit(overflow: Overflow, failure: Failure, sent: PreparedRequest): Remedy | undefined {
    const { tokens, state } = sent.measured;
    const limit = overflow.tokensPerRequest ?? 0;
    const isCredible = 2 * tokens + sent.maxTokens > limit && !state.beliefs.window.contradicts(limit);
    if (!isCredible || !this.turn.options.contextGuard) return undefined;
    return this.streak?.length === 1 ? RESEND : this.overflows.shrink(overflow, failure, sent);
  }

  /** For a refusal that an experiment has explained. Its figures count now, whatever its status. */
  private shrinkUnexplained(failure: Failure, sent: PreparedRequest): Remedy {
    const known = readOverflow({ message: failure.message });
    const isUsable = known && !this.overflows.isDoubtful(known, sent);
    return this.overflows.shrink(isUsable ? known : { kind: "prompt-too-long" }, failure, sent);
  }

  private repair(objection: Objection, failure: Failure, sent: PreparedRequest): Remedy | undefined {
    const shape = this.turn.options.repairRequests ? shapeFor(objection, this.turn, sent) : undefined;
    if (!shape) return undefined;
    shape.adopt({ basis: "stated", evidence: evidenceOf(failure) });
    // The repaired request is a new one, which need not be smaller than one that was refused before.
    this.overflows.latest = undefined;
    return () => void this.turn.port.emit({ type: "intervention", kind: "repair", message: shape.outcome });
  }

  private async diagnose(refusal: Failure, sent: PreparedRequest, wait: (failure: Failure) => Remedy): Promise<Remedy> {
    this.diagnosis.end();
    if (refusal.status === 500) [this.diagnose500At, this.confirmations] = [this.diagnose500At * 2, 0];
    const finding = await this.diagnosis.examine(refusal, sent);
    if (finding.kind === "candidate") return RESEND;
    const other = finding.kind === "server" ? finding.failure : undefined;
    if (refusal.kind === "transient") return wait(refusal);
    if (other?.kind === "transient") return wait(other);
    if (!refusal.overflow) return giveUp(refusal);
    // The smaller control was refused with a figure too, so the window has really shrunk.
    const window = other?.overflow?.window;
    if (window) sent.measured.state.beliefs.window.state("refusal", window, evidenceOf(refusal));
    return this.overflows.shrink(refusal.overflow, refusal, sent);
  }

  private async cure(refusal: Failure, sent: PreparedRequest): Promise<Remedy> {
    const action = await this.diagnosis.adopt(sent);
    [this.streak, this.diagnose500At] = [undefined, FIRST_DIAGNOSIS_OF_500];
    if (action !== "size") {
      this.overflows.latest = undefined;
      return action;
    }
    this.meansTooLarge = refusal;
    return this.shrinkUnexplained(refusal, sent);
  }
}
