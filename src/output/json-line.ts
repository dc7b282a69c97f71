import { redact } from "./secrets.ts";

/** JSON allows these raw, but Python's `splitlines()` breaks a line at them. */
const LINE_SEPARATORS = /[\u0085\u2028\u2029]/g;

export function jsonLine(value: unknown): string {
  const json = redact(JSON.stringify(value));
  return `${json.replace(LINE_SEPARATORS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)}\n`;
}
