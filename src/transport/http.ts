/**
 * Requests over node:http. Node's fetch copies each body three times and compiles an HTTP parser from WebAssembly at
 * every start, so it is kept for what this does not do: proxies, redirects and other people's requests.
 */
import type { Agent, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { pipeline, type Readable } from "node:stream";
import { createUnzip } from "node:zlib";
import { ServerClosedError, watchSilence } from "./closed.ts";
import { prepareToConnect } from "./connections.ts";

export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body: Buffer[];
  signal: AbortSignal | null | undefined;
  /** Whether the request fails if the server stops listening during a silence. */
  watchesSilence?: boolean;
}

/** The same as fetch's. It includes the TLS handshake. */
export const CONNECT_TIMEOUT_MS = 10_000;
/** Idle sockets go before uvicorn, and so vLLM, closes them at 5 s. */
const IDLE_SOCKET_MS = 4000;
const FETCH_HEADERS = { "accept-language": "*", "sec-fetch-mode": "cors", "accept-encoding": "gzip, deflate" };

const GONE = "the server closed its port while the reply was silent";

const agents: Record<string, Agent> = {};

const connectTimeout = (): Error => Object.assign(new Error("connect timed out"), { code: "ETIMEDOUT" });

export function sendHttp(url: URL, sent: HttpRequest): Promise<IncomingMessage> {
  const { method, headers, body, signal } = sent;
  const isTls = url.protocol === "https:";
  prepareToConnect(url.href);
  // TLS is loaded only for a server that needs it.
  const client: typeof import("node:http") = isTls ? require("node:https") : require("node:http");
  agents[url.protocol] ??= new client.Agent({ keepAlive: true, timeout: IDLE_SOCKET_MS });
  const length = body.reduce((sum, piece) => sum + piece.length, 0);
  const allHeaders = { ...FETCH_HEADERS, ...headers, ...(length > 0 && { "content-length": length }) };
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let answer: IncomingMessage | undefined;
    const options = { method, headers: allHeaders, agent: agents[url.protocol] };
    const request = client.request(url, options, (response) => {
      // It offers keep-alive and then closes after each stream, which a quick next request would run into.
      if (response.headers.server === "llama.cpp") request.shouldKeepAlive = false;
      answer = response;
      resolve(response);
    });
    // Node's own `signal` option throws on a socket that has gone back to the pool with its response unread.
    const abort = (): unknown => (answer ? answer.destroy() : request.destroy(signal?.reason));
    signal?.addEventListener("abort", abort);
    request.once("close", () => signal?.removeEventListener("abort", abort));
    request.on("error", reject);
    request.on("socket", (socket: Socket) => {
      if (sent.watchesSilence)
        watchSilence(request, socket, () => (answer ?? request).destroy(new ServerClosedError(GONE)));
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(connectTimeout()), CONNECT_TIMEOUT_MS);
      socket.once(isTls ? "secureConnect" : "connect", () => clearTimeout(timer));
      request.once("close", () => clearTimeout(timer));
    });
    for (const piece of body) request.write(piece);
    request.end();
  });
}

/** An error in either stream reaches whoever reads the result. */
export const bodyOf = (response: IncomingMessage): Readable =>
  /gzip|deflate/i.test(response.headers["content-encoding"] ?? "")
    ? pipeline(response, createUnzip(), () => {})
    : response;
