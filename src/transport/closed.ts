/** Notices that the server has ended a connection, and says so. Node's own words are "aborted" and "socket hang up". */
import type { ClientRequest } from "node:http";
import { connect, type Socket } from "node:net";

const CLOSED_CODES = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];
const SILENCE_MS = 30_000;

export class ServerClosedError extends Error {
  readonly code = "ECONNRESET";
}

/** For `catch`. Any other error is thrown as it is, and so is one that already explains itself. */
export const explainingClose =
  (when: string) =>
  (error: unknown): never => {
    const { code, message } = Object(Object(error).cause ?? error);
    // On a connection that is not to be kept, undici takes the close for a fault of the protocol.
    const isClose = CLOSED_CODES.includes(code) || /Invalid EOF state/.test(message);
    const isBare = isClose && !(error instanceof ServerClosedError) && !message.includes("TLS");
    throw isBare ? new ServerClosedError(`the server closed the connection ${when}`) : error;
  };

/**
 * After SIGTERM, vLLM closes its port and leaves the stream open and silent, while a healthy server can be silent for
 * minutes. So this tries a fresh connection after every 30 s of silence, and calls `onGone` if that is refused.
 */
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
