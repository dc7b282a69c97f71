/** Keeps text from a log as text, wherever it is written. */

/** Controls, line separators and the marks that reorder text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

const asEscape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

export const printable = (text: string): string => text.replace(UNPRINTABLE, asEscape);

/** One line of JSON for any reader's idea of a line. The escapes are JSON's own, so the data is unchanged. */
export const jsonLine = (data: unknown): string => printable(JSON.stringify(data));

/** JSON that cannot end the script element around it. */
export const jsonInScript = (data: unknown): string => jsonLine(data).replace(/</g, asEscape);
