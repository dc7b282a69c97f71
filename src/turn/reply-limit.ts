/** What follows from a reply that was cut off: a higher limit, the limit in another field, or advice for the user. */

import type { Options } from "../config/options.ts";
import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, AssistantMessage, Model } from "../shapes/types.ts";
import type { ModelState } from "./model-state.ts";
import { type PreparedRequest, roomForReply } from "./prepare.ts";

/** A reply is cut far below its limit where it has less than this share of it. No server's default is under 64. */
const FAR_BELOW = 0.5;
const SMALLEST_DEFAULT = 64;
/** Two counts of tokens that differ by less than this factor may be the same. */
const COUNT_ERROR = 1.25;
/** Each step throws a long reply away, so the steps are large. */
export const LIMIT_RISE = 4;

const lengthOf = (reply: AssistantMessage, { estimator }: ModelState): number =>
  Math.round(reply.usage.output || estimator.estimate(reply));

/** Whether it was this limit that cut the reply off, and a `higher` one is worth another try. */
export const gainsFrom = (higher: number, limit: number, reply: AssistantMessage, state: ModelState): boolean =>
  reply.stopReason === "length" && lengthOf(reply, state) > limit * FAR_BELOW && higher > limit * COUNT_ERROR;

/** Raises a limit that was only assumed, as far as the window has room, and says so. */
export function raiseReplyLimit({ measured, maxTokens }: PreparedRequest, reply: AssistantMessage): string | undefined {
  if (reply.stopReason !== "length") return undefined;
  const { beliefs } = measured.state;
  const value = Math.min(maxTokens * LIMIT_RISE, beliefs.highestReplyLimit, roomForReply(measured) ?? 0);
  if (maxTokens < beliefs.replyLimit || !gainsFrom(value, maxTokens, reply, measured.state)) return undefined;
  const evidence = `a reply reached the assumed limit of ${maxTokens} tokens`;
  beliefs.declaredReplyLimit = { value, basis: "inferred", evidence };
  return `${evidence}; the limit is now ${value}`;
}

/** For a refusal in unknown words: a raised limit that the server has never taken is the likeliest cause. */
export function lowerRaisedLimit({ measured, maxTokens }: PreparedRequest): string | undefined {
  const { beliefs } = measured.state;
  if (beliefs.declaredReplyLimit.basis !== "inferred" || maxTokens <= beliefs.largestLimitTaken) return undefined;
  const value = Math.max(beliefs.largestLimitTaken, Math.floor(maxTokens / 2));
  const evidence = `the server refused the raised reply limit of ${maxTokens}`;
  beliefs.adopt("replyLimit", { value, basis: "inferred", evidence });
  return `${evidence}; it gets ${value}`;
}

/** For a run that ends on a reply that was cut off. */
export function cureForCutOff({ measured, maxTokens }: PreparedRequest, reply: AssistantMessage): string {
  const { replyLimit, replyLimitIsChosen, shown, window } = measured.state.beliefs;
  const length = lengthOf(reply, measured.state);
  if (length <= maxTokens * FAR_BELOW)
    return `the server stopped at about ${length} of ${maxTokens} tokens; raise its own reply limit or its window`;
  if (maxTokens < replyLimit)
    return `a window of ${window.working.value} tokens left ${maxTokens} for the reply; give the model a larger one`;
  const option = replyLimitIsChosen ? "raise it there" : "to choose another, set maxTokens in models.json";
  return `the reply limit is ${maxTokens} tokens (${shown.replyLimit?.evidence}); ${option}`;
}

const fieldOf = ({ compat }: Model<Api>): string | undefined => Object(compat).maxTokensField;

export const otherLimitField = (model: Model<Api>): ServerRules["replyLimitField"] =>
  fieldOf(model) === "max_tokens" ? "max_completion_tokens" : "max_tokens";

/** For a server that ignores the limit's field, as `transformers serve` does. Changes to the other, or back, and says so. */
export function tryOtherLimitField(
  options: Options,
  { request: { model }, measured, maxTokens }: PreparedRequest,
  reply: AssistantMessage,
): string | undefined {
  if (reply.stopReason !== "length" || model.api !== "openai-completions") return undefined;
  const { beliefs } = measured.state;
  const length = lengthOf(reply, measured.state);
  const isExplained =
    length < SMALLEST_DEFAULT ||
    length > maxTokens * FAR_BELOW ||
    length * COUNT_ERROR < beliefs.longestReply ||
    (measured.tokens + length) * COUNT_ERROR > beliefs.room;
  if (isExplained) return undefined;

  const { limitFieldSwitch: switched } = beliefs;
  if (switched?.isOpen && length < switched.cutAt * COUNT_ERROR) {
    switched.isOpen = false;
    beliefs.drop("replyLimitField");
    return `the server cut a reply at ${length} tokens again, so the limit goes in its first field`;
  }
  const isUsersChoice = fieldOf(model) || Object.keys(options.sampling ?? {}).some((name) => name.startsWith("max_"));
  if (switched || isUsersChoice) return undefined;
  const value = otherLimitField(model);
  const evidence = `a reply was cut at ${length} tokens, with a limit of ${maxTokens}`;
  beliefs.limitFieldSwitch = { cutAt: length, isOpen: true };
  beliefs.adopt("replyLimitField", { value, basis: "inferred", evidence });
  return `${evidence}; the limit now goes as ${value}`;
}
