import { attempt } from "./attempt.ts";

/** Undefined for a text that is not JSON. */
export const parseJson = (text: string): unknown => attempt(() => JSON.parse(text));
