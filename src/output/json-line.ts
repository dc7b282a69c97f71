import { configure } from "safe-stable-stringify";
import { unicodeEscape } from "../text.ts";
import { redact } from "./secrets.ts";

/** JSON allows these raw, but Python's `splitlines()` breaks a line at them. */
const LINE_SEPARATORS = /[\u0085\u2028\u2029]/g;

const forgivingStringify = configure({ deterministic: false });

/** An extension may attach a cycle or a BigInt, which must not cost the event or the rest of the session. */
function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return forgivingStringify(value) ?? "null";
  }
}

export const safeJson = (value: unknown): string => redact(stringify(value)).replace(LINE_SEPARATORS, unicodeEscape);

export const jsonLine = (value: unknown): string => `${safeJson(value)}\n`;
