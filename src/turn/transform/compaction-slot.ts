/** A session has one compaction at a time, whoever asks: the transform, an extension or the model. */
import { CANCELLED, type Compaction } from "../../engine/port.ts";
import type { ContextStatusEvent } from "../../shapes/events.ts";
import { oneLine } from "../../util/text.ts";

interface CompactionRequest {
  instructions: string | undefined;
  settle(outcome: Compaction | Error): void;
}

export const ALREADY_RUNNING = "A compaction is already running";
const LONGEST_ERROR = 300;

export class CompactionSlot {
  /** While a replay has no model to ask. */
  digestsOnly = false;
  /** A request that waits for the turn to end. */
  private queued: CompactionRequest | undefined;
  private serving: Promise<void> = Promise.resolve();
  private running = false;
  private openCalls = 0;
  private completed = 0;
  private lastError: string | null = null;

  /** Once `closed` aborts, the waiting request and any later one end as cancelled. */
  constructor(
    private readonly closed: AbortSignal,
    private readonly onChange: () => void,
  ) {
    closed.addEventListener("abort", () => this.take()?.settle(new Error(CANCELLED)));
  }

  get status(): Pick<ContextStatusEvent, "queued" | "compacting" | "compactions" | "lastError"> {
    const { queued, running, completed, lastError } = this;
    return { queued: queued !== undefined, compacting: running, compactions: completed, lastError };
  }

  get isBusy(): boolean {
    return this.queued !== undefined || this.running || this.hasOpenCall;
  }

  get hasOpenCall(): boolean {
    return this.openCalls > 0;
  }

  /** A summary that was given up holds the slot until the provider has really let go of it. */
  holdUntil(callEnded: Promise<void>): void {
    this.openCalls++;
    void callEnded.then(() => this.openCalls--);
  }

  enqueue(instructions: string | undefined): Promise<Compaction> {
    if (this.closed.aborted) return Promise.reject(new Error(CANCELLED));
    if (this.isBusy) return Promise.reject(new Error(ALREADY_RUNNING));
    return new Promise((resolve, reject) => {
      this.queued = {
        instructions,
        settle: (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome)),
      };
      this.onChange();
    });
  }

  /** Runs the compaction that was asked for, if any. Resolves when none is left, whoever began it. */
  serve(compact: (instructions: string | undefined) => Promise<Compaction | Error>): Promise<void> {
    const serveAll = async (): Promise<void> => {
      for (let request = this.take(); request; request = this.take()) {
        request.settle(await compact(request.instructions));
      }
    };
    this.serving = this.serving.then(serveAll, serveAll);
    return this.serving;
  }

  private take(): CompactionRequest | undefined {
    const request = this.queued;
    this.queued = undefined;
    return request;
  }

  /** The change is told after pi's `compaction_start`. */
  begin<Work>(start: () => Work): Work {
    this.running = true;
    const work = start();
    this.onChange();
    return work;
  }

  end(outcome: Compaction | Error): void {
    this.running = false;
    if (!(outcome instanceof Error)) this.completed++;
    else if (outcome.message !== CANCELLED) this.noteError(outcome.message);
    this.onChange();
  }

  /** Returns the message as `context_status` will show it. */
  noteError(message: string): string {
    this.lastError = oneLine(message, LONGEST_ERROR);
    return this.lastError;
  }
}
