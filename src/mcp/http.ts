/** The library's two HTTP transports, made to notice a server that floods or goes away. */
import {
  type FetchLike,
  isJSONRPCRequest,
  ProtocolErrorCode,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { within } from "../util/async.ts";
import type { Watcher } from "./connection.ts";

const FAREWELL_MS = 500;

const meteredFetch =
  (watcher: Watcher): FetchLike =>
  async (url, init) => {
    const response = await fetch(url, init);
    const meter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, controller) {
        if (watcher.admits(chunk.length)) controller.enqueue(chunk);
        else controller.error(watcher.signal.reason);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(meter), response) : response;
  };

class StreamableTransport extends StreamableHTTPClientTransport {
  /** The library would wait out the time-out of a request whose stream has ended. An answered one ignores this. */
  override send(...[message, options]: Parameters<Transport["send"]>): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: ProtocolErrorCode.InternalError, message: "it closed the connection without an answer" };
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { onRequestStreamEnd, ...options });
  }

  override async close(): Promise<void> {
    await within(FAREWELL_MS, this.terminateSession()).catch(() => {});
    await super.close();
  }
}

export function httpTransport(url: URL, headers: Record<string, string>, isSse: boolean, watcher: Watcher): Transport {
  const options = { requestInit: { headers }, fetch: meteredFetch(watcher) };
  if (!isSse) return new StreamableTransport(url, options);
  const transport = new SSEClientTransport(url, options);
  let hasAnswered = false;
  transport.onmessage = () => {
    hasAnswered = true;
  };
  // The session ends with its stream. The library would open another, and use it without a handshake.
  transport.onerror = (error) => {
    if (hasAnswered && error instanceof SseError) watcher.lost("it closed the connection");
  };
  return transport;
}
