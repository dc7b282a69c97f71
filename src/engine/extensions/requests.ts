/** A request that an extension sends itself, with pi's `complete` or `stream`, becomes one attempt of ours. */
import type { Options } from "../../config/options.ts";
import type { AssistantMessageEvent } from "../../shapes/types.ts";
import type { ExtensionCalls } from "../patched/extension-calls.ts";
import type { Pi } from "../pi.ts";
import { type AttemptSetup, startAttempt } from "../requests/attempt.ts";
import type { ExtensionHost } from "./host.ts";

export function meteredRequests(pi: Pi, { stallTimeout }: Options, host: ExtensionHost): ExtensionCalls["meter"] {
  return (send, model, context, options = {}) => {
    const setup: AttemptSetup = {
      // No remedy of ours follows this attempt, so the provider keeps its own retries.
      stream: (_model, _context, guarded) =>
        send(model, context, { ...guarded, maxRetries: options.maxRetries }) as AsyncIterable<AssistantMessageEvent>,
      createEventStream: pi.createEventStream,
      hasKey: () => true,
      stallSeconds: stallTimeout,
    };
    const sent = { request: { model, context, options }, purpose: "side" as const, promptTokens: undefined };
    const attempt = host.meter(sent, (admitted) => startAttempt(admitted, setup));
    const events = pi.createEventStream();
    async function relay(): Promise<void> {
      for await (const event of attempt.events) {
        // The totals have this request before the extension can send its next.
        if (event.type === "done" || event.type === "error") await attempt.result;
        events.push(event);
      }
    }
    void relay();
    return events;
  };
}
