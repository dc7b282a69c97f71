import { redact } from "./secrets.ts";

/** JSON allows these raw, but Python's `splitlines()` breaks a line at them. */
const LINE_SEPARATORS = /[\u0085\u2028\u2029]/g;

const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const safeJson = (value: unknown): string => redact(JSON.stringify(value)).replace(LINE_SEPARATORS, escaped);

export const jsonLine = (value: unknown): string => `${safeJson(value)}\n`;
