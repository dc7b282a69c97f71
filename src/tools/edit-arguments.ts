/** Small models, and servers' tool parsers, often leave `edits` or its items as JSON text. */
import type { Emit } from "../shapes/events.ts";
import type { PiTools, ToolDefinition } from "../shapes/types.ts";

type Parse = (json: string) => unknown;
type Prepare = NonNullable<ToolDefinition["prepareArguments"]>;

const parsed = (value: unknown, parse: Parse): unknown => {
  try {
    return typeof value === "string" ? parse(value) : value;
  } catch {
    return undefined;
  }
};

const isEditList = (edits: unknown): boolean =>
  Array.isArray(edits) && edits.every((edit) => typeof edit?.oldText === "string" && typeof edit.newText === "string");

/** Adds the forms that `stock` does not take. What is no list of edits in any form is left for pi to refuse. */
export function prepareEdits(stock: Prepare, { parseJsonWithRepair }: PiTools, emit: Emit): Prepare {
  return (args) => {
    const given = (args as { edits?: unknown } | null)?.edits;
    if (isEditList([given]) || isEditList(parsed(given, JSON.parse))) return stock(args);
    const edits = [parsed(given, parseJsonWithRepair)].flat().map((edit) => parsed(edit, parseJsonWithRepair));
    if (!isEditList(edits)) return stock(args);
    emit({ type: "intervention", kind: "repair", message: "read an edit call's `edits` as the list that was meant" });
    return stock({ ...(args as object), edits });
  };
}
