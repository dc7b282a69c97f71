/** What an answered request teaches about the server. */

import { warn } from "../output/streams.ts";
import type { AttemptResult } from "../shapes/attempt.ts";
import { promptTokensOf } from "../shapes/usage.ts";
import type { TurnParts } from "./parts.ts";
import type { PreparedRequest } from "./prepare.ts";

/** No server has taken the request. Only what decides where cuts fall is learned, so that they fall as they did. */
function learnFromReplay(turn: TurnParts, sent: PreparedRequest, recorded: { prompt: number; reply: number }): void {
  const { state, counted } = sent.measured;
  const isCounted = recorded.prompt > 0 && state.estimator.observe(counted, recorded.prompt) === "measured";
  // Any size above 0 says that there is a cache worth saving.
  state.beliefs.answered(1, false, Math.min(recorded.reply, sent.maxTokens));
  turn.status.answered(sent, isCounted ? recorded.prompt : 0);
}

export function learnFromAnswer(
  turn: TurnParts,
  sent: PreparedRequest,
  { message, finishReason, recordedUsage }: AttemptResult,
): void {
  if (recordedUsage) return void learnFromReplay(turn, sent, recordedUsage);
  const { state, counted, tokens, floor } = sent.measured;
  const { beliefs, estimator } = state;
  const reported = promptTokensOf(message.usage);
  const reading = reported > 0 ? estimator.observe(counted, reported) : "ignored";
  const isCounted = reading === "measured";
  // No reply is longer than its limit, whatever the usage says.
  const replyTokens = Math.min(message.usage.output || estimator.estimate(message), sent.maxTokens);
  beliefs.answered(isCounted ? reported : tokens, isCounted, replyTokens, sent.maxTokens);
  if (finishReason !== undefined) {
    beliefs.sendsFinishReason = true;
    beliefs.drop("finishReason");
  }
  // An extension that rewrites the payload may be the one that shortens it.
  if (reading === "truncated" && turn.options.contextGuard && !turn.port.config.rewritesPayload) {
    const evidence = `usage stayed near ${reported} tokens over three growing requests`;
    beliefs.window.inferTruncation(Math.max(reported, 2 * floor), evidence);
    const window = beliefs.window.working.value;
    warn(`the server seems to drop part of long prompts; taking its window to be ${window} tokens`);
  }
  state.prober?.answered();
  state.lastAnswered = sent;
  turn.status.answered(sent, reading === "ignored" ? 0 : reported);
}
