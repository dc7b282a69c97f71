/**
 * Finds by experiment why one request is refused. The model call goes on sending that request unchanged in between,
 * and abandons the diagnosis at the first answer to it.
 */
import { type Failure, isSameFailure } from "../../server/failure.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { type Candidate, Candidates, fewest, highest } from "./candidates.ts";
import { Evidence, type Experiment, type Experiments, type Steps } from "./experiments.ts";
import type { Bound } from "./overflows.ts";
import type { Repair } from "./repairs.ts";
import { type Control, Variants } from "./variants.ts";

type Cause = { kind: "repairs"; repairs: Repair[] } | { kind: "size"; bound: Bound };

/** "outage": the server also fails what it has answered before. "chance": a change was answered, but not reliably. */
export type Finding = Cause | { kind: "outage" | "chance" | "none" };

/** A cause, with a request that is answered if it is the true one. */
type Suspicion = { cause: Cause; control: Experiment };

/** Three in a row reach every replica of a round robin over two or three. */
export const REFUSALS_IN_A_ROW = 3;
/** How often the control is answered before a cause is looked for. A 5xx is the likelier to come by chance. */
const ANSWERS_FIRST = { "4xx": 3, "5xx": 6 };
/** With fewer answers than this, no bearable number of refusals rules out chance. */
export const LEAST_ANSWERS = 6;
const MOST_REFUSALS = 60;
/** How often the refused request goes between two controls, in a rhythm that no round robin has. */
const GAPS = [1, 2, 3];
/** An answer is never a matter of chance, but a refusal can be. So the padded control has to be refused this often. */
const REFUSALS_FOR_SIZE = 4;
/** For an experiment whose failure may be chance. */
const MOST_TRIES = 3;

export class Diagnosis {
  readonly steps: Steps<Finding>;
  private readonly evidence: Evidence;
  private readonly variants: Variants;
  private readonly isTransient: boolean;
  private gaps = 0;

  /** `refusal` has come `times` times so far. */
  constructor(
    private readonly turn: TurnParts,
    private readonly experiments: Experiments,
    private readonly sent: PreparedRequest,
    readonly refusal: Failure,
    times: number,
  ) {
    this.evidence = new Evidence(times);
    this.variants = new Variants(turn, sent);
    this.isTransient = refusal.kind === "transient";
    this.steps = this.examine();
  }

  /** A 4xx blames the request whatever its words. A 500 in other words is another fault. */
  isAbout(failure: Failure): boolean {
    const { refusal } = this;
    if (this.isTransient) return isSameFailure(failure, refusal);
    return failure.kind === refusal.kind && !failure.objection === !refusal.objection;
  }

  private async *examine(): Steps<Finding> {
    const { evidence, variants } = this;
    yield* this.resend(REFUSALS_IN_A_ROW - evidence.refusals);
    const control = yield* this.findControl();
    if (!control && variants.lastAnswered && this.isTransient) return { kind: "outage" };
    while (control && evidence.answers < ANSWERS_FIRST[this.isTransient ? "5xx" : "4xx"]) {
      if (this.experiments.remaining === 0) return { kind: "outage" };
      yield* this.resendBetweenControls();
      yield* this.sendControl(control);
    }

    const candidates = new Candidates(this.turn, this.sent, control);
    const suspicion =
      (control && (yield* this.testSize(control, candidates))) ??
      (yield* this.firstCure(candidates.list(this.refusal, variants.smallLimit))) ??
      (control && (yield* this.testOlderTurns()));
    // The fault may have passed meanwhile.
    yield* this.resend(1);
    if (!suspicion) return { kind: !control && variants.lastAnswered ? "outage" : "none" };
    while (!evidence.rulesOutChance) {
      if (evidence.refusals >= MOST_REFUSALS) return { kind: "chance" };
      yield* this.sendControl(suspicion.control);
      yield* this.resendBetweenControls();
    }
    const { beliefs } = this.sent.measured.state;
    // The server no longer takes what it once did, so its earlier answers say nothing of its window.
    const hasShrunk = suspicion.cause.kind === "size" && variants.lastAnswered && control !== variants.lastAnswered;
    if (hasShrunk) beliefs.forgetSizesAnswered();
    return suspicion.cause;
  }

  /** The last answered request if the server still takes it, or else the opening. */
  private async *findControl(): Steps<Control | undefined> {
    const { lastAnswered, opening } = this.variants;
    // A 5xx is sure to be diagnosed again later, and a 4xx is not.
    for (let round = this.isTransient ? 1 : 2; round > 0; round--) {
      if (lastAnswered && (yield* this.isControlAnswered(lastAnswered))) return lastAnswered;
      if (!opening || !(yield* this.isControlAnswered(opening))) continue;
      yield* this.resend(1);
      return lastAnswered && (yield* this.isControlAnswered(lastAnswered)) ? lastAnswered : opening;
    }
    return undefined;
  }

  /** Size is the cause only if a request with nothing else wrong is refused at that size. */
  private async *testSize(control: Control, candidates: Candidates): Steps<Suspicion | undefined> {
    const { variants } = this;
    if (!this.turn.options.contextGuard || !variants.isLargerThan(control)) return undefined;
    const padded = variants.padded(control);
    if (!(yield* this.isRefused(padded, 1))) return undefined;
    // A smaller reply limit would only put off a full pool.
    const withSmallLimit = this.refusal.overflow?.kind === "pool-full" ? undefined : variants.withSmallLimit(padded);
    if (yield* this.isRefused(withSmallLimit ?? padded, REFUSALS_FOR_SIZE - 1)) {
      return { cause: { kind: "size", bound: "prompt" }, control };
    }
    if (!withSmallLimit || !(yield* this.isRefused(padded, REFUSALS_FOR_SIZE - 1))) return undefined;
    const lowered = yield* this.firstCure([candidates.lowerLimit(variants.smallLimit)]);
    if (lowered) return lowered;
    // Everything points at the sum by now, so one refusal of this is more likely chance.
    const lowest = variants.withSmallLimit(variants.unchanged) as Experiment;
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      if (yield* this.isTaken(lowest)) return { cause: { kind: "size", bound: "prompt-and-reply" }, control };
    }
    return undefined;
  }

  private async *firstCure(candidates: Candidate[]): Steps<Suspicion | undefined> {
    const { variants } = this;
    for (const { repairs: tried, higher = [], besides = [] } of candidates) {
      const cures = (repairs: Repair[]): Steps<boolean> => this.cures([...besides, ...repairs]);
      if (tried.length === 0 || !(yield* cures(tried))) continue;
      const made = tried.filter(
        ({ rules }) => rules?.omittedFields?.every((name) => variants.fieldsSent.includes(name)) ?? true,
      );
      if (made.length === 0) continue;
      const raised = yield* highest(higher, cures);
      const needed = raised ? [raised] : yield* fewest(made, cures);
      const isAlone = besides.length === 0 || (yield* this.cures(needed));
      const milder = isAlone ? [] : yield* fewest(besides, (some) => this.cures([...some, ...needed]));
      const repairs = [...milder, ...needed];
      return { cause: { kind: "repairs", repairs }, control: await variants.repaired(repairs) };
    }
    return undefined;
  }

  /** The last resort, for a limit on something that only a long history has, such as its number of messages. */
  private async *testOlderTurns(): Steps<Suspicion | undefined> {
    const { items } = this.sent.measured;
    const newest = items.findLastIndex(({ source }) => source.role === "assistant");
    const kept = items.filter(({ status }, at) => at >= newest || status === "task" || status === "carried");
    if (kept.length === items.length || !this.turn.options.contextGuard) return undefined;
    const control = await this.variants.holding(kept.map(({ shown }) => shown));
    return (yield* this.isTaken(control)) ? { cause: { kind: "size", bound: "history" }, control } : undefined;
  }

  private async *cures(repairs: Repair[]): Steps<boolean> {
    return this.canSearch && (yield* this.isTaken(await this.variants.repaired(repairs)));
  }

  /** The search leaves enough experiments for ruling out chance. */
  private get canSearch(): boolean {
    return this.experiments.remaining > Math.max(0, LEAST_ANSWERS - this.evidence.answers);
  }

  private async *isTaken(experiment: Experiment): Steps<boolean> {
    return this.canSearch && (yield* this.send(experiment, MOST_TRIES)) === "answered";
  }

  private async *isRefused(experiment: Experiment, times: number): Steps<boolean> {
    for (let n = 0; n < times; n++) if ((yield* this.send(experiment)) !== "refused") return false;
    return true;
  }

  private async *isControlAnswered(control: Experiment): Steps<boolean> {
    const outcome = yield* this.send(control);
    if (outcome !== "untested") this.evidence.addControl(outcome === "answered");
    return outcome === "answered";
  }

  /** A server that fails a control with a 5xx is given time. */
  private async *sendControl(control: Experiment): Steps<void> {
    if (this.experiments.remaining === 0 || (yield* this.isControlAnswered(control))) return;
    if (this.isTransient) yield* this.resend(1, this.refusal);
  }

  /** A failure that may pass, and is not the one in question, shows nothing. It is waited out. */
  private async *send(
    experiment: Experiment,
    tries = Number.POSITIVE_INFINITY,
  ): Steps<"answered" | "refused" | "other" | "untested"> {
    for (let left = tries; left > 0 && this.experiments.remaining > 0; left--) {
      const failure = await this.experiments.send(experiment);
      if (!failure) return "answered";
      if (this.isAbout(failure)) return "refused";
      if (failure.kind !== "transient") return "other";
      yield* this.resend(1, failure);
    }
    return "untested";
  }

  private resendBetweenControls(): Steps<void> {
    return this.resend(GAPS[this.gaps++ % GAPS.length] as number);
  }

  private async *resend(times: number, waitingOut?: Failure): Steps<void> {
    for (let n = 0; n < times; n++) {
      yield waitingOut;
      this.evidence.refusals++;
    }
  }
}
