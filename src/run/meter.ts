/** Every request to a model passes here. It adds each to the totals as it ends, and starts none past a budget. */

import type { Options } from "../config/options.ts";
import { emptyJobTotals, spend } from "../output/totals.ts";
import type { Attempt, AttemptResult, MeteredRequest, ModelRequest } from "../shapes/attempt.ts";
import type { Totals } from "../shapes/events.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { Api, Model } from "../shapes/types.ts";
import type { Ending } from "./ending.ts";
import { LostTime } from "./lost-time.ts";
import { completedUsage } from "./request-usage.ts";
import type { Stop } from "./stop.ts";

export interface RequestWatcher {
  /** Before anything is sent. */
  started(sent: MeteredRequest): void;
  /** Once the totals have it. */
  ended(sent: MeteredRequest, result: AttemptResult): void;
}

/** Prices of 0 would never reach a budget, whether the model is free or nobody has filled them in. */
function refuseUnpriced({ provider, id, cost }: Model<Api>): Ending | undefined {
  if (cost.input > 0 || cost.output > 0) return undefined;
  const cure = 'give it a "cost" in models.json, or use --max-total-tokens';
  return {
    reason: "setup_error",
    cause: `--max-budget-usd cannot be kept, as ${provider}/${id} has no price: ${cure}`,
  };
}

export class Meter {
  /** What the earlier starts of a restartable job used. */
  earlier = emptyJobTotals();
  watcher: RequestWatcher | undefined;
  readonly lostTime: LostTime;

  constructor(
    private readonly options: Options,
    private readonly totals: Totals,
    private readonly stop: Stop,
  ) {
    this.lostTime = new LostTime(options, totals, stop.signal);
  }

  /** Until the deadline, which counts the earlier starts too. */
  get secondsLeft(): number {
    return this.options.deadline - this.earlier.seconds - process.uptime();
  }

  /** Stops the run, and returns true, where no further request may go to `model`. */
  enforceBudgets(model: Model<Api>): boolean {
    const ending = this.budgetReached() ?? (this.options.maxBudgetUsd > 0 ? refuseUnpriced(model) : undefined);
    if (ending) this.stop.request(ending);
    return ending !== undefined;
  }

  send(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt {
    const { request } = sent;
    if (request.options.signal?.aborted || this.enforceBudgets(request.model)) {
      return start({ ...request, options: { ...request.options, signal: AbortSignal.abort() } });
    }
    this.watcher?.started(sent);
    const attempt = this.lostTime.watch(sent, () => start(request));
    return { ...attempt, result: attempt.result.then((result) => this.charge(sent, result)) };
  }

  private charge(sent: MeteredRequest, result: AttemptResult): AttemptResult {
    const estimate = completedUsage(sent, result);
    spend(this.totals, estimate ?? result.message.usage, estimate !== undefined);
    // A whole reply keeps the server's own figures, since the size of the context is learnt from them.
    if (estimate && hasFailed(result.message)) result.message.usage = Object.assign(estimate, { estimated: true });
    this.watcher?.ended(sent, result);
    return result;
  }

  budgetReached(): Ending | undefined {
    const { maxBudgetUsd, maxTotalTokens } = this.options;
    const cost = this.earlier.cost + this.totals.cost;
    const tokens = this.earlier.tokens.total + this.totals.tokens.total;
    if (maxBudgetUsd > 0 && cost >= maxBudgetUsd) {
      const cause = `the budget of $${maxBudgetUsd} was reached, with $${Number(cost.toPrecision(4))} spent`;
      return { reason: "max_budget_usd", cause };
    }
    if (maxTotalTokens > 0 && tokens >= maxTotalTokens) {
      const cause = `the limit of ${maxTotalTokens} tokens was reached, with ${tokens} used`;
      return { reason: "max_total_tokens", cause };
    }
    return undefined;
  }
}
