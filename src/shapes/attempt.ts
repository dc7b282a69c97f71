/** What goes into one request to a provider, and what comes of it. */
import type { Api, AssistantMessage, AssistantMessageEvent, Context, Model, SimpleStreamOptions } from "./types.ts";

export interface ModelRequest {
  model: Model<Api>;
  context: Context;
  options: SimpleStreamOptions;
  /** It is sent only to see whether the server takes it, so all of its time is lost. */
  isExperiment?: boolean;
  /** We hang up on a reply that has fallen into repeating itself. */
  endsOnRepetition?: boolean;
}

export interface MeteredRequest {
  request: ModelRequest;
  purpose: "turn" | "side";
  /** The size of the prompt, where the sender has measured it. */
  promptTokens: number | undefined;
}

export interface HttpRefusal {
  url: string;
  status: number;
  body: string;
  headers: Headers;
}

export interface AttemptResult {
  message: AssistantMessage;
  /** Whether an HTTP response began, whatever its status. */
  answered: boolean;
  /** Whether the provider began to stream. */
  started: boolean;
  refusal: HttpRefusal | undefined;
  /** What fetch or the provider threw. */
  thrown: unknown;
  /** In the provider's own words. */
  finishReason: string | undefined;
  /** A built-in provider's whole reply always has a finish reason; an extension's tells us none. */
  isBuiltIn: boolean;
  /** Whether the stream ended in `[DONE]`. */
  closedStream: boolean;
  /** How long the first token took; infinite where none came. */
  waitedMs: number;
  /** How long before its end the attempt last made progress. */
  silentMs: number;
  /** Why the attempt was ended from this side. */
  interruption: "stall" | "oversize" | "repetition" | undefined;
  /** Only a replayed reply has this: the recorded counts of tokens, each 0 where it does not hold for this request. */
  recordedUsage?: { prompt: number; reply: number };
}

export interface Attempt {
  /** Ends with a "done" or "error" event. */
  events: AsyncIterable<AssistantMessageEvent>;
  result: Promise<AttemptResult>;
  /** Resolves when the provider's own call is over, which can be long after an abort. */
  settled: Promise<void>;
}

export interface RetryPolicy {
  /** 0 allows no retry. */
  budgetMs: number;
  baseDelayMs: number;
  maxRetries: number;
  /** The longest wait that a server may ask for. */
  maxAskedDelayMs: number;
}
