/** The tools of a request, for a server that refuses some schemas. pi still checks each call against the whole one. */

import type { ServerRules } from "../shapes/beliefs.ts";
import type { Context } from "../shapes/types.ts";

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

export const plainSchema = (schema: unknown): Schema =>
  Object.fromEntries(Object.entries(Object(schema)).flatMap(plainEntries));

export const shapeTools = (tools: Tools, { plainSchemas = [], omittedTools = [] }: Partial<ServerRules>): Tools =>
  tools
    .filter(({ name }) => !omittedTools.includes(name))
    .map((tool) => (plainSchemas.includes(tool.name) ? { ...tool, parameters: plainSchema(tool.parameters) } : tool));
