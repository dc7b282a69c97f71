/** Parts the run's clock into time that the model had, and time that faults took: failed attempts, waits, experiments and silence. */
import type { Options } from "../config/options.ts";
import type { Failure } from "../server/failure.ts";
import type { Attempt, AttemptResult, MeteredRequest } from "../shapes/attempt.ts";
import type { Totals } from "../shapes/events.ts";
import { FAILURES, type FailureClass } from "../shapes/failures.ts";
import type { AssistantMessageEvent } from "../shapes/types.ts";
import { judge, lacksFinish } from "../turn/verdict.ts";
import { toMillisecond } from "../util/async.ts";
import type { Ending } from "./ending.ts";
import { ServerSpeed } from "./server-speed.ts";

type Fault = Pick<Failure, "failureClass" | "message">;

/** A stretch of time that a fault took, in epoch milliseconds. */
export interface Loss extends Fault {
  from: number;
  to: number;
}

/** For each class of fault: the time that it took, and its latest message. */
export type Losses = Partial<Record<FailureClass, { seconds: number; message: string }>>;

/** A run that has lost more of its deadline than this did not measure the model. */
const MOST_LOST_SHARE = 0.1;
/** Silence is a fault only beyond this many times what the server's speed predicts. */
const SLOWNESS_FACTOR = 3;
/** However quick a server has been, a request that the run's end cuts short is given this long. */
const LEAST_PATIENCE_MS = 1000;

const SILENCE: Fault = { failureClass: "stalled", message: "the server sent nothing" };
const REFUSAL: Fault = { failureClass: "bad_request", message: "the server refused a request" };

/** The one clock that a run shares with its children in other processes. */
const STARTED_AT = Date.now() - performance.now();
const epochMs = (): number => STARTED_AT + performance.now();

/** Hosted APIs open a block of thinking and may stream none of it. */
function thinksUnseen({ message }: AttemptResult): boolean {
  const block = message.content.at(-1);
  return block?.type === "thinking" && block.thinking === "";
}

export class LostTime {
  /** Of all the starts of a restartable job. */
  losses: Losses = {};
  /** The latest fault, from a failed attempt until the model call is over. All time in between is lost to it. */
  private fault: Fault | undefined;
  private bookedUntil = 0;
  private inFlight = 0;
  private ownSeconds = 0;
  /** In epoch milliseconds. Up to here, time has been counted as lost, or was the model's since a turn got its reply. */
  private accountedUntil = 0;
  /** By model and server. */
  private readonly speeds = new Map<string, ServerSpeed>();

  constructor(
    private readonly options: Options,
    private readonly totals: Totals,
    private readonly stopped: AbortSignal,
    private readonly onLoss: (loss: Loss) => void,
  ) {
    stopped.addEventListener("abort", () => this.endFault());
  }

  /** Starts an attempt, and books its time as it ends. */
  watch(sent: MeteredRequest, start: () => Attempt): Attempt {
    this.bookWait();
    const startedAt = performance.now();
    const attempt = start();
    this.inFlight++;
    let [heardAt, longestSilenceMs] = [startedAt, 0];
    async function* events(): AsyncGenerator<AssistantMessageEvent> {
      for await (const event of attempt.events) {
        if ("delta" in event) {
          const now = performance.now();
          [heardAt, longestSilenceMs] = [now, Math.max(longestSilenceMs, now - heardAt)];
        }
        yield event;
      }
    }
    const result = attempt.result.then((result) => {
      this.inFlight--;
      this.bookedUntil = performance.now();
      // A reply that comes in one piece ends before its events are read.
      const silenceMs = Math.max(longestSilenceMs, this.bookedUntil - heardAt);
      this.bookAttempt(sent, result, this.bookedUntil - startedAt, silenceMs);
      return result;
    });
    return { ...attempt, events: events(), result };
  }

  /** Brings the totals up to now. */
  bookWait(): void {
    const now = performance.now();
    if (this.fault && this.inFlight === 0) this.book(this.fault, now - this.bookedUntil);
    this.bookedUntil = now;
  }

  /** Nothing is being retried any more. */
  endFault(): void {
    this.bookWait();
    this.fault = undefined;
  }

  /** Takes a child's losses too. Time that several lose together counts once. */
  add({ failureClass, message, from, to }: Loss): void {
    const seconds = (to - Math.max(from, this.accountedUntil)) / 1000;
    if (seconds <= 0) return;
    this.accountedUntil = to;
    this.losses[failureClass] = { seconds: (this.losses[failureClass]?.seconds ?? 0) + seconds, message };
    this.ownSeconds += seconds;
    this.totals.lostSeconds = toMillisecond(this.ownSeconds);
  }

  /** Makes a failure of a deadline that was reached with too much of it lost. */
  blame(ending: Ending): Ending {
    const losses = Object.entries(this.losses).sort(([, a], [, b]) => b.seconds - a.seconds);
    const lost = toMillisecond(losses.reduce((sum, [, { seconds }]) => sum + seconds, 0));
    const [worst] = losses;
    if (ending.reason !== "deadline" || !worst || lost <= this.options.deadline * MOST_LOST_SHARE) return ending;
    const cause = `${ending.cause}, with ${Number(lost.toFixed(1))} s of it lost, most of all to this: ${worst[1].message}; run again when the server has recovered`;
    return { reason: "provider_error", failure: worst[0] as FailureClass, cause };
  }

  private bookAttempt(sent: MeteredRequest, result: AttemptResult, durationMs: number, silenceMs: number): void {
    const speed = this.speedOf(sent);
    const patienceMs = (): number =>
      thinksUnseen(result) ? Number.POSITIVE_INFINITY : SLOWNESS_FACTOR * speed.predictMs(sent);
    const fault = this.faultIn(sent, result);
    if (fault) {
      this.book(fault, result.interruption === "stall" ? durationMs - patienceMs() : durationMs);
      if (!this.stopped.aborted) this.fault = fault;
    } else if (sent.request.isExperiment) this.book(this.fault ?? REFUSAL, durationMs);
    else if (result.message.stopReason !== "aborted") {
      if (sent.purpose === "turn") {
        [this.fault, this.accountedUntil] = [undefined, epochMs()];
        speed.answered(sent, silenceMs);
      }
    } else if (this.stopped.aborted) this.book(SILENCE, result.silentMs - Math.max(LEAST_PATIENCE_MS, patienceMs()));
  }

  /** A broken reply is the model's own doing, and a request that is too large is cured by a cut that was due anyway. */
  private faultIn({ request }: MeteredRequest, result: AttemptResult): Fault | undefined {
    const brokeOff = this.options.strictCalls && lacksFinish(result) && !result.closedStream;
    if (result.message.stopReason !== "error" && !brokeOff) return undefined;
    const verdict = judge(result, request, "closed-stream");
    return "failureClass" in verdict && FAILURES[verdict.failureClass].blame !== "model" ? verdict : undefined;
  }

  private book({ failureClass, message }: Fault, ms: number): void {
    if (ms <= 0) return;
    const to = epochMs();
    const loss = { failureClass, message, from: to - ms, to };
    this.add(loss);
    this.onLoss(loss);
  }

  private speedOf({ request: { model } }: MeteredRequest): ServerSpeed {
    const key = `${model.provider}/${model.id}/${model.baseUrl}`;
    const speed = this.speeds.get(key) ?? new ServerSpeed();
    this.speeds.set(key, speed);
    return speed;
  }
}
