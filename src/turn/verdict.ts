/** Tells a whole reply from a broken one. */

import { redactError } from "../keys/secrets.ts";
import { classify, type Failure } from "../server/failure.ts";
import { readFinish } from "../server/overflow.ts";
import { type Flaw, type Meaning, transient } from "../server/wordings.ts";
import type { AttemptResult, ModelRequest } from "../shapes/attempt.ts";
import { contentText } from "../shapes/content.ts";
import type { FailureClass } from "../shapes/failures.ts";
import { hasFailed } from "../shapes/replies.ts";
import { isOnlyThinking, THINKING_END } from "../shapes/think-block.ts";
import type { AssistantMessage } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { callsIn, hasWholeCalls, markBrokenCalls } from "./calls.ts";
import { endsInBrokenJson, endsInCall } from "./text-call.ts";

/** The server took the request, but neither a call nor a finished answer came of it. */
export interface Unfinished {
  kind: "unfinished";
  message: string;
  nudge: string;
  /** Whether there is text worth keeping in the history. */
  keep?: boolean;
  /** Whether a second sample has been tried already. */
  isRepeated?: boolean;
  /** The class of the run's failure if it persists, where that is not the model's. */
  blame?: FailureClass;
  /** What the user can do if it persists. */
  cure?: string;
}

export type Verdict = { kind: "whole" } | { kind: "aborted" } | Unfinished | Failure;

/** What a reply with no finish reason must show: whole calls and a closed stream, a closed stream, or nothing. */
export type FinishCheck = "strict" | "closed-stream" | "off";

const LONGEST_ERROR = 1500;
const GO_ON = "Go on with the task: call a tool, or give your final answer.";
const TOO_LONG = `Your reply was far too long. ${GO_ON}`;

const unfinished = (message: string, nudge: string, more?: Partial<Unfinished>): Unfinished => ({
  kind: "unfinished",
  message,
  nudge,
  ...more,
});

/** For a server that finds fault with the reply: what happened, and what the model is told. */
const FLAWS: Record<Flaw, [string, string]> = {
  "broken-reply": ["the model wrote a malformed tool call", `Your tool call was malformed. ${GO_ON}`],
  runaway: ["the server stopped a reply that ran away", TOO_LONG],
  paused: ["the reply says that the turn is not over", GO_ON],
};

function flawed({ kind = "fatal" }: Meaning, detail: string, keep?: boolean): Unfinished | undefined {
  const flaw = kind in FLAWS ? FLAWS[kind as Flaw] : undefined;
  return flaw && unfinished(`${flaw[0]} (${detail})`, flaw[1], { keep });
}

const CHECK_PARSER = "check the server's tool parser and chat template (vLLM: --tool-call-parser; llama.cpp: --jinja)";
const CALL_AS_TEXT = `Your tool call arrived as plain text and was not run. Use exactly the format that was given for tools. ${GO_ON}`;

/** A parser that has read this model's calls before works, so a call that it misses now is the model's mistake. */
function missedByParser({ context, model }: ModelRequest): Partial<Unfinished> {
  const hasParsed = context.messages.some(
    (message) => message.role === "assistant" && message.model === model.id && callsIn(message).length > 0,
  );
  return hasParsed ? {} : { blame: "unparsed_call", cure: CHECK_PARSER };
}

export const CUT_BY_SERVER = unfinished(
  "the reply was cut off below its length limit",
  `Your reply was cut off. ${GO_ON}`,
);

export const REPLY_LOST = `Your reply did not arrive: the server could not finish or read it. Keep tool calls short, in exactly the format that was given. ${GO_ON}`;

/** A failure in mid-reply, as something to ask the model again for. */
export const lostReply = ({ message, failureClass, cure }: Failure, isRepeated: boolean): Unfinished =>
  unfinished(message, REPLY_LOST, {
    isRepeated,
    ...(failureClass === "broken_reply" ? { cure: CHECK_PARSER } : { blame: failureClass, cure }),
  });

export const toolNames = ({ context }: ModelRequest): string[] => context.tools?.map(({ name }) => name) ?? [];

function judgeWords({ content, stopReason }: AssistantMessage, request: ModelRequest): Verdict {
  const text = contentText(content, "");
  const hasText = text.trim() !== "" && !isOnlyThinking(text);
  if (stopReason === "length") {
    const goOn = "Your reply was cut off. Go on from where it stopped.";
    const thinkLess = `You ran out of room while thinking. Think less. ${GO_ON}`;
    return hasText
      ? unfinished("the reply was cut off at its length limit", goOn, { keep: true })
      : unfinished("the reply reached its length limit before any answer", thinkLess);
  }
  const thought = text.trim() && text.replace(THINKING_END, "");
  const lastWords = hasText
    ? text
    : thought || content.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");
  if (endsInCall(lastWords, toolNames(request))) {
    const whose = endsInBrokenJson(lastWords) ? {} : missedByParser(request);
    return unfinished("the model's tool call arrived as text", CALL_AS_TEXT, whose);
  }
  if (stopReason === "toolUse") {
    const nudge = `Your tool call did not arrive. ${GO_ON}`;
    return unfinished("the reply announced a tool call and held none", nudge, {
      keep: hasText,
      ...missedByParser(request),
    });
  }
  return hasText ? { kind: "whole" } : unfinished("the reply was empty", `Your reply was empty. ${GO_ON}`);
}

function judgeError(result: AttemptResult, request: ModelRequest): Verdict {
  const failure = classify(result, request);
  const message = oneLine(redactError(failure.message), LONGEST_ERROR);
  return flawed(failure, message) ?? { ...failure, message };
}

/**
 * Undefined where the reason leaves it to the reply, which is put right if pi took it for an error. Gemini's calls are
 * whole unless a filter stopped the reply.
 */
function judgeFinish({ message, finishReason = "" }: AttemptResult): Verdict | undefined {
  const meaning = readFinish(finishReason);
  if (!meaning) return undefined;
  const { kind, failureClass, stopReason } = meaning;
  if (stopReason && message.stopReason === "error") {
    message.stopReason = stopReason === "stop" && callsIn(message).length > 0 ? "toolUse" : stopReason;
    delete message.errorMessage;
  }
  const reason = `finish reason ${finishReason}`;
  if (failureClass !== "safety_refusal" && !hasFailed(message) && callsIn(message).length > 0) return undefined;
  if (kind && failureClass) {
    const what = kind === "fatal" ? "the provider refused to answer" : "the provider broke off the reply";
    return { ...meaning, kind, failureClass, message: `${what} (${reason})` };
  }
  return flawed(
    meaning,
    reason,
    kind === "paused" && !hasFailed(message) && contentText(message.content, "").trim() !== "",
  );
}

export const lacksFinish = ({ isBuiltIn, finishReason, message }: AttemptResult): boolean =>
  isBuiltIn && finishReason === undefined && !hasFailed(message);

export function judge(result: AttemptResult, request: ModelRequest, finishCheck: FinishCheck = "strict"): Verdict {
  const { message, interruption, closedStream } = result;
  const hasCalls = callsIn(message).length > 0;
  if (message.stopReason === "aborted") return { kind: "aborted" };
  if (interruption === "oversize") return unfinished(message.errorMessage ?? "", TOO_LONG);
  if (interruption === "repetition")
    return unfinished(message.errorMessage ?? "", `Your reply kept repeating itself, and was dropped. ${GO_ON}`);
  const byFinish = judgeFinish(result);
  if (byFinish) return byFinish;
  if (message.stopReason === "error") return judgeError(result, request);
  if (lacksFinish(result) && finishCheck !== "off") {
    const isWhole = closedStream && (finishCheck === "closed-stream" || hasWholeCalls(message));
    const [cutShort, inReply] = ["the stream ended without a finish reason", message.content.length > 0];
    if (!isWhole) return { ...transient("connection_closed"), message: cutShort, inReply };
  }
  markBrokenCalls(message);
  return hasCalls ? { kind: "whole" } : judgeWords(message, request);
}
