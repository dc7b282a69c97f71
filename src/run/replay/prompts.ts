/** Holds a replay's prompts against the recorded ones. */
import type { Prompt } from "../../config/command-line.ts";
import { contentText } from "../../shapes/content.ts";
import { callsIn } from "../../turn/calls.ts";
import { oneLine } from "../../util/text.ts";
import type { RecordedTurn, UserMessage } from "./recording.ts";

export interface RecordedPrompt {
  message: UserMessage;
  /** It came while the model was at work, as after a limit or a kill. The replay then adds it by itself. */
  interrupts: boolean;
}

const QUOTED = 80;

/** A prompt on stdin is trimmed, and one in an argument is not. */
export const wordsOf = ({ content }: UserMessage): string => contentText(content).trim();

export const notRecorded = (given: string, recorded: string | undefined): string =>
  `--replay: the prompt "${oneLine(given, QUOTED)}" is not the recorded one` +
  `${recorded === undefined ? "" : `, "${oneLine(recorded, QUOTED)}"`}. Give none to use the session's own`;

export const promptsIn = (turns: RecordedTurn[]): RecordedPrompt[] =>
  turns.flatMap(({ prompts }, at) => {
    const before = turns[at - 1]?.reply;
    const isAtRest = !before || (before.stopReason !== "length" && callsIn(before).length === 0);
    return prompts.map((message, index) => ({ message, interrupts: index > 0 || !isAtRest }));
  });

export function asPrompt(message: UserMessage): Prompt {
  const images = typeof message.content === "string" ? [] : message.content.filter((block) => block.type === "image");
  return { text: contentText(message.content), images: images.length > 0 ? images : undefined };
}

/**
 * The prompts that the run is to ask, or why it is refused. One that `mayChange` on its way to the model can only be
 * checked there. With `allowsMore`, prompts may follow the recorded ones.
 */
export function promptsToAsk(
  given: Prompt[],
  recorded: RecordedPrompt[],
  rules: { mayChange(prompt: Prompt): boolean; allowsMore: boolean },
): Prompt[] | string {
  const left = [...recorded];
  const asked: Prompt[] = [];
  for (const prompt of given) {
    const isSame = ({ message }: RecordedPrompt): boolean => wordsOf(message) === prompt.text.trim();
    while (left[0]?.interrupts && !isSame(left[0])) left.shift();
    const next = left.shift();
    const fits = rules.mayChange(prompt) || (next ? isSame(next) : rules.allowsMore);
    if (!fits) return notRecorded(prompt.text, next && wordsOf(next.message));
    if (!next?.interrupts) asked.push(prompt);
  }
  return asked;
}
