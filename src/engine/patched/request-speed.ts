/** Spares the providers work that they would repeat. Outside an attempt of ours, they behave as in pi. */

import { createParser } from "eventsource-parser";
import type { Context } from "../../shapes/types.ts";
import { EncodedBody } from "../../transport/request-body.ts";
import { currentScope, takesOurRequests } from "../../transport/scope.ts";
import { parseJson } from "../../util/json.ts";

type Convert = (model: object, context: Context, compat: { requiresAssistantAfterToolResult?: boolean }) => unknown[];

export function convertingOnce(convert: Convert): Convert {
  const cache = currentScope()?.historyCache;
  return (model, context, compat) => {
    // With this switch, how a turn is converted depends on the one before.
    if (!cache || compat.requiresAssistantAfterToolResult) return convert(model, context, compat);
    const setting = JSON.stringify([{ ...model, maxTokens: 0 }, compat]);
    return cache.convert(context, setting, (turn) => convert(model, turn, compat));
  };
}

export function encodeBody(body: Record<string, unknown>): EncodedBody | string {
  if (!takesOurRequests()) return JSON.stringify(body);
  return currentScope()?.historyCache?.encode(body) ?? new EncodedBody([Buffer.from(JSON.stringify(body))]);
}

/** Parsing all of a call's arguments again for each delta is quadratic, so it waits until someone looks. */
export function parseLater(call: object, json: string, parse: (json: string) => unknown): void {
  const settle = (value: unknown): unknown => {
    Object.defineProperty(call, "arguments", { value, writable: true });
    return value;
  };
  Object.defineProperty(call, "arguments", { get: () => settle(parse(json)), set: settle });
}

interface ServerEvent {
  event: string | null;
  data: string;
  raw: string[];
}

/** In place of the OpenAI SDK's own reader, which copies and decodes the stream line by line. */
export async function* readServerEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<ServerEvent> {
  const decoder = new TextDecoder();
  const events: ServerEvent[] = [];
  const parser = createParser({ onEvent: ({ event = null, data }) => events.push({ event, data, raw: [data] }) });
  for await (const chunk of body) {
    parser.feed(decoder.decode(chunk, { stream: true }));
    // An event without data only keeps the connection alive.
    for (const event of events.splice(0)) if (event.data.trim()) yield event;
  }
  // The last event may lack its blank line. One that was cut short is still dropped.
  parser.feed("\n\n");
  yield* events.filter(({ data }) => parseJson(data));
}
