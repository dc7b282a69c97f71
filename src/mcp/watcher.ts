import { MEGABYTE } from "../util/text.ts";

/** Twice what the newer pi takes in one message. */
const FLOOD_LIMIT = 32 * MEGABYTE;

/** What a transport tells about its server, beside the messages: how much it sends, and that it is gone. */
export class Watcher {
  private readonly controller = new AbortController();
  private bytesSinceAnswer = 0;

  /** Aborts once the connection is of no more use. Its reason is an Error that says why. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** The first reason stands. */
  lost(reason: string): void {
    this.controller.abort(new Error(reason));
  }

  /** False once the server floods: with one endless message, or with many that answer nothing. */
  admits(bytes: number): boolean {
    this.bytesSinceAnswer += bytes;
    if (this.bytesSinceAnswer <= FLOOD_LIMIT) return true;
    this.lost(`it sent over ${FLOOD_LIMIT / MEGABYTE} MB without a whole answer`);
    return false;
  }

  answered(): void {
    this.bytesSinceAnswer = 0;
  }
}
