/** A value as one line of JSON that holds no key. */
import { configure } from "safe-stable-stringify";
import { unicodeEscape } from "../util/text.ts";
import { type Found, replaceFound } from "./finder.ts";
import { REDACTED, secrets } from "./secrets.ts";

/** JSON allows these raw, but Python's `splitlines()` breaks a line at them. */
const LINE_SEPARATORS = /[\u0085\u2028\u2029]/g;

const forgivingStringify = configure({ deterministic: false });

/** An extension may attach a cycle or a BigInt, which must not cost the event or the rest of the session. */
export function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return forgivingStringify(value) ?? "null";
  }
}

export const onOneLine = (json: string): string => json.replace(LINE_SEPARATORS, unicodeEscape);

/** Parses JSON, and passes every string, number and name of a field through `change`. */
export const parseChanging = (json: string, change: (leaf: string | number) => string | number): unknown =>
  JSON.parse(json, (_name, value) => {
    if (typeof value === "string" || typeof value === "number") return change(value);
    if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [change(name), field]));
  });

/** Value by value, since a replacement in the JSON itself would break it where a key looks like a number. */
export const parseWithoutKeys = (json: string, placeholder: (found: Found, inNumber: boolean) => string): unknown =>
  parseChanging(json, (leaf) => {
    if (typeof leaf === "string") return replaceFound(leaf, secrets.find(leaf), (found) => placeholder(found, false));
    const keys = secrets.findWhole(String(leaf));
    if (keys.length === 0) return leaf;
    return replaceFound(String(leaf), keys, (found) => placeholder(found, true));
  });

export function safeJson(value: unknown): string {
  const json = stringify(value);
  return onOneLine(secrets.mayBeIn(json) ? JSON.stringify(parseWithoutKeys(json, () => REDACTED)) : json);
}

export const jsonLine = (value: unknown): string => `${safeJson(value)}\n`;
