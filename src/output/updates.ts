/** Each of pi's updates repeats the whole message so far. Printing them ever more rarely keeps the output linear. */
import { type MessageUpdate, withDelta } from "../keys/split-keys.ts";
import type { RunEvent } from "../shapes/events.ts";

type ToolUpdate = Extract<RunEvent, { type: "tool_execution_update" }>;

/** An update is printed once its deltas are this share of the previous update's line. */
const DELTA_SHARE = 1 / 4;
/** A running tool's second report comes after this long, and each later one after twice the time so far. */
const FIRST_TOOL_INTERVAL_MS = 1000;
/** Every block needs updates of its own, so once a reply has more blocks than this, its updates carry no snapshot. */
const BLOCKS_WITH_SNAPSHOTS = 16;

function withoutLateSnapshot(event: RunEvent): RunEvent {
  if (event.type !== "message_update") return event;
  const update = event.assistantMessageEvent;
  if (!("contentIndex" in update) || update.partial.content.length <= BLOCKS_WITH_SNAPSHOTS) return event;
  const partial = { ...update.partial, content: [] };
  return { ...event, message: partial, assistantMessageEvent: { ...update, partial } };
}

export class UpdateMerger {
  /** Deltas not printed yet, by content block. */
  private readonly held = new Map<number, { update: MessageUpdate; delta: string }>();
  private heldLength = 0;
  private lengthDue = 0;
  private readonly tools = new Map<string, { startedAt: number; dueAt: number }>();

  /** `print` returns the length of the line that it wrote. */
  constructor(private readonly print: (event: RunEvent) => number) {}

  push(event: RunEvent): void {
    if (event.type === "tool_execution_update") {
      if (this.isDue(event)) this.print(event);
    } else if (event.type === "message_update" && "delta" in event.assistantMessageEvent) {
      this.hold(event, event.assistantMessageEvent.contentIndex, event.assistantMessageEvent.delta);
    } else {
      this.release();
      if (event.type === "message_start") this.lengthDue = 0;
      if (event.type === "tool_execution_end") this.tools.delete(event.toolCallId);
      this.print(withoutLateSnapshot(event));
    }
  }

  private hold(update: MessageUpdate, block: number, delta: string): void {
    this.held.set(block, { update, delta: (this.held.get(block)?.delta ?? "") + delta });
    this.heldLength += delta.length;
    if (this.heldLength > this.lengthDue) this.release();
  }

  private release(): void {
    for (const { update, delta } of this.held.values()) {
      this.lengthDue = this.print(withoutLateSnapshot(withDelta(update, delta))) * DELTA_SHARE;
    }
    this.held.clear();
    this.heldLength = 0;
  }

  private isDue({ toolCallId, partialResult }: ToolUpdate): boolean {
    const now = performance.now();
    const tool = this.tools.get(toolCallId) ?? { startedAt: now, dueAt: now };
    if (now < tool.dueAt) return false;
    // bash starts with an empty report, which should not use up the first turn.
    if (partialResult?.content?.length !== 0) tool.dueAt = now + Math.max(FIRST_TOOL_INTERVAL_MS, now - tool.startedAt);
    this.tools.set(toolCallId, tool);
    return true;
  }
}
