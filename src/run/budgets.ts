/** The limits on tokens and on dollars. */
import type { Options } from "../config/options.ts";
import type { Api, Model } from "../shapes/types.ts";
import type { Ending } from "./ending.ts";

export interface Spent {
  tokens: number;
  cost: number;
}

export function budgetReached({ maxBudgetUsd, maxTotalTokens }: Options, { tokens, cost }: Spent): Ending | undefined {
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

/** Why no further request may go to `model`. */
export function limitReached(options: Options, spent: Spent, { provider, id, cost }: Model<Api>): Ending | undefined {
  const reached = budgetReached(options, spent);
  if (reached || options.maxBudgetUsd === 0 || cost.input > 0 || cost.output > 0) return reached;
  // Prices of 0 would never reach a budget, whether the model is free or nobody has filled them in.
  const problem = `--max-budget-usd cannot be kept, as ${provider}/${id} has no price`;
  return { reason: "setup_error", cause: `${problem}: give it a "cost" in models.json, or use --max-total-tokens` };
}
