/** Judges a turn's attempt in the light of what is believed about the server, and learns from it. */

import { warn } from "../output/streams.ts";
import type { Failure } from "../server/failure.ts";
import type { AttemptResult } from "../shapes/attempt.ts";
import { contentText } from "../shapes/content.ts";
import { promptTokensOf } from "../shapes/usage.ts";
import { sharedLength } from "../util/prefix.ts";
import { makeSendable } from "./calls.ts";
import type { TurnParts } from "./parts.ts";
import type { PreparedRequest } from "./prepare.ts";
import { mended } from "./remedies/nudges.ts";
import { lowerRaisedLimit, raiseReplyLimit, tryOtherLimitField } from "./reply-limit.ts";
import { countImages, imagesOf } from "./shaped-history.ts";
import { opensCall } from "./text-call.ts";
import { CUT_BY_SERVER, type FinishCheck, judge, lacksFinish, toolNames, type Verdict } from "./verdict.ts";

/** A server that cuts a prompt to fit leaves at most this many tokens of its window free. */
const FULL_WINDOW_SLACK = 8;

/** We always leave room for a reply. So a prompt that fills the window to the brim was larger, and was cut by the server. */
function silentOverflow({ measured }: PreparedRequest, { message }: AttemptResult): Failure | undefined {
  const window = measured.state.beliefs.window.served;
  const free = (window ?? 0) - promptTokensOf(message.usage);
  if (!window || free < 0 || free > FULL_WINDOW_SLACK || measured.tokens < window / 2) return undefined;
  return {
    kind: "overflow",
    failureClass: "context_overflow",
    overflow: { kind: "prompt-too-long", window, promptTokens: window },
    message: `the server cut the prompt to its window of ${window} tokens`,
  };
}

/** A server that has never sent a finish reason, and has now closed a stream without one, may just not send them. */
function noteMissingFinish({ measured }: PreparedRequest, result: AttemptResult): void {
  const { beliefs } = measured.state;
  if (!lacksFinish(result) || !result.closedStream || beliefs.sendsFinishReason) return;
  beliefs.adopt("finishReason", {
    value: "omitted",
    basis: "inferred",
    evidence: "every reply ended in [DONE] without one",
  });
}

/** No server has taken the request. Only what decides where cuts fall is learned, so that they fall as they did. */
function learnFromReplay(turn: TurnParts, sent: PreparedRequest, recorded: { prompt: number; reply: number }): void {
  const { state, counted } = sent.measured;
  const isCounted = recorded.prompt > 0 && state.estimator.observe(counted, recorded.prompt) === "measured";
  // Any size above 0 says that there is a cache worth saving.
  state.beliefs.answered(1, false, Math.min(recorded.reply, sent.maxTokens));
  turn.status.answered(sent, isCounted ? recorded.prompt : 0);
}

function learnFromAnswer(turn: TurnParts, sent: PreparedRequest, result: AttemptResult): void {
  const { message, finishReason, recordedUsage } = result;
  if (recordedUsage) return void learnFromReplay(turn, sent, recordedUsage);
  const { state, counted, tokens, floor } = sent.measured;
  const { beliefs, estimator } = state;
  const reported = promptTokensOf(message.usage);
  const reading = reported > 0 ? estimator.observe(counted, reported) : "ignored";
  const isCounted = reading === "measured";
  // No reply is longer than its limit, whatever the usage says.
  const replyTokens = Math.min(message.usage.output || estimator.estimate(message), sent.maxTokens);
  beliefs.answered(isCounted ? reported : tokens, isCounted, replyTokens, sent.maxTokens);
  if (beliefs.needsBill && !message.usage.cost.totalFromProvider) beliefs.priceIsKnown = false;
  if (finishReason !== undefined) {
    beliefs.sendsFinishReason = true;
    beliefs.drop("finishReason");
  }
  // An extension that rewrites the payload may be the one that shortens it.
  if (reading === "truncated" && turn.options.contextGuard && !turn.port.config.rewritesPayload) {
    const evidence = `usage stayed near ${reported} tokens over three growing requests`;
    beliefs.window.inferTruncation(Math.max(reported, 2 * floor), evidence);
    const window = beliefs.window.working.value;
    warn(
      `the server seems to drop part of long prompts; taking its window to be ${window} tokens. Give it a larger one if you can`,
    );
  }
  state.prober?.answered();
  state.lastAnswered = sent;
  turn.status.answered(sent, reading === "ignored" ? 0 : reported);
}

/** Reports each image once: those that a text-only model is not sent, and those that pi's settings block. */
function noteWithheldImages({ port }: TurnParts, { request: { model }, measured }: PreparedRequest): void {
  const { beliefs, withheld, lastAnswered: last } = measured.state;
  const isLikeLast = last?.request.model.input.includes("image") === model.input.includes("image");
  const noted = isLikeLast ? sharedLength(last.measured.outgoing, measured.outgoing) : 0;
  for (const message of measured.outgoing.slice(noted).filter(imagesOf)) {
    const key = `${message.timestamp} ${"toolCallId" in message ? message.toolCallId : message.role}`;
    const isBlocked = countImages(port.toLlm([message])) === 0;
    if (withheld.has(key) || (!isBlocked && model.input.includes("image"))) continue;
    withheld.add(key);
    const why = isBlocked
      ? "the setting images.blockImages is on; switch it off to send images"
      : `${model.id} takes only text, according to ${beliefs.images.evidence}; if it takes images, pass --images`;
    const words = `an image was withheld from the model: ${why}`;
    warn(words);
    for (let left = imagesOf(message); left > 0; left--)
      port.emit({ type: "intervention", kind: "image_withheld", message: words });
  }
}

/** Takes back what we added to pi's request unasked, where that may be what the server refuses. Says what it did. */
function takeBack(sent: PreparedRequest, { failureClass, overflow, objection, message }: Failure): string | undefined {
  const { beliefs } = sent.measured.state;
  // A gateway may hold back credit for the whole reply limit.
  if (overflow || objection || !["bad_request", "usage_limit"].includes(failureClass)) return undefined;
  const field = beliefs.rule("thinkingSwitch") ?? "unknown";
  if (field === "unknown" || !/chat_template|reasoning|think/i.test(message)) return lowerRaisedLimit(sent);
  const evidence = `the server rejected ${field} as the switch for thinking`;
  beliefs.adopt("thinkingSwitch", { value: "unknown", basis: "inferred", evidence });
  return `${evidence}; it is left out`;
}

export function review(turn: TurnParts, sent: PreparedRequest, result: AttemptResult): Verdict {
  const { options, port } = turn;
  const { beliefs } = sent.measured.state;
  noteWithheldImages(turn, sent);
  beliefs.wasReached ||= result.answered || result.started;
  const check: FinishCheck = !options.strictCalls ? "off" : beliefs.rule("finishReason") ? "closed-stream" : "strict";
  const verdict = judge(result, sent.request, check);
  noteMissingFinish(sent, result);
  const told = (message: string | undefined): string | undefined => {
    if (message) port.emit({ type: "intervention", kind: "repair", message });
    return message;
  };
  if (verdict.kind === "aborted") return verdict;
  if (verdict.kind !== "whole" && verdict.kind !== "unfinished") {
    const isTakenBack = options.repairRequests && result.refusal && told(takeBack(sent, verdict));
    return isTakenBack ? mended(verdict.message) : verdict;
  }

  const overflow = silentOverflow(sent, result);
  if (overflow) return overflow;
  learnFromAnswer(turn, sent, result);
  if (!options.repairRequests) return verdict;
  const isLive = !result.recordedUsage;
  const raised = isLive && told(raiseReplyLimit(sent, result.message));
  if (raised && options.maxNudges > 0) return mended(raised);
  if (verdict.kind === "whole") told(makeSendable(result.message, toolNames(sent.request)));
  const fieldChanged = isLive && told(tryOtherLimitField(options, sent, result.message));
  if (!fieldChanged || verdict.kind !== "unfinished" || !beliefs.limitFieldSwitch?.isOpen) return verdict;
  // Half an answer can be continued. Half a call, left as text, has to start again with room for all of it.
  const isHalfAnswer = verdict.keep && !opensCall(contentText(result.message.content, ""), toolNames(sent.request));
  return isHalfAnswer ? verdict : CUT_BY_SERVER;
}
