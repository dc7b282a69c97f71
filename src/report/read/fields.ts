/** Logs come from several versions of pi and may be damaged, so no field is taken on trust. */
import { readFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { redactLog } from "../../keys/secrets.ts";
import { oneLine } from "../../util/text.ts";

export type Fields = Record<string, unknown>;

export const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value ? (value as Fields) : {});

export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);

export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

export const numberOf = (value: unknown): number => (Number.isFinite(value) ? (value as number) : 0);

export const readJson = (file: string): Fields => fieldsOf(JSON.parse(new TextDecoder().decode(readFileSync(file))));

/** Epoch milliseconds, from those or from an ISO date. */
export function timeOf(value: unknown): number | undefined {
  const time = typeof value === "string" ? Date.parse(value) : numberOf(value);
  return time > 0 ? time : undefined;
}

/** Enough for a provider's error sentence, and not for the HTML page that a proxy sends in its place. */
const EXCERPT_LENGTH = 300;

/** One short line of someone else's text. Servers echo a key that they reject, and stock pi logs their words as they are. */
export const excerpt = (value: unknown, length = EXCERPT_LENGTH): string =>
  oneLine(redactLog(stripVTControlCharacters(textOf(value))), length);
