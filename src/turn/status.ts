/** Writes the `context_status` event. */
import type { EnginePort } from "../engine/port.ts";
import type { ContextStatusEvent } from "../shapes/events.ts";
import type { ModelStates } from "./model-state.ts";
import type { PreparedRequest } from "./prepare.ts";
import type { CompactionSlot } from "./transform/compaction-slot.ts";

export class ContextStatus {
  /** A replayed turn costs nothing, whatever the model's price. */
  isFree = false;
  private usage: ContextStatusEvent["usage"] = null;
  private latest: PreparedRequest | undefined;

  constructor(
    private readonly port: EnginePort,
    private readonly models: ModelStates,
    private readonly slot: CompactionSlot,
  ) {}

  /** `reported` is the server's count of the prompt, or 0 where it gave no credible one. */
  answered(sent: PreparedRequest, reported: number): void {
    const tokens = reported || sent.measured.tokens;
    const percent = Number(((100 * tokens) / sent.measured.state.beliefs.window.working.value).toFixed(1));
    this.latest = sent;
    this.usage = { tokens, percent, reported: reported > 0 };
    this.report();
  }

  /** After a cut, the latest answer no longer says how large the context is. */
  forgetUsage(): void {
    this.usage = null;
  }

  report(): void {
    const { latest, port, slot } = this;
    const { beliefs, budget } = latest?.measured.state ?? this.models.of(port.setup.model);
    const { ceiling } = budget(latest?.measured.floor ?? 0);
    const window = beliefs.window.working;
    port.emit({
      type: "context_status",
      sessionId: port.history.id,
      usage: this.usage,
      window: window.value,
      windowSource: window.source,
      beliefs: beliefs.shown,
      ceiling,
      loweredMaxTokens: latest && latest.maxTokens < beliefs.replyLimit ? latest.maxTokens : null,
      priceKnown: this.isFree || beliefs.priceIsKnown,
      ...slot.status,
    });
  }
}
