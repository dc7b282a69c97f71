/** Counts and prices a request as pi 1.11.0 does. */
import type { ModelCost } from "@earendil-works/pi-ai";
import { applyOpenRouterReportedCost, isOpenRouterModel } from "@earendil-works/pi-ai/utils/openrouter-cost";
import type { Usage } from "@mariozechner/pi-ai";

type Counted = Usage & { cacheWrite1h?: number };

/** A write to the cache that lasts an hour costs this many times the price of input. */
const HOUR_WRITE_FACTOR = 2;

/** Some of today's prices rise, for the whole request, once its prompt passes a size. */
export function ratesFor(cost: ModelCost, { input, cacheRead, cacheWrite, cacheWrite1h }: Counted): ModelCost {
  const passed = cost.tiers?.filter(({ inputTokensAbove }) => input + cacheRead + cacheWrite > inputTokensAbove);
  const rates = passed?.sort((a, b) => b.inputTokensAbove - a.inputTokensAbove)[0] ?? cost;
  if (!cacheWrite1h || !cacheWrite) return rates;
  const share = cacheWrite1h / cacheWrite;
  return { ...rates, cacheWrite: rates.cacheWrite * (1 - share) + rates.input * HOUR_WRITE_FACTOR * share };
}

interface AnthropicUsage {
  cache_creation?: { ephemeral_1h_input_tokens?: number };
  output_tokens_details?: { thinking_tokens?: number };
}

export function addAnthropicDetails(usage: Counted & { reasoning?: number }, given: AnthropicUsage): void {
  // A count of none stays unsaid, as in this pi's own replies.
  usage.cacheWrite1h = (given.cache_creation?.ephemeral_1h_input_tokens ?? usage.cacheWrite1h) || undefined;
  usage.reasoning = given.output_tokens_details?.thinking_tokens ?? usage.reasoning;
}

export const bedrockHourWrites = (details?: { ttl: string; inputTokens: number }[]): number | undefined =>
  details?.find(({ ttl }) => ttl === "1h")?.inputTokens;

interface MistralUsage {
  promptTokens?: number;
  prompt_tokens_details?: { cached_tokens?: number };
  prompt_token_details?: { cached_tokens?: number };
  num_cached_tokens?: number;
}

export function mistralCacheReads(given: MistralUsage): number {
  const cached = (given.prompt_tokens_details ?? given.prompt_token_details)?.cached_tokens ?? given.num_cached_tokens;
  return Math.min(cached ?? 0, given.promptTokens ?? 0);
}

/** OpenRouter says what it billed, which depends on the host that it chose. */
export function takeBilledCost(
  model: Parameters<typeof isOpenRouterModel>[0],
  ...usages: Parameters<typeof applyOpenRouterReportedCost>
): void {
  if (isOpenRouterModel(model)) applyOpenRouterReportedCost(...usages);
}
