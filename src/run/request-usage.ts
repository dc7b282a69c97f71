/** What a request used, where the server has not said it all. */

import { addText, noWeight, plainTotal, weightOf } from "../context/estimate.ts";
import type { AttemptResult, MeteredRequest } from "../shapes/attempt.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { Api, Model, Usage } from "../shapes/types.ts";
import { addUsage, estimatedUsage, promptTokensOf, TOKEN_KINDS } from "../shapes/usage.ts";
import { sumOf } from "../util/groups.ts";

export function estimatePrompt({ request, promptTokens }: MeteredRequest): number {
  if (promptTokens !== undefined) return Math.round(promptTokens);
  const { systemPrompt = "", tools = [], messages } = request.context;
  const opening = addText(noWeight(), systemPrompt + JSON.stringify(tools));
  return Math.round(sumOf([opening, ...messages.map(weightOf)], plainTotal));
}

/** A request that was refused, or that failed before its first token, costs nothing. One that we hung up on does. */
function wasProcessed(result: AttemptResult): boolean {
  const { message, refusal, interruption } = result;
  if (refusal) return false;
  return message.stopReason !== "error" || interruption !== undefined || message.content.length > 0;
}

/** Servers report a token or two as a reply starts, or with each piece, and some never send the whole count. */
const FEW_TOKENS = 8;
/** So few tokens, with a message's frame, never weigh this much. */
const MORE_THAN_FEW = 40;

const sumOfKinds = (usage: Usage): number => sumOf(TOKEN_KINDS, (kind) => usage[kind]);

/**
 * Makes the counts of a reply's usage numbers that add up. Some servers bill reasoning beside the output, not within it.
 * Returns how many tokens of the server's total are still of no known kind.
 */
function reconcile(usage: Usage & { reasoning?: number }, { cost: prices }: Model<Api>): number {
  for (const kind of TOKEN_KINDS) {
    usage[kind] = Math.max(0, Number(usage[kind]) || 0);
    if (usage[kind] === 0 && usage.cost[kind] !== 0) {
      usage.cost[kind] = 0;
      usage.cost.total = sumOf(TOKEN_KINDS, (each) => usage.cost[each] || 0);
    }
  }
  const [total, reasoning] = [Number(usage.totalTokens) || 0, Number(usage.reasoning) || 0];
  if (reasoning > usage.output || (reasoning > 0 && total === sumOfKinds(usage) + reasoning)) {
    const cost = reasoning * (usage.output > 0 ? usage.cost.output / usage.output : prices.output / 1e6);
    usage.output += reasoning;
    usage.cost.output += cost;
    usage.cost.total += cost;
  }
  usage.totalTokens = sumOfKinds(usage);
  return Math.max(0, total - usage.totalTokens);
}

function unreportedOutput(result: AttemptResult): number {
  const { message, finishReason } = result;
  // Some servers report a first token as the reply starts, and the rest only at its end.
  const isFinal = message.usage.output > 0 && (finishReason !== undefined || !hasFailed(message));
  const isCredible = (): boolean => message.usage.output > FEW_TOKENS || plainTotal(weightOf(message)) < MORE_THAN_FEW;
  if ((isFinal && isCredible()) || message.content.length === 0) return 0;
  return Math.max(0, Math.round(plainTotal(weightOf(message))) - message.usage.output);
}

/** The reported usage with our estimate of what it leaves out; undefined where it leaves out nothing. */
export function completedUsage(sent: MeteredRequest, result: AttemptResult): Usage | undefined {
  const reported = result.message.usage;
  const unexplained = reconcile(reported, sent.request.model);
  if (!wasProcessed(result)) return undefined;
  const input = promptTokensOf(reported) > 0 ? 0 : estimatePrompt(sent);
  const usage = estimatedUsage(sent.request.model, input, Math.max(unexplained - input, unreportedOutput(result)));
  if (usage.totalTokens === 0) return undefined;
  addUsage(usage, reported);
  return usage;
}
