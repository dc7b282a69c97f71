/** The value of `--sampling`. */

/** Replacing one of these would lose the conversation, or the reply. */
const RESERVED_FIELDS = ["model", "messages", "input", "tools", "stream"];

function parseFields(text: string): Record<string, unknown> | undefined {
  try {
    const fields = JSON.parse(text);
    return text.trim().startsWith("{") && !RESERVED_FIELDS.some((name) => name in fields) ? fields : undefined;
  } catch {
    return undefined;
  }
}

export const SAMPLING = {
  label: "JSON",
  expected: `a JSON object such as '{"temperature":0}', without ${RESERVED_FIELDS.join(", ")}`,
  parse: parseFields,
};
