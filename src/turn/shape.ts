/** Fits a request to the rules that its server is believed to have. With no rules, it is left as pi made it. */

import { lacksRoomToThink } from "../context/budget.ts";
import { withPromptsJoined } from "../context/outgoing.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, Model } from "../shapes/types.ts";

export function shapeModel(model: Model<Api>, rules: Partial<ServerRules>): Model<Api> {
  const compat = {
    ...(rules.replyLimitField && { maxTokensField: rules.replyLimitField }),
    ...(rules.systemRole && { supportsDeveloperRole: false }),
    ...(rules.roleOrder && { requiresAssistantAfterToolResult: true }),
  };
  const shaped =
    Object.keys(compat).length > 0 ? ({ ...model, compat: { ...model.compat, ...compat } } as Model<Api>) : model;
  const maxTokens = Math.min(rules.listedReplyLimit ?? model.maxTokens, rules.replyLimit ?? Number.POSITIVE_INFINITY);
  return maxTokens === model.maxTokens ? shaped : { ...shaped, maxTokens };
}

export function shapeRequest({ model, context, options }: ModelRequest, rules: Partial<ServerRules>): ModelRequest {
  const shaped = rules.roleOrder ? { ...context, messages: withPromptsJoined(context.messages) } : context;
  return { model: shapeModel(model, rules), context: shaped, options };
}

/** `room` bounds all that the model writes: Anthropic's thinking budget is added to `maxTokens`, up to the model's own. */
export function withReplyLimit(
  { model, context, options }: ModelRequest,
  maxTokens: number,
  room: number,
): ModelRequest {
  return {
    model: room < model.maxTokens ? { ...model, maxTokens: room } : model,
    context,
    options: { ...options, maxTokens, ...(lacksRoomToThink(model, room) && { reasoning: undefined }) },
  };
}
