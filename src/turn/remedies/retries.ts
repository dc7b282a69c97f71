/** Waits out a failure that may pass, within one model call or one summary. */
import { setTimeout as sleep } from "node:timers/promises";
import { Backoff } from "../../server/backoff.ts";
import type { Failure } from "../../server/failure.ts";
import type { RetryPolicy } from "../../shapes/attempt.ts";
import type { Emit } from "../../shapes/events.ts";
import { MAX_TIMER_MS } from "../../util/async.ts";
import type { ModelState } from "../model-state.ts";
import { giveUp, RESEND, type Remedy } from "./remedy.ts";

export class Retries {
  /** Made at the first failure, since most calls have none. */
  private backoff: Backoff | undefined;

  constructor(
    private readonly policy: () => RetryPolicy,
    private readonly emit: Emit,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** `silentMs` is how long the attempt had gone without progress when it failed. */
  wait(failure: Failure, state: ModelState, silentMs: number): Remedy {
    this.backoff ??= new Backoff(this.policy());
    const delayMs = this.backoff.next(failure, state.beliefs.wasReached, silentMs);
    const { retries: attempt, mostRetries } = this.backoff;
    if (delayMs === undefined) {
      return giveUp({
        ...failure,
        message: failure.message + (attempt > 0 ? ` (gave up after ${attempt + 1} tries)` : ""),
      });
    }
    if (failure.unreachable) state.prober?.askAgain();
    return async (): Promise<undefined> => {
      const maxAttempts = Math.max(attempt, mostRetries);
      this.emit({ type: "auto_retry_start", attempt, maxAttempts, delayMs, errorMessage: failure.message });
      await sleep(Math.min(delayMs, MAX_TIMER_MS), undefined, { signal: this.signal }).catch(() => {});
    };
  }

  /** For a server that is answering other requests, so that no wait is due. The failed attempt's time still counts. */
  resend(failure: Failure, silentMs: number): Remedy {
    this.backoff ??= new Backoff(this.policy());
    return this.backoff.spend(silentMs) ? RESEND : giveUp(failure);
  }

  /** Closes pi's pair of retry events. */
  end(finalError: string | undefined): void {
    const attempt = this.backoff?.retries ?? 0;
    if (attempt > 0) this.emit({ type: "auto_retry_end", success: finalError === undefined, attempt, finalError });
  }
}
