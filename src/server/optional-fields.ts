/** Fields that pi adds to a request unasked, and that the model's work does not depend on. */

/** By name: where each may stand in a payload. A step into a list goes into all of its items. */
const PLACES: Record<string, string[]> = {
  store: ["store"],
  stream_options: ["stream_options"],
  strict: ["tools.function.strict", "tools.strict"],
  prompt_cache_key: ["prompt_cache_key"],
  prompt_cache_retention: ["prompt_cache_retention"],
  prompt_cache_options: ["prompt_cache_options"],
  cache_control: ["system.cache_control", "tools.cache_control", "messages.content.cache_control"],
  eager_input_streaming: ["tools.eager_input_streaming"],
  tool_stream: ["tool_stream"],
  include: ["include"],
  summary: ["reasoning.summary"],
  display: ["thinking.display"],
  reasoning_content: ["messages.reasoning_content"],
};

const COMPLAINT =
  /extra (?:inputs|fields)|extra_forbidden|unknown|unrecogni[sz]ed|unexpected|unsupported|not support/gi;
/** A field's name stands this close to the complaint. Further off it may be part of a quoted request. */
const REACH = 60;
const MOST_COMPLAINTS = 50;
const LIMIT_FIELDS = ["max_tokens", "max_completion_tokens"];

/** The fields to try without, where no refusal names one. OpenAI keeps a response unless `store` says not to. */
export const fieldsToTry = (api: string): string[] =>
  Object.keys(PLACES).filter(
    (name) => name !== "reasoning_content" && !(name === "store" && api.endsWith("responses")),
  );

/** Servers have many words for a field that they do not know, and all of them name it. */
export function unknownFieldsIn(words: string): { objection: "field" | "limit-field"; fields: string[] } | undefined {
  const near = [...words.matchAll(COMPLAINT)]
    .slice(0, MOST_COMPLAINTS)
    .map(({ index, 0: complaint }) => words.slice(Math.max(0, index - REACH), index + complaint.length + REACH));
  const named = new Set(near.flatMap((text) => text.split(/\W+/)));
  const fields = Object.keys(PLACES).filter((name) => named.has(name));
  if (fields.length > 0) return { objection: "field", fields };
  return LIMIT_FIELDS.some((name) => named.has(name)) ? { objection: "limit-field", fields } : undefined;
}

/** Copies only what changes, so that a history which is already encoded is still recognised. */
function without(value: unknown, path: string[]): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => without(item, path));
    return items.some((item, at) => item !== value[at]) ? items : value;
  }
  const [key = "", ...deeper] = path;
  const inner = Object(value)[key];
  if (inner === undefined) return value;
  const changed = deeper.length > 0 ? without(inner, deeper) : undefined;
  return changed === inner ? value : { ...Object(value), [key]: changed };
}

export const withoutFields = (payload: unknown, names: string[]): unknown =>
  names.flatMap((name) => PLACES[name] ?? []).reduce((lean, place) => without(lean, place.split(".")), payload);

export const optionalFieldsOf = (payload: unknown): string[] =>
  Object.keys(PLACES).filter((name) => withoutFields(payload, [name]) !== payload);
