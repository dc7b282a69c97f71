/** Finds a server that ignores the field in which we send the reply limit, as `transformers serve` does. */

import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, AssistantMessage, Model } from "../shapes/types.ts";
import type { TurnParts } from "./parts.ts";
import type { PreparedRequest } from "./prepare.ts";

/** A reply is cut far below its limit where it has less than this share of it. No server's default is under 64. */
const FAR_BELOW = 0.5;
const SMALLEST_DEFAULT = 64;
/** Two counts of tokens that differ by less than this factor may be the same. */
const COUNT_ERROR = 1.25;

const fieldOf = ({ compat }: Model<Api>): string | undefined => Object(compat).maxTokensField;

export const otherLimitField = (model: Model<Api>): ServerRules["replyLimitField"] =>
  fieldOf(model) === "max_tokens" ? "max_completion_tokens" : "max_tokens";

/** Changes to the other field, or back from it where that has not helped, and says so. */
export function tryOtherLimitField(
  { options }: TurnParts,
  { request: { model }, measured, maxTokens }: PreparedRequest,
  reply: AssistantMessage,
): string | undefined {
  if (reply.stopReason !== "length" || model.api !== "openai-completions") return undefined;
  const { beliefs, estimator } = measured.state;
  const length = Math.round(reply.usage.output || estimator.estimate(reply));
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
  const [value, evidence] = [
    otherLimitField(model),
    `a reply was cut at ${length} tokens, with a limit of ${maxTokens}`,
  ];
  beliefs.limitFieldSwitch = { cutAt: length, isOpen: true };
  beliefs.adopt("replyLimitField", { value, basis: "inferred", evidence });
  return `${evidence}; the limit now goes as ${value}`;
}
