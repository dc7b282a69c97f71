import { configure } from "safe-stable-stringify";
import { redact } from "./secrets.ts";

/** JSON allows these raw, but Python's `splitlines()` breaks a line at them. */
const LINE_SEPARATORS = /[\u0085\u2028\u2029]/g;

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

const forgivingStringify = configure({ deterministic: false });

/** An extension may attach a cycle or a BigInt, which must not cost the event or the rest of the session. */
function stringify(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    return forgivingStringify(value) ?? "null";
  }
}

export const safeJson = (value: unknown): string => redact(stringify(value)).replace(LINE_SEPARATORS, escaped);

export const jsonLine = (value: unknown): string => `${safeJson(value)}\n`;
