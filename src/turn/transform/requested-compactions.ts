/** Runs the compactions that an extension or the model asks for, between turns. */

import type { Compaction, EnginePort } from "../../engine/port.ts";
import { HANDLER_WAIT_MS } from "../../engine/port.ts";
import { within } from "../../util/async.ts";
import type { CompactionSlot } from "./compaction-slot.ts";

export class RequestedCompactions {
  private onRequest: (() => void) | undefined;
  private serving: Promise<void> = Promise.resolve();

  constructor(
    private readonly port: EnginePort,
    private readonly slot: CompactionSlot,
    private readonly compact: (instructions: string | undefined) => Promise<Compaction | Error>,
  ) {}

  request(instructions: string | undefined): Promise<Compaction> {
    const outcome = this.slot.enqueue(instructions);
    this.onRequest?.();
    return outcome;
  }

  /** Waits until the history is saved, then runs the compaction that was asked for, if any. */
  serve(): Promise<void> {
    const serveAll = async (): Promise<void> => {
      for (;;) {
        await this.historySaved();
        const request = this.slot.take();
        if (!request) return;
        request.settle(await this.compact(request.instructions));
      }
    };
    this.serving = this.serving.then(serveAll, serveAll);
    return this.serving;
  }

  /** While a request is queued, the extensions' handlers get only so long. */
  private async historySaved(): Promise<void> {
    const handled = this.port.eventsHandled();
    await new Promise<void>((resolve) => {
      this.onRequest = () => resolve(within(HANDLER_WAIT_MS, handled));
      if (this.slot.status.queued) this.onRequest();
      void handled.then(resolve);
    });
    this.onRequest = undefined;
  }
}
