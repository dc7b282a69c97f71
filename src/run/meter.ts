/** Every request to a model passes here. It adds each to the totals as it ends, and starts none past a budget. */

import type { Options } from "../config/options.ts";
import { emptyJobTotals, spend } from "../output/totals.ts";
import type { Attempt, AttemptResult, MeteredRequest, ModelRequest } from "../shapes/attempt.ts";
import type { Totals } from "../shapes/events.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { Api, Model, Usage } from "../shapes/types.ts";
import { budgetReached, limitReached, type Spent } from "./budgets.ts";
import type { Ending } from "./ending.ts";
import { type Loss, LostTime } from "./lost-time.ts";
import { completedUsage } from "./request-usage.ts";
import type { Stop } from "./stop.ts";
import { TurnClock } from "./turn-clock.ts";

export interface RequestWatcher {
  /** Before anything is sent. */
  started(sent: MeteredRequest): void;
  /** Once the totals have it. */
  ended(sent: MeteredRequest, result: AttemptResult): void;
  /** The totals have a child's request. */
  changed(): void;
}

/** The account that a run shares with its extensions' sessions and processes. */
export interface SharedAccount {
  limitReached(model: Model<Api>): Ending | undefined;
  /** Returns what to call as the request ends. */
  open(sent: MeteredRequest): (usage: Usage, isEstimate: boolean) => void;
  /** The time that a child loses, its parent loses. */
  lose?(loss: Loss): void;
}

export class Meter {
  /** What the earlier starts of a restartable job used. */
  earlier = emptyJobTotals();
  watcher: RequestWatcher | undefined;
  shared: SharedAccount | undefined;
  readonly lostTime: LostTime;
  readonly clock: TurnClock;

  constructor(
    private readonly options: Options,
    private readonly totals: Totals,
    private readonly stop: Stop,
  ) {
    this.lostTime = new LostTime(options, totals, stop.signal, (loss) => this.shared?.lose?.(loss));
    this.clock = new TurnClock(totals);
  }

  /** Until the deadline, which counts the earlier starts too. */
  get secondsLeft(): number {
    return this.options.deadline - this.earlier.seconds - process.uptime();
  }

  /** Stops the run, and returns true, where no further request may go to `model`. */
  enforceBudgets(model: Model<Api>): boolean {
    const ending = this.shared?.limitReached(model) ?? limitReached(this.options, this.spent, model);
    if (ending) this.stop.request(ending);
    return ending !== undefined;
  }

  send(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt {
    const { request } = sent;
    if (request.options.signal?.aborted || this.enforceBudgets(request.model)) {
      return start({ ...request, options: { ...request.options, signal: AbortSignal.abort() } });
    }
    this.watcher?.started(sent);
    const share = this.shared?.open(sent);
    const sentAt = performance.now();
    const attempt = this.lostTime.watch(sent, () => start(request));
    const result = attempt.result.then((result) => {
      this.clock.requestEnded(performance.now() - sentAt, result.waitedMs);
      const estimate = completedUsage(sent, result);
      spend(this.totals, estimate ?? result.message.usage, estimate !== undefined);
      share?.(estimate ?? result.message.usage, estimate !== undefined);
      const isTurn = sent.purpose === "turn" && !request.isExperiment;
      if (isTurn && result.message.stopReason === "length") this.totals.cutOffReplies++;
      // A whole reply keeps the server's own figures, since the size of the context is learnt from them.
      if (estimate && hasFailed(result.message)) result.message.usage = Object.assign(estimate, { estimated: true });
      this.watcher?.ended(sent, result);
      return result;
    });
    return { ...attempt, result };
  }

  budgetReached(): Ending | undefined {
    return budgetReached(this.options, this.spent);
  }

  get spent(): Spent {
    const { earlier, totals } = this;
    return { tokens: earlier.tokens.total + totals.tokens.total, cost: earlier.cost + totals.cost };
  }
}
