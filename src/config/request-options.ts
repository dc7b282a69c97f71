/** The values of `--catalogue` and `--sampling`. */
import manifest from "../../package.json" with { type: "json" };

export const ENGINE_VERSION = manifest.devDependencies["@mariozechner/pi-ai"];
export const SUCCESSOR_VERSION = manifest.devDependencies["@earendil-works/pi-ai"];

export const CATALOGUE = {
  label: `${ENGINE_VERSION}|${SUCCESSOR_VERSION}`,
  expected: `${ENGINE_VERSION} or ${SUCCESSOR_VERSION}`,
  parse: (text: string): string | undefined => [ENGINE_VERSION, SUCCESSOR_VERSION].find((version) => version === text),
};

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
