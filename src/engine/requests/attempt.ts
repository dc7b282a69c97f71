/** One request to the provider, which always ends: with a reply, an error, a stall, or at once on an abort. */
import type { Attempt, AttemptResult, ModelRequest } from "../../shapes/attempt.ts";
import { abortedReply, blankReply, failedReply, finalEvent } from "../../shapes/replies.ts";
import type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Context,
  Model,
  SimpleStreamOptions,
} from "../../shapes/types.ts";
import { prepareToConnect } from "../../transport/connections.ts";
import { openExchange } from "../../transport/exchange.ts";
import type { HistoryCache } from "../../transport/request-body.ts";
import { inScope } from "../../transport/scope.ts";
import { MAX_TIMER_MS, toTimerMs } from "../../util/async.ts";
import { MissingKeyError, messageOf } from "../../util/errors.ts";
import { MEGABYTE } from "../../util/text.ts";
import type { EventStream } from "../pi.ts";
import { joiningDeltas, RepetitionWatch } from "./deltas.ts";

export interface ProviderOptions extends SimpleStreamOptions {
  /** A built-in provider starts inside this, which makes the attempt's fetch the global one for that call. */
  runProvider<T>(start: () => T): T;
}

export interface AttemptSetup {
  /** pi's own way to the provider, with keys and headers. */
  stream(
    model: Model<Api>,
    context: Context,
    options: ProviderOptions,
  ): Promise<AsyncIterable<AssistantMessageEvent>> | AsyncIterable<AssistantMessageEvent>;
  createEventStream(): EventStream;
  hasKey(): boolean;
  /** 0 waits for ever. */
  stallSeconds: number;
  historyCache?: HistoryCache;
  joinDeltas?: boolean;
}

/** What each engine's provider-facts.patch adds to a reply. */
type Reply = AssistantMessage & { rawStopReason?: string; cause?: unknown };

/** Two million tokens: sixteen times what any model writes in one reply. */
const REPLY_LIMIT = 8 * MEGABYTE;
/** The SDKs' own ten-minute timeout is moved to just after the stall timeout. */
const SDK_TIMEOUT_MARGIN_S = 5;
/** After the finish reason only usage is still to come. A stream that is then silent for this long is ended. */
const AFTER_FINISH_MS = 2000;
/** Scratch fields that providers remove only when they end a reply themselves. */
const STREAMING_FIELDS = ["index", "partialArgs", "partialJson", "streamIndex"];

/** Extensions' hooks run outside the attempt's scope, so that their own requests are not taken for the model's. */
function guardedOptions(options: SimpleStreamOptions, stallSeconds: number): SimpleStreamOptions {
  const { onPayload, onResponse } = options;
  return {
    ...options,
    maxRetries: 0,
    timeoutMs: options.timeoutMs ?? (stallSeconds ? toTimerMs(stallSeconds + SDK_TIMEOUT_MARGIN_S) : MAX_TIMER_MS),
    onPayload: onPayload && ((...args) => inScope(undefined, () => onPayload(...args))),
    onResponse: onResponse && ((...args) => inScope(undefined, () => onResponse(...args))),
  };
}

export function startAttempt(request: ModelRequest, setup: AttemptSetup): Attempt {
  const { stallSeconds, historyCache } = setup;
  const events = setup.createEventStream();
  const pushEach = (event: AssistantMessageEvent): void => events.push(event);
  const push = setup.joinDeltas ? joiningDeltas(pushEach) : pushEach;
  const controller = new AbortController();
  let partial: Reply | undefined;
  let interruption: AttemptResult["interruption"];
  let isBuiltIn = false;
  const sentAt = performance.now();
  let [progressAt, waitedMs] = [sentAt, Number.POSITIVE_INFINITY];

  const soFar = (): Reply => {
    const reply = partial ?? blankReply(request.model);
    return { ...reply, content: reply.content.map((block) => ({ ...block })) };
  };
  const endWith = (reply: AssistantMessage): void => {
    push(finalEvent(reply));
    controller.abort();
  };
  const interrupt = (why: AttemptResult["interruption"], message: string): void => {
    interruption ??= why;
    endWith(failedReply(soFar(), message));
  };
  const onAbort = (): void => endWith(abortedReply(soFar()));
  const onOversize = (): void => interrupt("oversize", `the reply is over the limit of ${REPLY_LIMIT / MEGABYTE} MB`);
  const onStall = (): void => interrupt("stall", `the server sent nothing for ${stallSeconds} s`);
  const onSilence = (): void => {
    // A provider whose stream we can end closes its blocks itself.
    if (partial?.rawStopReason && !exchange.endStream()) endWith(soFar());
  };
  // Some SDKs open connections of their own.
  prepareToConnect(request.model.baseUrl);
  const exchange = openExchange(onOversize, stallSeconds > 0);
  const stallTimer = stallSeconds ? setTimeout(onStall, toTimerMs(stallSeconds)) : undefined;
  const silenceTimer = setInterval(onSilence, AFTER_FINISH_MS).unref();
  request.options.signal?.addEventListener("abort", onAbort);

  const options: ProviderOptions = {
    ...guardedOptions(request.options, stallSeconds),
    signal: controller.signal,
    runProvider(start) {
      isBuiltIn = true;
      return inScope({ fetch: exchange.watchedFetch, takesEncodedBody: true, historyCache }, start);
    },
  };

  async function relay(): Promise<void> {
    if (request.options.signal?.aborted) return onAbort();
    const start = (): ReturnType<AttemptSetup["stream"]> => setup.stream(request.model, request.context, options);
    const watch = request.endsOnRepetition ? new RepetitionWatch() : undefined;
    let length = 0;
    for await (const event of await inScope({ fetch: exchange.plainFetch }, start)) {
      if (controller.signal.aborted) continue;
      stallTimer?.refresh();
      silenceTimer.refresh();
      if ("partial" in event) partial = event.partial;
      if ("contentIndex" in event && waitedMs === Number.POSITIVE_INFINITY) waitedMs = performance.now() - sentAt;
      if ("delta" in event) [length, progressAt] = [length + event.delta.length, performance.now()];
      if (length > REPLY_LIMIT) onOversize();
      else if ("delta" in event && watch?.isStuck(event))
        interrupt("repetition", "the reply fell into repeating itself");
      else push(event);
    }
    push(finalEvent(failedReply(soFar(), "the provider's stream ended without a result")));
  }

  const settled = relay().catch((error) => push(finalEvent(failedReply(soFar(), messageOf(error)))));
  const result = events.result().then((message: Reply): AttemptResult => {
    clearTimeout(stallTimer);
    clearInterval(silenceTimer);
    request.options.signal?.removeEventListener("abort", onAbort);
    for (const block of message.content) {
      for (const field of STREAMING_FIELDS) if (field in block) Reflect.deleteProperty(block, field);
    }
    const { fetchError, ...http } = exchange.facts();
    const lacksKey = message.stopReason === "error" && !http.answered && !setup.hasKey();
    const thrown = fetchError ?? (lacksKey ? new MissingKeyError(message.errorMessage) : message.cause);
    const finishReason = message.rawStopReason;
    const [started, silentMs] = [partial !== undefined, performance.now() - progressAt];
    return { ...http, message, started, waitedMs, silentMs, thrown, finishReason, isBuiltIn, interruption };
  });
  return { events, result, settled };
}
