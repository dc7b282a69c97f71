/** One model call. To pi's loop it is a single stream; inside, it tries until it has a whole reply. */

import type { CallOptions } from "../engine/port.ts";
import { drained, isBackedUp } from "../output/streams.ts";
import type { Failure } from "../server/failure.ts";
import type { Attempt, AttemptResult } from "../shapes/attempt.ts";
import type { GiveUp } from "../shapes/events.ts";
import { abortedReply, blankReply, failedReply, finalEvent } from "../shapes/replies.ts";
import type { AssistantMessage, AssistantMessageEvent } from "../shapes/types.ts";
import { unlessAborted } from "../util/async.ts";
import type { TurnParts } from "./parts.ts";
import { prepare } from "./prepare.ts";
import { roomToDemand } from "./remedies/nudges.ts";
import { Remedies } from "./remedies/remedies.ts";
import { review } from "./review.ts";
import type { MeasuredRequest } from "./transform/measure.ts";
import type { Demand } from "./transform/transform.ts";

type Streaming<Result> = AsyncGenerator<AssistantMessageEvent, Result>;

export interface CallEnd {
  reply: AssistantMessage;
  /** Whether the reply's "start" event has been sent. */
  started?: boolean;
  giveUp?: GiveUp;
}

export interface ModelCall {
  options: CallOptions;
  /** Sees what the transform made of the history, before each attempt. */
  onMeasured(measured: MeasuredRequest): void;
  /** Judges an attempt before `review` does, where it has something to say. */
  firstReview?(result: AttemptResult): Failure | "again" | undefined;
  /** Hears the outcome before pi does, which stops reading at the last event. */
  onEnd(end: CallEnd): void;
}

async function* tryUntilWhole(turn: TurnParts, asked: ModelCall, remedies: Remedies): Streaming<CallEnd> {
  const { port, options, transform, outgoing } = turn;
  const { signal } = asked.options;
  let demand: Demand | undefined;
  for (;;) {
    const measured = await unlessAborted(transform.apply(demand), signal);
    const { model, systemPrompt, tools } = port.setup;
    if (!measured || signal.aborted) return { reply: abortedReply(blankReply(model)) };
    asked.onMeasured(measured);

    const context = { systemPrompt, messages: outgoing.convert(measured.outgoing), tools };
    const call = { model, context, options: asked.options };
    let sent = prepare(call, measured, options, remedies.tooLarge);
    if ("cause" in sent && remedies.dropGuesses(sent, measured.state)) {
      sent = prepare(call, { ...measured, budget: measured.state.budget(measured.floor) }, options);
    }
    if ("cause" in sent) return { reply: failedReply(blankReply(call.model), sent.cause), giveUp: sent };

    const result = yield* relay(port.send(sent.request, "turn", measured.tokens), signal);
    const { message, started } = result;

    const first = asked.firstReview?.(result);
    if (first === "again") continue;
    const verdict = first ?? review(turn, sent, result);
    if (verdict.kind === "whole" || verdict.kind === "unfinished") remedies.answered(sent);
    if (verdict.kind === "whole") transform.demandNext(roomToDemand(sent, message));
    const takenAsItIs = verdict.kind === "unfinished" && options.maxNudges === 0 && message.stopReason !== "error";
    if (verdict.kind === "whole" || verdict.kind === "aborted" || takenAsItIs) return { reply: message, started };

    const remedy = await remedies.choose(verdict, sent, result);
    const failed = failedReply(message, verdict.message);
    if ("cause" in remedy) return { reply: failed, started, giveUp: remedy };
    await port.record(verdict.kind === "unfinished" && verdict.keep ? message : failed, started);
    demand = await remedy();
  }
}

/** Passes on an attempt's events but the last, no faster than stdout's reader takes them. */
async function* relay(attempt: Attempt, signal: AbortSignal): Streaming<AttemptResult> {
  for await (const event of attempt.events) {
    if (event.type === "done" || event.type === "error") break;
    yield event;
    if (isBackedUp()) await unlessAborted(drained(), signal);
  }
  return attempt.result;
}

/** pi's `streamFn`. */
export async function* callModel(turn: TurnParts, call: ModelCall): Streaming<void> {
  const remedies = new Remedies(turn, call.options.signal);
  const end = yield* tryUntilWhole(turn, call, remedies);
  remedies.end(end.reply.errorMessage);
  call.onEnd(end);
  if (!end.started) yield { type: "start", partial: end.reply };
  yield finalEvent(end.reply);
}
