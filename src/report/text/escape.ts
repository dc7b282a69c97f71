/** Keeps text from a log as text, wherever it is written. */
import { unicodeEscape } from "../../util/text.ts";

/** Controls, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

export const printable = (text: string): string => text.replace(UNPRINTABLE, unicodeEscape);

/** One line of JSON for any reader's idea of a line. The escapes are JSON's own, so the data is unchanged. */
export const jsonLine = (data: unknown): string => printable(JSON.stringify(data));

/** JSON that cannot end the script element around it. */
export const jsonInScript = (data: unknown): string => jsonLine(data).replace(/</g, unicodeEscape);
