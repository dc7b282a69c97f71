/**
 * Tells a server that has shut down from one that is slow. After SIGTERM, vLLM closes its port and leaves the stream
 * open and silent, while a healthy one can be silent for minutes.
 */
import type { ClientRequest } from "node:http";
import { connect, type Socket } from "node:net";

const SILENCE_MS = 30_000;

/** Tries a fresh connection after every 30 s in which `socket` is silent, and calls `onGone` if that is refused. */
export function watchSilence(request: ClientRequest, socket: Socket, onGone: () => void): void {
  let trial: Socket | undefined;
  function onSilence(): void {
    socket.setTimeout(SILENCE_MS);
    // The peer's own address, since another that has the same name may always refuse.
    const { bytesRead, remoteAddress, remotePort } = socket;
    // A socket that we have stopped reading only looks silent.
    if (socket.isPaused() || !remotePort) return;
    trial?.destroy();
    trial = connect(remotePort, remoteAddress)
      .on("connect", () => trial?.destroy())
      .on("error", ({ code }: NodeJS.ErrnoException) => {
        if (code === "ECONNREFUSED" && socket.bytesRead === bytesRead) onGone();
      });
  }
  socket.setTimeout(SILENCE_MS).on("timeout", onSilence);
  request.once("close", () => {
    socket.off("timeout", onSilence);
    trial?.destroy();
  });
}
