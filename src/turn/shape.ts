/** Fits a request to the rules that its server is believed to have. With no rules, it is left as pi made it. */

import { lacksRoomToThink } from "../context/budget.ts";
import { withPromptsJoined } from "../context/outgoing.ts";
import { withoutFields } from "../server/optional-fields.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, Context, Model, SimpleStreamOptions } from "../shapes/types.ts";
import { withNewestImages, withNewIds } from "./shaped-history.ts";
import { shapeTools } from "./shaped-tools.ts";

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

function shapeContext(context: Context, rules: Partial<ServerRules>): Context {
  const { callIds, itemIds, mostImages, roleOrder, plainSchemas, omittedTools } = rules;
  let { messages, tools } = context;
  if (callIds || itemIds)
    messages = withNewIds(messages, { renumber: Boolean(callIds), dropItemIds: Boolean(itemIds) });
  if (mostImages) messages = withNewestImages(messages, mostImages);
  if (roleOrder) messages = withPromptsJoined(messages);
  if (tools && (plainSchemas || omittedTools)) tools = shapeTools(tools, rules);
  return messages === context.messages && tools === context.tools ? context : { ...context, messages, tools };
}

/** Extensions see the payload without the fields, and may put one back. */
function omitting(fields: string[], options: SimpleStreamOptions): SimpleStreamOptions {
  const onPayload: SimpleStreamOptions["onPayload"] = async (payload, model) => {
    const lean = withoutFields(payload, fields);
    return (await options.onPayload?.(lean, model)) ?? lean;
  };
  return { ...options, onPayload };
}

export const shapeRequest = ({ model, context, options }: ModelRequest, rules: Partial<ServerRules>): ModelRequest => ({
  model: shapeModel(model, rules),
  context: shapeContext(context, rules),
  options: rules.omittedFields ? omitting(rules.omittedFields, options) : options,
});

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
