import { messageOf } from "../../util/errors.ts";

/** `text` is the JSON as the model wrote it, so a number keeps all its digits. */
export type JsonAnswer = { text: string; value: unknown } | { error: string };

/** No line of JSON can look like this. */
const FENCE_LINE = /^[ \t]*(?:`{3,}|~{3,})[^`\n]*$/m;

function parse(text: string): JsonAnswer {
  try {
    return { text: text.trim(), value: JSON.parse(text) };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

/** The whole answer, or else the last of its code fences that holds JSON. */
export function jsonIn(answer: string): JsonAnswer {
  const fenced = answer.split(FENCE_LINE).filter((_piece, index) => index % 2 === 1);
  const readings = (fenced.length > 0 ? fenced : [answer]).map(parse);
  return readings.findLast((reading) => "text" in reading) ?? (readings.at(-1) as JsonAnswer);
}
