/** A prompt template's arguments, of which pi drops apostrophes and reads `$&` and `$@` as its own. */
import { warn } from "../../../output/streams.ts";
import { messageOf } from "../../../util/errors.ts";

/** A quote that is never closed is text, and so is an apostrophe in or after a word. */
const QUOTED = /"(.*?)(?<!\\)"|(?<![\p{L}\p{N}])'(.*?)(?<!\\)'(?![\p{L}\p{N}])/gsu;
const ARGUMENT = new RegExp(`(?:${QUOTED.source}|[^ \\t])+`, "gsu");
const PLACEHOLDER = /\$(\d+)|\$\{@:(\d+)(?::(\d+))?\}|\$ARGUMENTS|\$@/g;

const unquoted = (argument: string): string =>
  argument.replace(QUOTED, (_quoted, double?: string, single = "") =>
    double === undefined ? single.replaceAll("\\'", "'") : double.replaceAll('\\"', '"'),
  );

export function fillIn(template: string, typed: string): string {
  const args = (typed.match(ARGUMENT) ?? []).map(unquoted);
  return template.replace(PLACEHOLDER, (_placeholder, position?: string, from = "1", length?: string) => {
    if (position) return args[Number(position) - 1] ?? "";
    const start = Math.max(0, Number(from) - 1);
    return args.slice(start, length === undefined ? undefined : start + Number(length)).join(" ");
  });
}

export function passOver(path: string, error: unknown): null {
  warn(`the prompt template ${path} is not loaded: ${messageOf(error)}`);
  return null;
}
