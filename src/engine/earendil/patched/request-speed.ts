/** Spares this pi's providers work that they would repeat. */
import type { OpenAICompletionsCompat, TranscriptContext } from "@earendil-works/pi-ai";
import type { Context } from "../../../shapes/types.ts";
import { convertingOnce as convertingTurnsOnce } from "../../patched/request-speed.ts";

export { encodeBody, readServerEvents } from "../../patched/request-speed.ts";

type Convert = (
  model: object,
  context: Pick<TranscriptContext, "messages">,
  compat: OpenAICompletionsCompat,
  options: object,
) => unknown[];

/** The system prompt and the tools are a message, which pi makes anew for each request. */
export function convertingOnce(convert: Convert): Convert {
  return (model, context, compat, options) => {
    const [head, ...history] = context.messages;
    if (head?.role !== "system" || history.some(({ role }) => role === "system")) {
      return convert(model, context, compat, options);
    }
    const convertTurn = (_model: object, { systemPrompt, messages }: Context): unknown[] =>
      convert(model, { messages: systemPrompt ? [head, ...messages] : messages }, compat, options);
    const whole = { systemPrompt: JSON.stringify(head), messages: history };
    return convertingTurnsOnce(convertTurn)(model, whole, compat);
  };
}

type Json = Record<string, unknown>;

const asBlocks = (content: unknown): unknown =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

/**
 * Whether an Anthropic thread still holds a prompt: cache marks do not count, nor whether a text is a block. pi
 * hashes the whole history for this, twice a turn. Here unchanged texts are the same strings, and cost nothing.
 */
export function isSamePrompt(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  if (Array.isArray(a))
    return Array.isArray(b) && a.length === b.length && a.every((item, at) => isSamePrompt(item, b[at]));
  const [first, second] = [a as Json, b as Json];
  for (const key in second) if (!(key in first) && key !== "cache_control" && second[key] !== undefined) return false;
  for (const key in first) {
    if (first[key] === second[key] || key === "cache_control") continue;
    const isSame =
      key === "content"
        ? isSamePrompt(asBlocks(first[key]), asBlocks(second[key]))
        : isSamePrompt(first[key], second[key]);
    if (!isSame) return false;
  }
  return !Array.isArray(b);
}
