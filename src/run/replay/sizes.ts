/**
 * The server's counts of the recorded requests decide where cuts fall, as they did then. They hold only for as long as
 * the replay's requests are the recorded ones.
 */
import type { AttemptResult } from "../../shapes/attempt.ts";
import { promptTokensOf } from "../../shapes/usage.ts";
import type { MeasuredRequest } from "../../turn/transform/measure.ts";
import type { RecordedTurn } from "./recording.ts";

/** Times and ids differ in every run. Past this share of the prompt, the differences change its size. */
const MOST_DRIFT = 0.02;
const CHARS_PER_TOKEN = 4;

export class RecordedSizes {
  private isInStep = true;
  private driftChars = 0;

  noteDrift(chars: number): void {
    this.driftChars += chars;
  }

  noteCuts({ items }: MeasuredRequest, { cuts, followsCut }: RecordedTurn): void {
    if (!this.isInStep) return;
    const stubbed = items.filter(({ status }) => status === "stubbed").length;
    const isClipped = items.some(({ status, source, shown, note }) => status === "live" && shown !== source && !note);
    // A digest is not the recorded summary, and the first release did not save what it pruned.
    const isCompacted = cuts.isCompacted || items.some(({ source }) => source.role === "compactionSummary");
    const isUnknown = followsCut && cuts.stubbed === 0 && !cuts.isClipped;
    this.isInStep = stubbed === cuts.stubbed && isClipped === cuts.isClipped && !isCompacted && !isUnknown;
  }

  usageOf({ reply }: RecordedTurn): NonNullable<AttemptResult["recordedUsage"]> {
    const counted = (reply.usage && promptTokensOf(reply.usage)) || 0;
    const holds = this.isInStep && Math.abs(this.driftChars) / CHARS_PER_TOKEN <= counted * MOST_DRIFT;
    return { prompt: holds ? counted : 0, reply: reply.usage?.output || 0 };
  }
}
