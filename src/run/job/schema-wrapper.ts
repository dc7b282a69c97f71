/** Takes a schema out of the object that an API's request puts it in. Read as a schema, that object allows anything. */
import { Ajv2020 } from "ajv/dist/2020.js";

/** The fields that lead to the schema, in the structured outputs and the tools of OpenAI and Anthropic. */
const INNER_FIELDS = [
  "schema",
  "json_schema",
  "format",
  "response_format",
  "text",
  "output_config",
  "function",
  "parameters",
  "input_schema",
];
const WRAPPER_TYPES: unknown[] = ["json_schema", "function"];

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export function unwrapped(outer: object, ajv = new Ajv2020({ meta: false })): object {
  const fields = Object.entries(outer);
  const constrains = ([name, value]: [string, unknown]): boolean => {
    if (name === "type") return !WRAPPER_TYPES.includes(value);
    if (name === "format") return !isObject(value);
    return name !== "$comment" && name !== "id" && ajv.getKeyword(name) !== false;
  };
  if (fields.some(constrains)) return outer;
  const [, inner] = fields.find(([name, value]) => INNER_FIELDS.includes(name) && isObject(value)) ?? [];
  if (inner) return unwrapped(inner, ajv);
  const unknown = fields.flatMap(([name]) => (ajv.RULES.keywords[name] ? [] : JSON.stringify(name)));
  if (unknown.length === 0) return outer;
  throw new Error(`it would allow any answer, since JSON Schema has no keyword ${unknown.slice(0, 5).join(", ")}`);
}
