/**
 * Tells a server that has shut down from one that is slow. After SIGTERM, vLLM closes its port and leaves the stream
 * open and silent, while a healthy one can be silent for minutes.
 */
import type { ClientRequest } from "node:http";
import { connect, type Socket } from "node:net";
import { bareHost } from "./proxy-variables.ts";

const SILENCE_MS = 30_000;

/** A name with several addresses fails with an error for each. */
const isRefusal = (error: Error): boolean =>
  (error instanceof AggregateError ? error.errors : [error]).some(({ code }) => code === "ECONNREFUSED");

/** Tries a fresh connection after every 30 s in which `socket` is silent, and calls `onGone` if that is refused. */
export function watchSilence(url: URL, request: ClientRequest, socket: Socket, onGone: () => void): void {
  let trial: Socket | undefined;
  function onSilence(): void {
    socket.setTimeout(SILENCE_MS);
    // A socket that we have stopped reading only looks silent.
    if (socket.isPaused()) return;
    const { bytesRead } = socket;
    trial?.destroy();
    trial = connect(Number(url.port) || (url.protocol === "https:" ? 443 : 80), bareHost(url.hostname))
      .on("connect", () => trial?.destroy())
      .on("error", (error) => isRefusal(error) && socket.bytesRead === bytesRead && onGone());
  }
  socket.setTimeout(SILENCE_MS).on("timeout", onSilence);
  request.once("close", () => {
    socket.off("timeout", onSilence);
    trial?.destroy();
  });
}
