import { LEADING_THINKING, THINKING_END } from "../../shapes/think-block.ts";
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

/** The whole text, or else the last of its code fences that holds JSON. */
function bareOrFenced(text: string): JsonAnswer {
  const fenced = text.split(FENCE_LINE).filter((_piece, index) => index % 2 === 1);
  const readings = (fenced.length > 0 ? fenced : [text]).map(parse);
  return readings.findLast((reading) => "text" in reading) ?? (readings.at(-1) as JsonAnswer);
}

/** Passes over the thinking, drafts included, that a server without a reasoning parser leaves before the answer. */
export function jsonIn(answer: string): JsonAnswer {
  const text = answer.replace(LEADING_THINKING, "");
  const json = bareOrFenced(text);
  // Where the chat template opens the block, the reply holds only its end.
  const end = THINKING_END.exec(text);
  if (!end || ("text" in json && json.text.includes(end[0]))) return json;
  return bareOrFenced(text.slice(end.index + end[0].length));
}
