/** Sends requests only to see whether the server takes them, and weighs the outcomes against chance. */
import type { EnginePort } from "../../engine/port.ts";
import { type Failure, isPolicyRefusal } from "../../server/failure.ts";
import type { ModelRequest } from "../../shapes/attempt.ts";
import { addUsage, estimatedUsage, noUsage, promptTokensOf } from "../../shapes/usage.ts";
import { judge } from "../verdict.ts";

export interface Experiment {
  request: ModelRequest;
  /** Our estimate of the prompt, since a reply that is cut short reports none. */
  tokens: number;
}

/** A diagnosis at work. It pauses for the refused request to be sent again: at once, or after waiting out a failure. */
export type Steps<Result> = AsyncGenerator<Failure | undefined, Result, void>;

/** For one model call. */
const MOST_REQUESTS = 20;
const MOST_CHANCE = 1e-6;

export class Experiments {
  /** Once an experiment has met one, no other is sent. */
  policyRefusal: Failure | undefined;
  private left = MOST_REQUESTS;
  private unreported = { requests: 0, usage: noUsage() };

  constructor(
    private readonly port: EnginePort,
    private readonly signal: AbortSignal,
  ) {}

  get remaining(): number {
    return this.signal.aborted || this.policyRefusal ? 0 : this.left;
  }

  /** Hangs up at the first token. Returns the refusal, or undefined where the request was answered. */
  async send({ request, tokens }: Experiment): Promise<Failure | undefined> {
    const hangUp = new AbortController();
    const signal = AbortSignal.any([this.signal, hangUp.signal]);
    const options = { ...request.options, signal };
    const attempt = this.port.send({ ...request, options, isExperiment: true }, "side", tokens);
    this.left--;
    this.unreported.requests++;
    // A server may send its headers, and so "start", before it looks at the prompt.
    for await (const event of attempt.events) if ("contentIndex" in event) hangUp.abort();
    const result = await attempt.result;
    const verdict = judge(result, request, "off");
    if (isPolicyRefusal(verdict)) this.policyRefusal = verdict;
    if (!hangUp.signal.aborted && "failureClass" in verdict) return verdict;
    const { usage } = result.message;
    addUsage(this.unreported.usage, promptTokensOf(usage) > 0 ? usage : estimatedUsage(request.model, tokens, 1));
    return undefined;
  }

  /** Emits the finding, with what the requests since the last one cost. */
  report(finding: string): void {
    this.port.emit({ type: "intervention", kind: "diagnosis", message: finding, ...this.unreported });
    this.unreported = { requests: 0, usage: noUsage() };
  }
}

/** Counts the refusals of one request, and what became of the controls between them: requests that should be answered. */
export class Evidence {
  controls = 0;
  answers = 0;

  constructor(public refusals: number) {}

  addControl(wasAnswered: boolean): void {
    this.controls++;
    if (wasAnswered) this.answers++;
  }

  /**
   * Fisher's exact test. A server that fails whatever it is sent, at any rate, spreads its answers over all requests
   * alike. This is how likely it then is that every one of them fell to a control.
   */
  get chance(): number {
    let chance = 1;
    for (let n = 0; n < this.answers; n++) chance *= (this.controls - n) / (this.controls + this.refusals - n);
    return chance;
  }

  get rulesOutChance(): boolean {
    return this.chance <= MOST_CHANCE;
  }
}
