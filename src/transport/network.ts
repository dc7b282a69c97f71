/** Chooses how a request goes out: over node:http where it can, else through fetch with pi's network settings. */
import { Readable } from "node:stream";
import type { ReadableStream as NodeWebStream } from "node:stream/web";
import type { Dispatcher } from "undici";
import { prepareToConnect } from "./connections.ts";
import { bodyOf, type HttpRequest, sendHttp } from "./http.ts";
import { PlainHeaders } from "./plain-http.ts";
import { namesAnyProxy, proxyFor } from "./proxy-variables.ts";
import { EncodedBody } from "./request-body.ts";

export interface RawResponse {
  status: number;
  headers: Headers;
  body: AsyncIterable<Uint8Array>;
  /** Drops the connection. */
  cancel(): void;
}

/** undici's own five-minute limits would kill a slow local server. The stall timeout takes their place. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };
const GLOBAL_DISPATCHER = Symbol.for("undici.globalDispatcher.1");
const REDIRECTS = [301, 302, 303, 307, 308];

const nodeFetch = globalThis.fetch;

/** Node's own agent, which exists once fetch is called. */
const nodeAgent = (): Dispatcher => Reflect.get(globalThis, GLOBAL_DISPATCHER);

export async function patientFetch(input: RequestInfo | URL, init?: RequestInit): Promise<Response> {
  // A redirect or a proxy may lead from http to https.
  prepareToConnect();
  const proxies = namesAnyProxy() ? await import("./proxy.ts") : undefined;
  // Called again for each redirect, whose address may have another route.
  function dispatch(options: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const target = new URL(String(options.origin));
    const proxy = proxies && proxyFor(target);
    // Some small proxies forward only a connection's first request, and leave the next unanswered.
    const reuse = proxy && target.protocol === "http:" ? { reset: true } : {};
    return (proxy ? proxies.agentOf(proxy) : nodeAgent()).dispatch({ ...options, ...NO_TIMEOUTS, ...reuse }, handler);
  }
  const body = init?.body instanceof EncodedBody ? { body: Buffer.concat(init.body.pieces).toString() } : {};
  const withDispatcher = { dispatcher: { dispatch }, ...init, ...body };
  return nodeFetch(input, withDispatcher);
}

function asRaw({ status, headers, body }: Response): RawResponse {
  const stream = body ? Readable.fromWeb(body as NodeWebStream) : Readable.from([]);
  return { status, headers, body: stream, cancel: () => stream.destroy() };
}

/** A request that follows no redirect: a GET, or a POST of `post` as JSON. */
export async function getPage(
  url: string,
  request: Pick<HttpRequest, "headers" | "signal">,
  post?: object,
): Promise<Pick<RawResponse, "status" | "body">> {
  const [method, body] = post ? ["POST", JSON.stringify(post)] : ["GET"];
  const init = {
    ...request,
    method,
    headers: { ...request.headers, ...(post && { "content-type": "application/json" }) },
  };
  if (proxyFor(new URL(url))) return asRaw(await patientFetch(url, { ...init, body, redirect: "manual" }));
  const response = await sendHttp(new URL(url), { ...init, body: body ? [Buffer.from(body)] : [] });
  return { status: response.statusCode ?? 0, body: bodyOf(response) };
}

export const addressOf = (input: RequestInfo | URL): string =>
  typeof input === "object" && "url" in input ? input.url : String(input);

export async function askModel(
  input: RequestInfo | URL,
  init: RequestInit | undefined,
  watchesSilence: boolean,
): Promise<RawResponse> {
  const url = new URL(addressOf(input));
  if (!proxyFor(url) && init?.body instanceof EncodedBody) {
    const { method = "POST", signal, body } = init;
    const headers = Object.fromEntries(init.headers as Headers);
    const response = await sendHttp(url, { method, headers, body: body.pieces, signal, watchesSilence });
    const { statusCode: status = 0, headersDistinct } = response;
    if (!REDIRECTS.includes(status)) {
      const entries = Object.entries(headersDistinct).map(([name, values]) => [name, `${values?.join(", ")}`]);
      return {
        status,
        headers: new PlainHeaders(entries as [string, string][]) as unknown as Headers,
        body: bodyOf(response),
        cancel: () => response.destroy(),
      };
    }
    response.destroy();
  }
  return asRaw(await patientFetch(input, init));
}
