/** Predicts how long a server stays silent over a prompt, from the prompts that it has answered. */
import { plainTotal, weightOf } from "../context/estimate.ts";
import type { MeteredRequest } from "../shapes/attempt.ts";
import type { Message } from "../shapes/types.ts";
import { sumOf } from "../util/groups.ts";
import { sharedLength } from "../util/prefix.ts";
import { estimatePrompt } from "./request-usage.ts";

interface Sample {
  uncachedTokens: number;
  silentMs: number;
}

const RECENT_SAMPLES = 20;

export class ServerSpeed {
  private recent: Sample[] = [];
  /** Its time is mostly prefill, so it is the one to scale up. */
  private largest: Sample | undefined;
  private cached: Message[] = [];

  /** `silentMs` is the longest silence in the attempt. */
  answered(sent: MeteredRequest, silentMs: number): void {
    const sample = { uncachedTokens: this.uncachedTokens(sent), silentMs };
    this.recent = [...this.recent.slice(1 - RECENT_SAMPLES), sample];
    if (sample.uncachedTokens >= (this.largest?.uncachedTokens ?? 0)) this.largest = sample;
    this.cached = [...sent.request.context.messages];
  }

  /** The longest of: the quickest recent answer, each one scaled down to this prompt, and the largest scaled up. */
  predictMs(sent: MeteredRequest): number {
    const { recent, largest } = this;
    if (!largest) return 0;
    const tokens = this.uncachedTokens(sent);
    return Math.max(
      Math.min(...recent.map(({ silentMs }) => silentMs)),
      ...recent.map(({ silentMs, uncachedTokens }) => silentMs * Math.min(1, tokens / uncachedTokens)),
      (largest.silentMs * tokens) / largest.uncachedTokens,
    );
  }

  /** By our own estimate, since the server reports nothing of a request that it never answers. */
  private uncachedTokens(sent: MeteredRequest): number {
    const { messages } = sent.request.context;
    const shared = sharedLength(messages, this.cached);
    return Math.max(1, shared > 0 ? sumOf(messages.slice(shared).map(weightOf), plainTotal) : estimatePrompt(sent));
  }
}
