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

/** Prices of 0 would never reach a budget, whether the model is free or nobody has filled them in. */
function refuseUnpriced({ provider, id, cost }: Model<Api>): Ending | undefined {
  if (cost.input > 0 || cost.output > 0) return undefined;
  const cure = 'give it a "cost" in models.json, or use --max-total-tokens';
  return {
    reason: "setup_error",
    cause: `--max-budget-usd cannot be kept, as ${provider}/${id} has no price: ${cure}`,
  };
}

/** Why no further request may go to `model`. */
export const limitReached = (options: Options, spent: Spent, model: Model<Api>): Ending | undefined =>
  budgetReached(options, spent) ?? (options.maxBudgetUsd > 0 ? refuseUnpriced(model) : undefined);
