/** Words for a connection that the server ended. Node's own are "aborted", "terminated" and "socket hang up". */

const CLOSED_CODES = ["ECONNRESET", "EPIPE", "UND_ERR_SOCKET"];

export class ServerClosedError extends Error {
  readonly code = "ECONNRESET";
}

/** Any other error is returned as it is, and so is one that already explains itself. */
export function explainClose(error: unknown, when: string): unknown {
  const { code, message } = Object(Object(error).cause ?? error);
  const isBare = CLOSED_CODES.includes(code) && !(error instanceof ServerClosedError) && !message.includes("TLS");
  return isBare ? new ServerClosedError(`the server closed the connection ${when}`) : error;
}
