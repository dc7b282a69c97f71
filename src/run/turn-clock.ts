/** Where a run's time went: waiting for the server, reading its replies, or running tools. */
import type { Totals } from "../shapes/events.ts";
import type { TurnTime } from "../shapes/saved.ts";
import type { AgentEvent } from "../shapes/types.ts";
import { toMillisecond } from "../util/async.ts";

const noTime = (): TurnTime => ({ waitingSeconds: 0, generatingSeconds: 0, toolSeconds: 0, requestSeconds: [] });

export class TurnClock {
  private turn = noTime();
  private runningCalls = 0;
  private toolsBookedUntil = 0;

  constructor(private readonly totals: Totals) {}

  requestEnded(durationMs: number, waitedMs: number): void {
    const waitingMs = Math.min(waitedMs, durationMs);
    this.book("waitingSeconds", waitingMs);
    this.book("generatingSeconds", durationMs - waitingMs);
    this.turn.requestSeconds.push(toMillisecond(durationMs / 1000));
  }

  /** Calls that run side by side count once. */
  observe({ type }: AgentEvent): void {
    if (type !== "tool_execution_start" && type !== "tool_execution_end") return;
    this.bookTools();
    this.runningCalls += type === "tool_execution_start" ? 1 : -1;
  }

  /** Brings the totals up to now. */
  bookTools(): void {
    const now = performance.now();
    if (this.runningCalls > 0) this.book("toolSeconds", now - this.toolsBookedUntil);
    this.toolsBookedUntil = now;
  }

  /** The time since the last call, if any was spent. */
  endTurn(): TurnTime | undefined {
    this.bookTools();
    const { turn } = this;
    this.turn = noTime();
    return turn.requestSeconds.length > 0 || turn.toolSeconds > 0 ? turn : undefined;
  }

  private book(kind: Exclude<keyof TurnTime, "requestSeconds">, ms: number): void {
    const seconds = toMillisecond(ms / 1000);
    for (const sums of [this.turn, this.totals]) sums[kind] = toMillisecond(sums[kind] + seconds);
  }
}
