/** Asks again after a reply that neither acts nor answers, within one model call. */
import type { AgentMessage, AssistantMessage } from "../../shapes/types.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { cureForCutOff } from "../reply-limit.ts";
import type { Demand } from "../transform/transform.ts";
import type { Unfinished } from "../verdict.ts";
import { RESEND, type Remedy } from "./remedy.ts";

/** A cut is made for a longer reply only if it can free at least this share of the limit that was sent. */
const WORTHWHILE_GAIN = 0.1;

/** Where it was our lowered limit that cut a reply off, and the history could give way to a higher one. */
export function roomToDemand({ measured, maxTokens }: PreparedRequest, reply: AssistantMessage): Demand | undefined {
  const { state, tokens, floor } = measured;
  const wasLowered = maxTokens < state.beliefs.replyLimit && state.beliefs.room - tokens < state.beliefs.replyLimit;
  const isCutOff = reply.stopReason === "length" && wasLowered;
  return isCutOff && tokens - floor > maxTokens * WORTHWHILE_GAIN ? { kind: "reply-room" } : undefined;
}

/** For an attempt that failed by our doing, which has been put right. The model is told nothing, and loses no try. */
export const mended = (message: string): Unfinished => ({ kind: "unfinished", message, nudge: "" });

export const nudgeMessage = (content: string): AgentMessage => ({
  role: "custom",
  customType: "nudge",
  content,
  display: true,
  timestamp: Date.now(),
});

export class Nudges {
  private count = 0;
  private madeRoom = false;

  constructor(private readonly turn: TurnParts) {}

  askAgain(unfinished: Unfinished, sent: PreparedRequest, reply: AssistantMessage): Remedy {
    const { message, nudge, keep, isRepeated, blame } = unfinished;
    const { port, options } = this.turn;
    if (!nudge) return RESEND;
    if (this.count >= options.maxNudges) {
      const cure = reply.stopReason === "length" ? cureForCutOff(sent, reply) : unfinished.cure;
      const cause = `${message}, after asking again ${this.count} times; ${cure ?? "raise --max-nudges to ask more often"}`;
      return { reason: blame ? "provider_error" : "broken_reply", failure: blame ?? "broken_reply", cause };
    }
    const demand = this.madeRoom ? undefined : roomToDemand(sent, reply);
    this.madeRoom ||= demand !== undefined;
    // A second sample often suffices, and leaves the history as it was.
    const withWords = keep || isRepeated || (this.count > 0 && !demand);
    this.count++;
    return async () => {
      const asking = `${message}; asking again${demand ? " with more room" : ""}`;
      port.emit({ type: "intervention", kind: "nudge", message: asking });
      if (withWords) await port.record(nudgeMessage(nudge));
      return demand;
    };
  }
}
