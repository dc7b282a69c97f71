/** Fits a request to the rules that its server is believed to have. With no rules, it is left as pi made it. */

import { lacksRoomToThink } from "../context/budget.ts";
import { withPromptsJoined } from "../context/outgoing.ts";
import { warn } from "../output/streams.ts";
import { withoutFields } from "../server/optional-fields.ts";
import { PROBED_APIS } from "../server/probe.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, Context, Model, SimpleStreamOptions } from "../shapes/types.ts";
import { withNewestImages, withNewIds } from "./shaped-history.ts";

type Schema = Record<string, unknown>;
type Tools = NonNullable<Context["tools"]>;

/** What tells a model how to call a tool. The rest only narrows values, and is what grammars fail to compile. */
const PLAIN_KEYWORDS = ["type", "description", "required", "enum", "$ref"];
const SCHEMAS_BY_NAME = ["properties", "$defs", "definitions"];
const SCHEMA_LISTS = ["anyOf", "oneOf", "allOf"];

function plainEntries([keyword, value]: [string, unknown]): [string, unknown][] {
  if (PLAIN_KEYWORDS.includes(keyword)) return [[keyword, value]];
  if (keyword === "const") return [["enum", [value]]];
  if (SCHEMAS_BY_NAME.includes(keyword)) {
    const named = Object.entries(Object(value)).map(([name, schema]) => [name, plainSchema(schema)]);
    return [[keyword, Object.fromEntries(named)]];
  }
  if (!Array.isArray(value)) return keyword === "items" && value !== false ? [[keyword, plainSchema(value)]] : [];
  if (SCHEMA_LISTS.includes(keyword)) return [[keyword === "allOf" ? keyword : "anyOf", value.map(plainSchema)]];
  // A tuple, as draft 7 and as draft 2020-12 write it.
  const isTuple = keyword === "items" || keyword === "prefixItems";
  return isTuple ? [["items", value.length > 0 ? { anyOf: value.map(plainSchema) } : {}]] : [];
}

/** For a server that refuses some schemas. pi still checks each call against the whole one. */
export const plainSchema = (schema: unknown): Schema =>
  Object.fromEntries(Object.entries(Object(schema)).flatMap(plainEntries));

const shapeTools = (tools: Tools, { plainSchemas = [], omittedTools = [] }: Partial<ServerRules>): Tools =>
  tools
    .filter(({ name }) => !omittedTools.includes(name))
    .map((tool) => (plainSchemas.includes(tool.name) ? { ...tool, parameters: plainSchema(tool.parameters) } : tool));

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
  if (callIds || itemIds) messages = withNewIds(messages, rules);
  if (mostImages) messages = withNewestImages(messages, mostImages);
  if (roleOrder) messages = withPromptsJoined(messages);
  if (tools && (plainSchemas || omittedTools)) tools = shapeTools(tools, rules);
  return messages === context.messages && tools === context.tools ? context : { ...context, messages, tools };
}

/** A payload in which pi or the user has said something about thinking is left as it is. */
function withThinkingOff(payload: Record<string, unknown>, field: ServerRules["thinkingSwitch"]): object {
  const templateFields = Object(payload.chat_template_kwargs);
  if (Object.keys({ ...payload, ...templateFields }).some((name) => /think|reasoning/.test(name))) return payload;
  if (field === "reasoning_effort") return { ...payload, [field]: "none" };
  if (field !== "unknown") return { ...payload, [field]: { ...templateFields, enable_thinking: false } };
  warn(
    "thinking is to be off, but this server's switch for that is not known, so the model may think; send it with " +
      `--sampling, such as '{"chat_template_kwargs":{"enable_thinking":false}}' or '{"reasoning_effort":"none"}'`,
  );
  return payload;
}

/** Extensions see the shaped payload, and may put a field back. */
function shapeOptions(options: SimpleStreamOptions, rules: Partial<ServerRules>): SimpleStreamOptions {
  const { omittedFields, thinkingSwitch } = rules;
  if (!omittedFields && !thinkingSwitch) return options;
  const onPayload: SimpleStreamOptions["onPayload"] = async (payload, model) => {
    const lean = withoutFields(payload, omittedFields ?? []);
    const isOff = thinkingSwitch && !options.reasoning && PROBED_APIS.includes(model.api);
    const shaped = isOff ? withThinkingOff(Object(lean), thinkingSwitch) : lean;
    return (await options.onPayload?.(shaped, model)) ?? shaped;
  };
  return { ...options, onPayload };
}

export const shapeRequest = ({ model, context, options }: ModelRequest, rules: Partial<ServerRules>): ModelRequest => ({
  model: shapeModel(model, rules),
  context: shapeContext(context, rules),
  options: shapeOptions(options, rules),
});

/** `room` bounds all that the model writes: Anthropic's thinking budget is added to `maxTokens`, up to the model's own. */
export function withReplyLimit(
  { model, context, options }: ModelRequest,
  maxTokens: number,
  room: number,
): ModelRequest {
  const most = Math.min(room, Math.max(model.maxTokens, maxTokens));
  return {
    model: most === model.maxTokens ? model : { ...model, maxTokens: most },
    context,
    options: { ...options, maxTokens, ...(lacksRoomToThink(model, room) && { reasoning: undefined }) },
  };
}
