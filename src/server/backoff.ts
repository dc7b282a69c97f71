import type { RetryPolicy } from "../shapes/attempt.ts";
import { CONNECT_TIMEOUT_MS } from "../transport/http.ts";
import type { Failure } from "./failure.ts";

/** Waits stop doubling at this many times the first: 30 s with pi's default of 2 s. */
const LONGEST_WAIT_FACTOR = 15;
/** Each wait is longer by up to this share, so that runs which failed together do not come back together. */
const JITTER = 0.25;
/** A server that never answered is probably a wrong address. With one more 10 s connect timeout, this stays under 30 s. */
const NEVER_REACHED_BUDGET_MS = 18_000;

/** Every failed attempt counts as at least this, so that the budget ends even with no waits. */
const LEAST_ATTEMPT_MS = 10;

/** The waits between the failed attempts of one request. */
export class Backoff {
  retries = 0;
  /** When the run began to try this address, as far as that counts against one that never answers. */
  private tryingSince: number | undefined;
  /** Time spent waiting, and in attempts that made no progress. */
  private spentMs = 0;

  constructor(private readonly policy: RetryPolicy) {}

  /** The next wait in milliseconds, or undefined when it is time to give up. */
  next(failure: Failure, serverHasAnswered: boolean, silentMs: number): number | undefined {
    const { budgetMs, baseDelayMs, maxRetries, maxAskedDelayMs } = this.policy;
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

  /** Counts a failed attempt that no wait follows. False once the budget is spent. */
  spend(silentMs: number): boolean {
    this.spentMs += silentMs;
    return this.spentMs < this.policy.budgetMs;
  }

  /** How many retries the policy allows in all, if every attempt fails at once. */
  get mostRetries(): number {
    const { budgetMs, baseDelayMs, maxRetries } = this.policy;
    const doublings = Math.ceil(Math.log2(LONGEST_WAIT_FACTOR));
    return Math.min(maxRetries, doublings + Math.ceil(budgetMs / (Math.max(baseDelayMs, 1) * LONGEST_WAIT_FACTOR)));
  }
}
