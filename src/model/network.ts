/** The process's fetch: pi's network settings for everyone, and a watch on the requests that the guard makes. */
import { setFlagsFromString } from "node:v8";
import type { Dispatcher } from "undici";
import { MEGABYTE } from "../text.ts";
import { currentWire, type Wire } from "./wire.ts";

/** undici's own five-minute limits would kill a slow local server. The stall timeout takes their place. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };
const PROXY_VARIABLES = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const ERROR_BODY_LIMIT = 64 * 1024;
const LINE_LIMIT = 32 * MEGABYTE;
/** The SDKs copy the rest of a chunk for each event in it, so they get small chunks of whole lines. */
const PIECE_BYTES = 2048;
const DONE_MARK = /(^|\n)data: ?\[DONE\]\s*$/;
/** A server that closes its stream within this keeps its connection for the next request. */
const DRAIN_MS = 1000;

/** Node's own agent, which exists once fetch is called. A second copy of undici is loaded only for a proxy. */
const patientDispatcher = {
  dispatch: (options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean =>
    (Reflect.get(globalThis, GLOBAL_DISPATCHER) as Dispatcher).dispatch({ ...options, ...NO_TIMEOUTS }, handler),
};

async function chooseDispatcher(): Promise<object> {
  if (!PROXY_VARIABLES.some((name) => process.env[name])) return patientDispatcher;
  const { EnvHttpProxyAgent } = await import("./proxy.ts");
  return new EnvHttpProxyAgent(NO_TIMEOUTS);
}

async function readRefusal(response: Response, wire: Wire): Promise<Response> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  wire.refusal = { status: response.status, headers: response.headers, body: "" };
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    chunks.push(chunk);
    if (size > ERROR_BODY_LIMIT) break;
  }
  wire.refusal.body = Buffer.concat(chunks).toString();
  return new Response(wire.refusal.body || null, response);
}

function* piecesOf(lines: Buffer): Generator<Buffer> {
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf("\n", start + PIECE_BYTES) + 1 || lines.length;
    yield lines.subarray(start, end);
    start = end;
  }
}

/** The same bytes, but the stream ends at `[DONE]` or when the wire says so, and no line grows without bound. */
function watchBody(body: ReadableStream<Uint8Array>, wire: Wire): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let unfinished: Uint8Array[] = [];
  let unfinishedBytes = 0;
  let ended = false;
  const end = (controller: ReadableStreamDefaultController): void => {
    if (ended) return;
    ended = true;
    if (unfinishedBytes > 0) controller.enqueue(Buffer.concat(unfinished));
    controller.close();
    const leave = setTimeout(() => reader.cancel().catch(() => {}), DRAIN_MS).unref();
    reader.read().then(
      ({ done }) => done && clearTimeout(leave),
      () => {},
    );
  };
  return new ReadableStream({
    start(controller) {
      wire.endReply = () => end(controller);
    },
    async pull(controller) {
      while (unfinishedBytes <= LINE_LIMIT) {
        const { value } = await reader.read();
        if (!value || ended) return end(controller);
        const cut = value.lastIndexOf(0x0a) + 1;
        const lines = cut > 0 ? Buffer.concat([...unfinished, value.subarray(0, cut)]) : undefined;
        if (lines) [unfinished, unfinishedBytes] = [[], 0];
        unfinished.push(value.subarray(cut));
        unfinishedBytes += value.length - cut;
        if (!lines) continue;
        for (const piece of piecesOf(lines)) controller.enqueue(piece);
        return DONE_MARK.test(lines.subarray(-32).toString()) ? end(controller) : undefined;
      }
      wire.onOversize();
    },
    cancel(reason) {
      ended = true;
      return reader.cancel(reason);
    },
  });
}

export function installNetwork(): void {
  // Optimising fetch's WebAssembly HTTP parser costs more memory and time than a run ever wins back.
  setFlagsFromString("--liftoff-only");
  const nodeFetch = globalThis.fetch;
  let dispatcher: Promise<object> | undefined;
  globalThis.fetch = async (input, init) => {
    const wire = currentWire();
    dispatcher ??= chooseDispatcher();
    const response = await nodeFetch(input, { dispatcher: await dispatcher, ...init } as RequestInit).catch((error) => {
      if (wire) wire.thrown ??= error;
      throw error;
    });
    // An extension's provider may use fetch for anything, so its responses stay as they are.
    if (!wire?.expectsFinish) return response;
    wire.answered = true;
    if (response.status >= 400) return readRefusal(response, wire);
    wire.refusal = undefined;
    return response.body ? new Response(watchBody(response.body, wire), response) : response;
  };
}
