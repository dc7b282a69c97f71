/** Asks again after a reply that neither acts nor answers, within one model call. */
import type { AssistantMessage } from "../../shapes/types.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import type { Demand } from "../transform/transform.ts";
import type { Unfinished } from "../verdict.ts";
import type { Remedy } from "./remedy.ts";

/** A cut is made for a longer reply only if it can free at least this share of the limit that was sent. */
const WORTHWHILE_GAIN = 0.1;

/** Where it was our lowered limit that cut a reply off, and the history could give way to a higher one. */
export function roomToDemand({ measured, maxTokens }: PreparedRequest, reply: AssistantMessage): Demand | undefined {
  const { state, tokens, floor } = measured;
  const wasLowered = maxTokens < state.beliefs.replyLimit && state.beliefs.room - tokens < state.beliefs.replyLimit;
  const isCutOff = reply.stopReason === "length" && wasLowered;
  return isCutOff && tokens - floor > maxTokens * WORTHWHILE_GAIN ? { kind: "reply-room" } : undefined;
}

export class Nudges {
  private count = 0;
  private madeRoom = false;

  constructor(private readonly turn: TurnParts) {}

  askAgain({ message, nudge, keep, cure }: Unfinished, sent: PreparedRequest, reply: AssistantMessage): Remedy {
    const { port, options } = this.turn;
    if (this.count >= options.maxNudges) {
      const cause = `${message}, after asking again ${this.count} times${cure ? `; ${cure}` : ""}`;
      return { reason: "broken_reply", failure: "broken_reply", cause };
    }
    const demand = this.madeRoom ? undefined : roomToDemand(sent, reply);
    this.madeRoom ||= demand !== undefined;
    // A second sample often suffices, and leaves the history as it was.
    const withWords = keep || (this.count > 0 && !demand);
    this.count++;
    return async () => {
      port.emit({
        type: "intervention",
        kind: "nudge",
        message: `${message}; asking again${demand ? " with more room" : ""}`,
      });
      const note = {
        role: "custom",
        customType: "nudge",
        content: nudge,
        display: true,
        timestamp: Date.now(),
      } as const;
      if (withWords) await port.record(note);
      return demand;
    };
  }
}
