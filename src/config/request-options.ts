/** The value of `--sampling`. */
import { parseJson } from "../util/json.ts";

/** Replacing one of these would lose the conversation, or the reply. */
const RESERVED_FIELDS = ["model", "messages", "input", "tools", "stream"];

function parseFields(text: string): Record<string, unknown> | undefined {
  const fields = text.trim().startsWith("{") ? (parseJson(text) as Record<string, unknown> | undefined) : undefined;
  return fields && RESERVED_FIELDS.some((name) => name in fields) ? undefined : fields;
}

/** What the APIs call the reply limit. */
const LIMIT_FIELDS = ["max_completion_tokens", "max_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"];

/** The reply limit among sampling fields. It has no `tokens` where it is null or -1, which mean no limit. */
export function replyLimitIn(fields: Record<string, unknown> = {}): { field?: string; tokens?: number } {
  const field = LIMIT_FIELDS.find((name) => name in fields);
  const value = field && fields[field];
  return { field, tokens: typeof value === "number" && value > 0 ? value : undefined };
}

export const SAMPLING = {
  label: "JSON",
  expected: `a JSON object such as '{"temperature":0}', without ${RESERVED_FIELDS.join(", ")}`,
  parse: parseFields,
};
