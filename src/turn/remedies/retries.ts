/** Waits out a failure that may pass, within one model call. */
import { setTimeout as sleep } from "node:timers/promises";
import { Backoff } from "../../server/backoff.ts";
import type { Failure } from "../../server/failure.ts";
import { MAX_TIMER_MS } from "../../util/async.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import type { Remedy } from "./remedy.ts";

export class Retries {
  /** Made at the first failure, since most calls have none. */
  private backoff: Backoff | undefined;

  constructor(
    private readonly turn: TurnParts,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** `silentMs` is how long the attempt had gone without progress when it failed. */
  wait(failure: Failure, { measured: { state } }: PreparedRequest, silentMs: number): Remedy {
    this.backoff ??= new Backoff(this.turn.port.config.retryPolicy(this.turn.options.retryBudget));
    const delayMs = this.backoff.next(failure, state.beliefs.wasReached, silentMs);
    const { retries: attempt, mostRetries } = this.backoff;
    if (delayMs === undefined) {
      const cause = failure.message + (attempt > 0 ? ` (gave up after ${attempt + 1} tries)` : "");
      return { reason: "provider_error", failure: failure.failureClass, cause };
    }
    if (failure.unreachable) state.prober?.askAgain();
    return async (): Promise<undefined> => {
      const maxAttempts = Math.max(attempt, mostRetries);
      this.turn.port.emit({ type: "auto_retry_start", attempt, maxAttempts, delayMs, errorMessage: failure.message });
      await sleep(Math.min(delayMs, MAX_TIMER_MS), undefined, { signal: this.signal }).catch(() => {});
    };
  }

  /** Closes pi's pair of retry events. */
  end(finalError: string | undefined): void {
    const attempt = this.backoff?.retries ?? 0;
    if (attempt === 0) return;
    this.turn.port.emit({ type: "auto_retry_end", success: finalError === undefined, attempt, finalError });
  }
}
