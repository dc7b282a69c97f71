import type { ModelCost } from "@earendil-works/pi-ai";
import type { Usage } from "@mariozechner/pi-ai";

/** Some of today's prices rise, for the whole request, once its prompt passes a size. */
export function ratesFor(cost: ModelCost, { input, cacheRead, cacheWrite }: Usage): ModelCost {
  const passed = cost.tiers?.filter(({ inputTokensAbove }) => input + cacheRead + cacheWrite > inputTokensAbove);
  return passed?.sort((a, b) => b.inputTokensAbove - a.inputTokensAbove)[0] ?? cost;
}
