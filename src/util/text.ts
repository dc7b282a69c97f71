import { UsageError } from "./errors.ts";

export const MEGABYTE = 1024 * 1024;

/** UTF-8, without its BOM. UTF-16 would pass as UTF-8 full of NULs, so it is refused by name. */
export function decodeText(bytes: Uint8Array, source: string): string {
  if (bytes.includes(0)) throw new UsageError(`${source} is UTF-16 or binary; save it as UTF-8 text`);
  return new TextDecoder().decode(bytes);
}

/** At most `limit` characters on one line. */
export function oneLine(text: string, limit: number): string {
  const flat = text
    .slice(0, 4 * limit)
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim();
  return flat.length > limit ? `${flat.slice(0, limit - 3)}...` : flat;
}

export const lastChars = (text: string, limit: number): string =>
  text.length > limit ? `...${text.slice(3 - limit).replace(/^\p{Cs}/u, "")}` : text;

export const unicodeEscape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** One argument of a shell's command. */
export const shellWord = (text: string): string =>
  /^[\w./:@%+-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
