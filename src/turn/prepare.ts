/** Makes a request of what the transform returned. This is the one place that decides its reply limit. */

import type { Options } from "../config/options.ts";
import { replyRoom, SMALLEST_REPLY } from "../context/budget.ts";
import { warn } from "../output/streams.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import type { GiveUp } from "../shapes/events.ts";
import { shapeRequest, withReplyLimit } from "./shape.ts";
import { type MeasuredRequest, whyRefusedAtAnySize, whyTaskCannotFit } from "./transform/measure.ts";

export interface PreparedRequest {
  request: ModelRequest;
  measured: MeasuredRequest;
  maxTokens: number;
}

/** A request that the server turned down as too large, and which part of the next one has to be smaller. */
export interface OversizedRequest {
  sent: PreparedRequest;
  shrink: "prompt" | "reply";
}

/** How much a retry's reply limit shrinks where the prompt cannot. */
const REPLY_SHRINK = 4;

export const overflowed = (cause: string): GiveUp => ({
  reason: "context_overflow",
  failure: "context_overflow",
  cause,
});

/** For `tokens` that no cut could make fit. If they are mostly the system prompt and the tools, the model is not to blame. */
export const cannotFit = (cause: string, tokens: number, { overhead }: MeasuredRequest): GiveUp => ({
  ...overflowed(cause),
  ...(tokens < 2 * overhead && { failure: "setup" }),
});

/** What the window leaves for the reply; undefined where nothing smaller than the refused request can be made. */
export function roomForReply(
  { state, tokens, counted, budget }: MeasuredRequest,
  tooLarge?: OversizedRequest,
): number | undefined {
  const room = replyRoom(tokens + state.estimator.errorMargin(counted), budget);
  if (!tooLarge) return room;
  const { measured, maxTokens } = tooLarge.sent;
  const hasShrunk =
    tooLarge.shrink === "prompt" ? tokens < measured.tokens : Math.min(room, state.beliefs.replyLimit) < maxTokens;
  if (hasShrunk) return Math.min(room, maxTokens);
  return maxTokens > SMALLEST_REPLY ? Math.max(SMALLEST_REPLY, Math.floor(maxTokens / REPLY_SHRINK)) : undefined;
}

export function prepare(
  call: ModelRequest,
  measured: MeasuredRequest,
  { contextGuard, maxNudges }: Options,
  tooLarge?: OversizedRequest,
): PreparedRequest | GiveUp {
  const { beliefs, refusal } = measured.state;
  if (refusal) return { reason: "provider_error", failure: "safety_refusal", cause: refusal };
  const problem = contextGuard && whyTaskCannotFit(measured);
  if (problem) return cannotFit(problem, measured.floor, measured);
  const isFitted = contextGuard || beliefs.needsFittedReply;
  const room = isFitted ? roomForReply(measured, tooLarge) : Number.POSITIVE_INFINITY;
  if (room === undefined) return cannotFit(whyRefusedAtAnySize(measured), measured.tokens, measured);
  const maxTokens = Math.min(beliefs.replyLimit, room);
  const request = withReplyLimit(shapeRequest(call, beliefs.ruleValues), maxTokens, room);
  if (call.options.reasoning && !request.options.reasoning)
    warn("the context window leaves no room for thinking, so it is off; give the model a larger one");
  return { request: { ...request, endsOnRepetition: maxNudges > 0 }, measured, maxTokens };
}
