/** Tells a whole reply from a broken one. */

import { redactError } from "../output/secrets.ts";
import { classify, type Failure } from "../server/failure.ts";
import type { AttemptResult, ModelRequest } from "../shapes/attempt.ts";
import { contentText } from "../shapes/content.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AssistantMessage } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { callsIn, hasWholeCalls, markBrokenCalls } from "./calls.ts";
import { endsInCall } from "./text-call.ts";

/** The provider did its part, but the model neither called a tool nor finished an answer. */
export interface Unfinished {
  kind: "unfinished";
  message: string;
  nudge: string;
  /** Whether there is text worth keeping in the history. */
  keep?: boolean;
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

const CALL_AS_TEXT = unfinished(
  "the model's tool call arrived as text",
  `Your tool call arrived as plain text and was not run. Use exactly the format that was given for tools. ${GO_ON}`,
  { cure: "check the server's tool parser and chat template (vLLM: --tool-call-parser; llama.cpp: --jinja)" },
);

export const toolNames = ({ context }: ModelRequest): string[] => context.tools?.map(({ name }) => name) ?? [];

function judgeWords({ content, stopReason }: AssistantMessage, tools: string[]): Verdict {
  const text = contentText(content, "");
  const hasText = text.trim() !== "";
  if (stopReason === "length") {
    const goOn = "Your reply was cut off. Go on from where it stopped.";
    const thinkLess = `You ran out of room while thinking. Think less. ${GO_ON}`;
    return hasText
      ? unfinished("the reply was cut off at its length limit", goOn, { keep: true })
      : unfinished("the reply reached its length limit before any answer", thinkLess);
  }
  const lastWords = hasText ? text : content.map((block) => (block.type === "thinking" ? block.thinking : "")).join("");
  if (endsInCall(lastWords, tools)) return CALL_AS_TEXT;
  if (stopReason === "toolUse") {
    const nudge = `Your tool call did not arrive. ${GO_ON}`;
    return unfinished("the reply announced a tool call and held none", nudge, { keep: hasText });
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
    const cutShort = "the stream ended without a finish reason";
    if (!isWhole) return { kind: "transient", failureClass: "connection_closed", message: cutShort };
  }
  markBrokenCalls(message);
  return hasCalls ? { kind: "whole" } : judgeWords(message, toolNames(request));
}
