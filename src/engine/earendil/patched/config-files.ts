import { variableFor } from "../../models/models-file.ts";

export { readModelsFile } from "../../models/models-file.ts";

/**
 * This pi reads a bare name as itself, and a key with a `$` in it as a variable that may be unset. Where its own
 * reading gives nothing, or is the name of a variable that is set, ours holds as on the other engine.
 */
export function inPisTerms(value: string): string {
  if (!value.includes("$")) return process.env[value] && /^[A-Za-z_]\w*$/.test(value) ? `$${value}` : value;
  const names = [...value.matchAll(/\$(?:[$!]|\{?([A-Za-z_]\w*))/g)].flatMap(([, name]) => name ?? []);
  if (names.every((name) => process.env[name])) return value;
  try {
    return (variableFor(value) ?? value).replaceAll("$", "$$$$");
  } catch {
    // pi names the variable when the key is needed, unless auth.json's `env` has it.
    return value;
  }
}
