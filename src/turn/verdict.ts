/** Tells a whole reply from a broken one. */

import { redactError } from "../keys/secrets.ts";
import { classify, type Failure } from "../server/failure.ts";
import type { AttemptResult, ModelRequest } from "../shapes/attempt.ts";
import { contentText } from "../shapes/content.ts";
import type { FailureClass } from "../shapes/failures.ts";
import { hasFailed } from "../shapes/replies.ts";
import { isOnlyThinking, THINKING_END } from "../shapes/think-block.ts";
import type { AssistantMessage } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { callsIn, hasWholeCalls, markBrokenCalls } from "./calls.ts";
import { endsInCall } from "./text-call.ts";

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
const REFUSING_FINISH = /content_?filter|refusal|sensitive|safety|blocklist|prohibited|recitation|spii|guardrail/i;
/** Gemini's and Bedrock's finish reasons for a call that they could not parse. */
const MALFORMED_FINISH = /^(malformed_\w+|unexpected_tool_call)$/i;

const unfinished = (message: string, nudge: string, more?: Partial<Unfinished>): Unfinished => ({
  kind: "unfinished",
  message,
  nudge,
  ...more,
});

const malformedCall = (detail: string): Unfinished =>
  unfinished(`the model wrote a malformed tool call (${detail})`, `Your tool call was malformed. ${GO_ON}`);

const MISSED_BY_PARSER: Partial<Unfinished> = {
  blame: "unparsed_call",
  cure: "check the server's tool parser and chat template (vLLM: --tool-call-parser; llama.cpp: --jinja)",
};

const CALL_AS_TEXT = unfinished(
  "the model's tool call arrived as text",
  `Your tool call arrived as plain text and was not run. Use exactly the format that was given for tools. ${GO_ON}`,
  MISSED_BY_PARSER,
);

export const CUT_BY_SERVER = unfinished(
  "the reply was cut off below its length limit",
  `Your reply was cut off. ${GO_ON}`,
);

export const REPLY_LOST = `Your reply did not arrive: the server could not finish or read it. Keep tool calls short, in exactly the format that was given. ${GO_ON}`;

/** A failure in mid-reply, as something to ask the model again for. */
export const lostReply = ({ message, failureClass }: Failure, isRepeated: boolean): Unfinished =>
  unfinished(message, REPLY_LOST, {
    isRepeated,
    ...(failureClass === "unparsed_call" ? MISSED_BY_PARSER : { blame: failureClass }),
  });

export const toolNames = ({ context }: ModelRequest): string[] => context.tools?.map(({ name }) => name) ?? [];

function judgeWords({ content, stopReason }: AssistantMessage, tools: string[]): Verdict {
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
  if (endsInCall(lastWords, tools)) return CALL_AS_TEXT;
  if (stopReason === "toolUse") {
    const nudge = `Your tool call did not arrive. ${GO_ON}`;
    return unfinished("the reply announced a tool call and held none", nudge, { keep: hasText, ...MISSED_BY_PARSER });
  }
  return hasText ? { kind: "whole" } : unfinished("the reply was empty", `Your reply was empty. ${GO_ON}`);
}

function judgeError(result: AttemptResult, request: ModelRequest): Verdict {
  const failure = classify(result, request);
  const message = oneLine(redactError(failure.message), LONGEST_ERROR);
  return failure.kind === "broken-reply" ? malformedCall(message) : { ...failure, message };
}

export const lacksFinish = ({ isBuiltIn, finishReason, message }: AttemptResult): boolean =>
  isBuiltIn && finishReason === undefined && !hasFailed(message);

export function judge(result: AttemptResult, request: ModelRequest, finishCheck: FinishCheck = "strict"): Verdict {
  const { message, interruption, finishReason = "", closedStream } = result;
  const hasCalls = callsIn(message).length > 0;
  if (message.stopReason === "aborted") return { kind: "aborted" };
  if (interruption === "oversize")
    return unfinished(message.errorMessage ?? "", `Your reply was far too long. ${GO_ON}`);
  if (interruption === "repetition")
    return unfinished(message.errorMessage ?? "", `Your reply kept repeating itself, and was dropped. ${GO_ON}`);
  if (message.stopReason !== "toolUse" || !hasCalls) {
    if (MALFORMED_FINISH.test(finishReason)) return malformedCall(`finish reason ${finishReason}`);
    if (REFUSING_FINISH.test(finishReason)) {
      const refused = `the provider refused to answer (finish reason ${finishReason})`;
      return { kind: "fatal", failureClass: "safety_refusal", message: refused };
    }
  }
  if (message.stopReason === "error") return judgeError(result, request);
  if (lacksFinish(result) && finishCheck !== "off") {
    const isWhole = closedStream && (finishCheck === "closed-stream" || hasWholeCalls(message));
    const [cutShort, inReply] = ["the stream ended without a finish reason", message.content.length > 0];
    if (!isWhole) return { kind: "transient", failureClass: "connection_closed", message: cutShort, inReply };
  }
  markBrokenCalls(message);
  return hasCalls ? { kind: "whole" } : judgeWords(message, toolNames(request));
}
