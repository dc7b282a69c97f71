/** Waits out a failure that may pass, within one model call or one summary. */
import { setTimeout as sleep } from "node:timers/promises";
import type { RetryPolicy } from "../shapes/attempt.ts";
import type { Emit, GiveUp } from "../shapes/events.ts";
import { CONNECT_TIMEOUT_MS } from "../transport/http.ts";
import { MAX_TIMER_MS } from "../util/async.ts";
import type { Beliefs } from "./beliefs.ts";
import { type Failure, giveUp } from "./failure.ts";
import type { Prober } from "./probe.ts";

/** Waits stop doubling at this many times the first: 30 s with pi's default of 2 s. */
const LONGEST_WAIT_FACTOR = 15;
/** Each wait is longer by up to this share, so that runs which failed together do not come back together. */
const JITTER = 0.25;
/** A server that never answered is probably a wrong address. With one more 10 s connect timeout, this stays under 30 s. */
const NEVER_REACHED_BUDGET_MS = 18_000;

/** Every failed attempt counts as at least this, so that the budget ends even with no waits. */
const LEAST_ATTEMPT_MS = 10;

export class Retries {
  private retries = 0;
  /** When the run began to try this address, as far as that counts against one that never answers. */
  private tryingSince: number | undefined;
  /** Time spent waiting, and in attempts that made no progress. */
  private spentMs = 0;

  /** `policy` is read only after a failure, since most calls have none. */
  constructor(
    private readonly policy: () => RetryPolicy,
    private readonly emit: Emit,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** The next wait in milliseconds, or undefined when it is time to give up. */
  private next(failure: Failure, serverHasAnswered: boolean, silentMs: number): number | undefined {
    const { budgetMs, baseDelayMs, maxRetries, maxAskedDelayMs } = this.policy();
    const now = performance.now();
    // The first failure is free, since one stall alone can be longer than the whole budget.
    if (this.tryingSince !== undefined) this.spentMs += Math.max(silentMs, LEAST_ATTEMPT_MS);
    // A connection that broke after a long wait did reach something, so that wait does not count.
    this.tryingSince ??= now - Math.min(silentMs, CONNECT_TIMEOUT_MS) - (failure.waitedMs ?? 0);
    const left = budgetMs - this.spentMs;
    if (left <= 0 || this.retries >= maxRetries) return undefined;

    const own = baseDelayMs * Math.min(2 ** this.retries, LONGEST_WAIT_FACTOR) * (1 + JITTER * Math.random());
    const wait = Math.ceil(Math.min(left, Math.max(own, Math.min(failure.retryAfterMs ?? 0, maxAskedDelayMs))));
    if (failure.unreachable && !serverHasAnswered && now + wait - this.tryingSince > NEVER_REACHED_BUDGET_MS)
      return undefined;
    this.retries++;
    this.spentMs += wait;
    return wait;
  }

  /** How many retries the policy allows in all, if every attempt fails at once. */
  private get mostRetries(): number {
    const { budgetMs, baseDelayMs, maxRetries } = this.policy();
    const doublings = Math.ceil(Math.log2(LONGEST_WAIT_FACTOR));
    return Math.min(maxRetries, doublings + Math.ceil(budgetMs / (Math.max(baseDelayMs, 1) * LONGEST_WAIT_FACTOR)));
  }

  /** `silentMs` is how long the attempt had gone without progress when it failed. */
  wait(
    failure: Failure,
    state: { beliefs: Beliefs; prober?: Prober },
    silentMs: number,
  ): GiveUp | (() => Promise<undefined>) {
    const delayMs = this.next(failure, state.beliefs.wasReached, silentMs);
    const { retries: attempt, mostRetries } = this;
    const tries = attempt > 0 ? ` (gave up after ${attempt + 1} tries)` : "";
    if (delayMs === undefined) return giveUp({ ...failure, message: failure.message + tries });
    if (failure.unreachable) state.prober?.askAgain();
    return async (): Promise<undefined> => {
      const maxAttempts = Math.max(attempt, mostRetries);
      this.emit({ type: "auto_retry_start", attempt, maxAttempts, delayMs, errorMessage: failure.message });
      await sleep(Math.min(delayMs, MAX_TIMER_MS), undefined, { signal: this.signal }).catch(() => {});
    };
  }

  /** For a server that is answering other requests, so that no wait is due. The failed attempt's time still counts. */
  mayResend(silentMs: number): boolean {
    this.spentMs += silentMs;
    return this.spentMs < this.policy().budgetMs;
  }

  /** Closes pi's pair of retry events. */
  end(finalError: string | undefined): void {
    const attempt = this.retries;
    if (attempt > 0) this.emit({ type: "auto_retry_end", success: finalError === undefined, attempt, finalError });
  }
}
