/** A recorded reply as an attempt's result, and its calls' results beside the recorded ones. */
import type { Attempt, AttemptResult } from "../../shapes/attempt.ts";
import { contentText } from "../../shapes/content.ts";
import { markIncomplete } from "../../shapes/incomplete-arguments.ts";
import { finalEvent } from "../../shapes/replies.ts";
import type { AssistantMessage, ToolResultMessage } from "../../shapes/types.ts";
import { noUsage } from "../../shapes/usage.ts";
import { NOT_RUN } from "../../tools/guarded-calls.ts";
import { callsIn } from "../../turn/calls.ts";
import { oneLine } from "../../util/text.ts";
import type { RecordedTurn } from "./recording.ts";

/** How we and pi 1.x refuse a call that was cut off. The session holds only the guess at its arguments. */
const WAS_CUT_OFF = new RegExp(`^${NOT_RUN}: its arguments|^Tool call ".*" was not executed: the response hit`);
/** Each run has a scratch folder of its own, and pi gives each long output a new name. */
const NAME_OF_THIS_RUN = /\/pi-\w{6}\/|\/pi-bash-\w+\.log/g;
const QUOTED = 60;

export function replayedReply({ reply, results }: RecordedTurn): AssistantMessage {
  const { api, provider, model, stopReason } = reply;
  const content = structuredClone(reply.content);
  const replayed = { role: "assistant", content, api, provider, model, usage: noUsage(), stopReason } as const;
  const message = { ...replayed, timestamp: Date.now(), replayed: true };
  for (const [at, call] of callsIn(message).entries()) {
    const result = results[at];
    const wasRefused = result?.isError && WAS_CUT_OFF.test(contentText(result.content));
    if (wasRefused || "argumentsError" in call) call.arguments = markIncomplete(call.arguments);
  }
  return message;
}

/** It ends on a later turn of the event loop, as a server's would, so that timers and signals are served. */
export function attemptWith(message: AssistantMessage, recordedUsage?: AttemptResult["recordedUsage"]): Attempt {
  const facts = {
    waitedMs: 0,
    answered: false,
    started: false,
    refusal: undefined,
    thrown: undefined,
    interruption: undefined,
  };
  const whole = { ...facts, message, finishReason: undefined, isBuiltIn: false, closedStream: true, silentMs: 0 };
  const result = new Promise<AttemptResult>((resolve) => setImmediate(resolve, { ...whole, recordedUsage }));
  async function* events(): Attempt["events"] {
    yield finalEvent((await result).message);
  }
  return { events: events(), result, settled: result.then(() => {}) };
}

export const comparableText = ({ content }: ToolResultMessage): string =>
  content
    .map((block) => (block.type === "image" ? block.data : block.text))
    .join("\n")
    .replace(NAME_OF_THIS_RUN, "/pi-/");

/** In words, from the first line that differs. Undefined for results that agree. */
export function differenceBetween(recorded: ToolResultMessage, now: ToolResultMessage): string | undefined {
  const [before, after] = [comparableText(recorded), comparableText(now)];
  if (Boolean(recorded.isError) !== Boolean(now.isError)) return now.isError ? "it now fails" : "it no longer fails";
  if (before === after) return undefined;
  const [linesBefore, linesAfter] = [before.split("\n"), after.split("\n")];
  let line = 0;
  while (linesBefore[line] === linesAfter[line]) line++;
  const quote = (text: string | undefined): string => (text === undefined ? "missing" : `"${oneLine(text, QUOTED)}"`);
  return `line ${line + 1} was ${quote(linesBefore[line])} and is ${quote(linesAfter[line])}`;
}
