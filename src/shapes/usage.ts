import type { Api, Model, Usage } from "./types.ts";

export const TOKEN_KINDS = ["input", "output", "cacheRead", "cacheWrite"] as const;

export function noUsage(): Usage {
  const zeros = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return { ...zeros, totalTokens: 0, cost: { ...zeros, total: 0 } };
}

/** For a request that the server processed without saying how much. Nothing counts as cached. */
export function estimatedUsage({ cost: prices }: Model<Api>, input: number, output: number): Usage {
  const cost = { ...noUsage().cost, input: (input * prices.input) / 1e6, output: (output * prices.output) / 1e6 };
  cost.total = cost.input + cost.output;
  return { ...noUsage(), input, output, totalTokens: input + output, cost };
}

export function addUsage(total: Usage, more: Usage): void {
  for (const kind of TOKEN_KINDS) {
    total[kind] += more[kind];
    total.cost[kind] += more.cost[kind];
  }
  total.totalTokens += more.totalTokens;
  total.cost.total += more.cost.total;
}

export const promptTokensOf = ({ input, cacheRead, cacheWrite }: Usage): number => input + cacheRead + cacheWrite;
