/** Deals with refusals that no known wording explains, within one model call: diagnoses them, and acts on the finding. */
import { warn } from "../../output/streams.ts";
import { type Failure, giveUp, isSameFailure } from "../../server/failure.ts";
import { readOverflow } from "../../server/overflow.ts";
import { transient } from "../../server/wordings.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { Diagnosis, type Finding, LEAST_ANSWERS, REFUSALS_IN_A_ROW } from "./diagnosis.ts";
import { Experiments } from "./experiments.ts";
import { nudgeMessage } from "./nudges.ts";
import { type Bound, evidenceOf, type Overflows } from "./overflows.ts";
import { type Action, RESEND, type Remedy } from "./remedy.ts";
import { adopt, type Repair } from "./repairs.ts";

/** A failed attempt, with the two ways to send its request again. */
export interface Setback {
  failure: Failure;
  sent: PreparedRequest;
  /** How often this request has failed in this way. */
  times: number;
  wait(failure: Failure): Remedy;
  /** Without a wait. A failure that may pass still uses up the retry budget. */
  resend(): Remedy;
}

/** The 5xx with which servers and gateways also answer a request that they cannot handle. The others mean "busy". */
const DIAGNOSED_5XX = [500, 502];
/** A request no larger than one that was answered has to be refused this often, before it counts as too large. */
const REFUSALS_AT_ANSWERED_SIZE = 8;

/** For a server whose refusals keep changing, so that each diagnosis is abandoned for the next. */
const MOST_DIAGNOSES = 10;

const NO_CAUSE = {
  outage: "the server also fails a request that it has answered before, so nothing is changed",
  chance: "the server's failures may be chance, so nothing is changed",
  none: "no change to the request makes the server take it",
};
const TOO_LARGE: Record<Bound, string> = {
  prompt: "the server refuses the request for its size",
  "prompt-and-reply": "the server refuses the prompt and the reply limit together for their size",
  history: "the server refuses the content of the older turns, and not their size; they are cut",
};

/** Whatever its status says, a refusal that meets every request is the server's own fault. */
const asOutage = (failure: Failure): Failure => ({ ...failure, ...transient("server_error") });

export class UnexplainedRefusals {
  private readonly experiments: Experiments;
  private diagnosis: Diagnosis | undefined;
  private diagnoses = 0;
  /** A fault that may pass is diagnosed once it has come this often; where that finds nothing, again after twice as many. */
  private diagnoseAt = REFUSALS_IN_A_ROW;
  /** A 4xx that has also met a request which was answered before. */
  private outage: Failure | undefined;
  /** A refusal that has been shown to mean "too large". */
  private meansTooLarge: { failure: Failure; bound: Bound } | undefined;

  /** `onChange` hears that the next request will differ from the refused one. */
  constructor(
    private readonly turn: TurnParts,
    private readonly overflows: Overflows,
    signal: AbortSignal,
    private readonly onChange: () => void,
  ) {
    this.experiments = new Experiments(turn.port, signal);
  }

  /** For a failure that is being diagnosed, or has been. Undefined for any other. */
  async followUp(setback: Setback): Promise<Remedy | undefined> {
    const { failure, sent, times } = setback;
    const { diagnosis, meansTooLarge } = this;
    if (diagnosis?.isAbout(failure)) return this.proceed(diagnosis, setback);
    if (diagnosis && failure.kind === "transient") return setback.wait(failure);
    this.abandon();
    if (!meansTooLarge || !isSameFailure(failure, meansTooLarge.failure)) return undefined;
    // The same words may come by chance as well.
    const isLarger = this.overflows.exceedsAnswered(meansTooLarge.bound, sent);
    const isSure = times >= (isLarger ? REFUSALS_IN_A_ROW : REFUSALS_AT_ANSWERED_SIZE);
    return isSure ? this.shrink(meansTooLarge.bound, setback) : setback.resend();
  }

  /** Undefined where the failure is not one to diagnose, or not yet. */
  async diagnose(setback: Setback): Promise<Remedy | undefined> {
    const { failure, sent, times } = setback;
    // A field's name among other words is no certain objection.
    const isGuess = failure.fields !== undefined;
    const isDue =
      failure.kind === "transient"
        ? DIAGNOSED_5XX.includes(failure.status ?? 0) && times >= this.diagnoseAt
        : failure.kind === "overflow" || (failure.kind === "unexplained" && (!failure.objection || isGuess));
    if (!isDue || !this.turn.options.repairRequests) return undefined;
    const isOutage = isSameFailure(failure, this.outage);
    if (isOutage && times < this.diagnoseAt) return setback.wait(asOutage(failure));
    if (this.experiments.remaining <= LEAST_ANSWERS || ++this.diagnoses > MOST_DIAGNOSES) {
      if (isOutage) return setback.wait(asOutage(failure));
      return failure.overflow?.isWordless ? giveUp(failure) : undefined;
    }
    // Refusals during an outage are no evidence against the request.
    this.diagnosis = new Diagnosis(this.turn, this.experiments, sent, failure, isOutage ? 1 : times);
    return this.proceed(this.diagnosis, setback);
  }

  /** The server took the unchanged request, or refused it for a known reason, or the call is over. */
  abandon(finding = "the refusal did not come again, so nothing is changed"): void {
    if (this.diagnosis) this.experiments.report(finding);
    this.diagnosis = undefined;
  }

  private async proceed(diagnosis: Diagnosis, setback: Setback): Promise<Remedy> {
    const { done, value } = await diagnosis.steps.next();
    const { policyRefusal } = this.experiments;
    if (policyRefusal) {
      this.abandon("the provider refused an experiment on grounds of policy, so nothing is changed");
      return giveUp(policyRefusal);
    }
    if (!done) return value ? setback.wait(value) : setback.resend();
    this.diagnosis = undefined;
    return this.actOn(value, diagnosis.refusal, setback);
  }

  private actOn(finding: Finding, refusal: Failure, setback: Setback): Remedy {
    [this.diagnoseAt, this.outage] = [REFUSALS_IN_A_ROW, undefined];
    if (finding.kind === "repairs") return this.repair(finding.repairs, refusal, setback.sent);
    if (finding.kind === "size") {
      this.experiments.report(TOO_LARGE[finding.bound]);
      this.meansTooLarge = { failure: refusal, bound: finding.bound };
      return this.shrink(finding.bound, setback);
    }
    this.experiments.report(NO_CAUSE[finding.kind]);
    this.diagnoseAt = 2 * setback.times;
    if (refusal.kind === "transient") return setback.wait(refusal);
    if (!refusal.overflow || refusal.overflow.isWordless) {
      if (finding.kind !== "outage") return giveUp(refusal);
      this.outage = setback.failure;
      return setback.wait(asOutage(refusal));
    }
    // Even the opening was refused with a figure, so the window has really shrunk.
    const { window } = refusal.overflow;
    const { beliefs } = setback.sent.measured.state;
    if (window && finding.kind === "outage") beliefs.window.state("refusal", window, evidenceOf(refusal));
    this.onChange();
    return this.overflows.shrink(refusal.overflow, refusal, setback.sent);
  }

  /** The refusal's figures count now, whatever its status. */
  private shrink(bound: Bound, { failure, sent }: Setback): Remedy {
    const known = readOverflow({ message: failure.message });
    const isUsable = (known?.window || known?.kind === "pool-full") && !this.overflows.isDoubtful(known, sent);
    this.onChange();
    return this.overflows.shrink(isUsable && bound !== "history" ? known : bound, failure, sent);
  }

  private repair(repairs: Repair[], refusal: Failure, { measured }: PreparedRequest): Action {
    const { beliefs } = measured.state;
    const evidence = `an experiment, after being ${evidenceOf(refusal)}`;
    const outcome = adopt(repairs, beliefs, { basis: "inferred", evidence });
    this.experiments.report(outcome);
    if (repairs.some(({ rules }) => rules?.omittedTools)) warn(`${outcome}; to use it, simplify its schema`);
    const objection = repairs[0]?.recurs;
    if (objection) beliefs.provenObjections.push({ failure: refusal, objection });
    this.overflows.latest = undefined;
    this.onChange();

    const edits = repairs.flatMap(({ setAside }) => setAside ?? []);
    const nudge = repairs[0]?.nudge;
    if (nudge) return async () => void (await this.turn.port.record(nudgeMessage(nudge)));
    return edits.length > 0 ? () => ({ kind: "edits", edits }) : RESEND;
  }
}
