/**
 * Requests over node:http. Node's fetch copies each body three times and compiles an HTTP parser from WebAssembly at
 * every start, so it is kept for what this does not do: proxies, redirects and other people's requests.
 */
import { request as httpRequest, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";

export interface HttpRequest {
  method: string;
  headers: Record<string, string>;
  body: Buffer[];
  signal: AbortSignal | null | undefined;
}

/** The same as fetch's. */
const CONNECT_TIMEOUT_MS = 10_000;

const connectTimeout = (): Error => Object.assign(new Error("connect timed out"), { code: "ETIMEDOUT" });

export function sendHttp(url: URL, { method, headers, body, signal }: HttpRequest): Promise<IncomingMessage> {
  // TLS is loaded only for a server that needs it.
  const send: typeof httpRequest = url.protocol === "https:" ? require("node:https").request : httpRequest;
  const length = body.reduce((sum, piece) => sum + piece.length, 0);
  return new Promise((resolve, reject) => {
    const sized = body.length > 0 ? { ...headers, "content-length": length } : headers;
    const request = send(url, { method, headers: sized, signal: signal ?? undefined }, resolve);
    request.on("error", reject);
    request.on("socket", (socket: Socket) => {
      if (!socket.connecting) return;
      const timer = setTimeout(() => request.destroy(connectTimeout()), CONNECT_TIMEOUT_MS);
      socket.once("connect", () => clearTimeout(timer));
      request.once("close", () => clearTimeout(timer));
    });
    for (const piece of body) request.write(piece);
    request.end();
  });
}
