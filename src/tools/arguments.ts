/** Takes the arguments of built-in tools as they were meant. What is in doubt is left for pi to refuse. */
import type { Emit } from "../shapes/events.ts";
import type { PiTools, ToolDefinition } from "../shapes/types.ts";
import { attempt } from "../util/attempt.ts";

type Fields = Record<string, unknown>;
type Parse = (json: string) => unknown;
type Report = (message: string) => void;

const EDIT_CALL_FIELDS = ["path", "edits"];
const EDIT_FIELDS = ["oldText", "newText"];

const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const keeping = (fields: Fields, keep: (name: string, value: unknown) => boolean): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name, value]) => keep(name, value)));

/** pi turns a null into the word "null", and would write that into a file, or run it. */
const withoutNulls = <Value>(value: Value): Value | Fields =>
  isFields(value) ? keeping(value, (_name, field) => field !== null) : value;

const parsed = (value: unknown, parse: Parse): unknown =>
  typeof value === "string" ? attempt(() => parse(value)) : value;

const isEditList = (edits: unknown): boolean =>
  Array.isArray(edits) && edits.every((edit) => typeof edit?.oldText === "string" && typeof edit.newText === "string");

/** Small models, and servers' tool parsers, often leave `edits` or its items as JSON text. */
function withEditsParsed(args: Fields, parseLoosely: Parse, report: Report): Fields {
  if (isEditList([args.edits]) || isEditList(parsed(args.edits, JSON.parse))) return args;
  const edits = [parsed(args.edits, parseLoosely)].flat().map((edit) => parsed(edit, parseLoosely));
  if (!isEditList(edits)) return args;
  report("read an edit call's `edits` as the list that was meant");
  return { ...args, edits };
}

function withKnownFields(args: Fields, schemaRefusesOthers: boolean, report: Report): Fields {
  const edits = [args.edits].flat().map(withoutNulls);
  if (!edits.every(isFields)) return args;
  if (edits.some(({ path }) => path !== undefined && args.path !== undefined && path !== args.path)) {
    throw new Error("An edit names another file than the call's `path`. Make one call for each file.");
  }
  const others = (fields: Fields, known: string[]): string[] =>
    Object.keys(fields).filter((name) => !known.includes(name));
  const unknown = new Set([...others(args, EDIT_CALL_FIELDS), ...edits.flatMap((edit) => others(edit, EDIT_FIELDS))]);
  const isWhole = typeof args.path === "string" && isEditList(edits);
  if (!schemaRefusesOthers || unknown.size === 0 || !isWhole) return { ...args, edits };
  report(`left out an edit call's unknown fields: ${[...unknown].join(", ")}`);
  return { path: args.path, edits: edits.map(({ oldText, newText }) => ({ oldText, newText })) };
}

const hasRoundedNumber = (value: unknown): boolean =>
  typeof value === "number"
    ? Math.abs(value) > Number.MAX_SAFE_INTEGER
    : typeof value === "object" && Object.values(value ?? {}).some(hasRoundedNumber);

/** Servers' tool parsers take content that looks like JSON for JSON. */
function withContentAsText(args: Fields, report: Report): Fields {
  const { path, content } = args;
  if (typeof content !== "object" || hasRoundedNumber(content)) return args;
  // A list may as well be meant as the file's lines.
  if (Array.isArray(content) && !/\.(geo)?json$/i.test(String(path))) return args;
  report("wrote a write call's `content`, which was no text, as JSON");
  // JSON Lines has a value on each line.
  const indent = /\.jsonl$|\.ndjson$/i.test(String(path)) ? 0 : 2;
  return { ...args, content: `${JSON.stringify(content, null, indent)}\n` };
}

export function prepareArguments(
  tool: ToolDefinition,
  { parseJsonWithRepair }: PiTools,
  emit: Emit,
): NonNullable<ToolDefinition["prepareArguments"]> {
  const stock = tool.prepareArguments ?? ((args) => args);
  const report: Report = (message) => emit({ type: "intervention", kind: "repair", message });
  const refusesOthers = Reflect.get(tool.parameters, "additionalProperties") === false;
  return (given) => {
    const args = withoutNulls(given);
    if (!isFields(args)) return stock(args);
    if (tool.name === "write") return stock(withContentAsText(args, report));
    if (tool.name !== "edit") return stock(args);
    return withKnownFields(stock(withEditsParsed(args, parseJsonWithRepair, report)) as Fields, refusesOthers, report);
  };
}
