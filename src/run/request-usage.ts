/** What a request used, where the server has not said it all. */

import { addText, noWeight, plainTotal, sumOf, weightOf } from "../context/estimate.ts";
import type { AttemptResult, MeteredRequest } from "../shapes/attempt.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { Usage } from "../shapes/types.ts";
import { addUsage, estimatedUsage, promptTokensOf } from "../shapes/usage.ts";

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

function unreportedOutput(result: AttemptResult): number {
  const { message, finishReason } = result;
  // Some servers report a first token as the reply starts, and the rest only at its end.
  const isFinal = message.usage.output > 0 && (finishReason !== undefined || !hasFailed(message));
  if (isFinal || message.content.length === 0) return 0;
  return Math.max(0, Math.round(plainTotal(weightOf(message))) - message.usage.output);
}

/** The reported usage with our estimate of what it leaves out; undefined where it leaves out nothing. */
export function completedUsage(sent: MeteredRequest, result: AttemptResult): Usage | undefined {
  if (!wasProcessed(result)) return undefined;
  const reported = result.message.usage;
  const input = promptTokensOf(reported) > 0 ? 0 : estimatePrompt(sent);
  const usage = estimatedUsage(sent.request.model, input, unreportedOutput(result));
  if (usage.totalTokens === 0) return undefined;
  addUsage(usage, reported);
  return usage;
}
