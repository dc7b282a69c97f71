/** Watches a response's body on its way to the provider's SDK. */
import { MEGABYTE } from "../util/text.ts";
import { explainClose } from "./closed.ts";

export interface RawResponse {
  status: number;
  headers: Headers;
  body: AsyncIterable<Uint8Array>;
  /** Drops the connection. */
  cancel(): void;
}

export interface WatchedStream {
  body: ReadableStream<Uint8Array>;
  /** Ends the body as if the server had. */
  end(): void;
  sawDone(): boolean;
}

const ERROR_BODY_LIMIT = 64 * 1024;
const LINE_LIMIT = 32 * MEGABYTE;
/** Some providers scan the rest of a chunk for each event in it, so they get small chunks of whole lines. */
const PIECE_BYTES = 4096;
const DONE_MARK = /(^|\n)data: ?\[DONE\]\s*$/;
/** A server that ends its stream within this keeps its connection for the next request. */
const DRAIN_MS = 1000;

export async function readErrorBody({ body }: RawResponse): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    chunks.push(chunk);
    if (size > ERROR_BODY_LIMIT) break;
  }
  return Buffer.concat(chunks).toString();
}

function diedMidReply(error: unknown): never {
  throw explainClose(error, "in mid-reply");
}

function* piecesOf(lines: Buffer): Generator<Buffer> {
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf(0x0a, start + PIECE_BYTES) + 1 || lines.length;
    yield lines.subarray(start, end);
    start = end;
  }
}

/** The same bytes, but the stream ends at `[DONE]` or on request, and no line grows without bound. */
export function watchStream({ body, cancel }: RawResponse, onOversize: () => void): WatchedStream {
  const chunks = body[Symbol.asyncIterator]();
  let unfinished: Uint8Array[] = [];
  let unfinishedBytes = 0;
  let ended = false;
  let sawDone = false;
  let controller: ReadableStreamDefaultController;
  const end = (): void => {
    if (ended) return;
    ended = true;
    if (unfinishedBytes > 0) controller.enqueue(Buffer.concat(unfinished));
    controller.close();
    const leave = setTimeout(cancel, DRAIN_MS).unref();
    chunks.next().then(
      ({ done }) => done && clearTimeout(leave),
      () => {},
    );
  };
  const watched = new ReadableStream({
    start(given) {
      controller = given;
    },
    async pull() {
      while (unfinishedBytes <= LINE_LIMIT) {
        const { done, value } = await chunks.next().catch(diedMidReply);
        if (done || ended) return end();
        const cut = value.lastIndexOf(0x0a) + 1;
        const lines = cut > 0 ? Buffer.concat([...unfinished, value.subarray(0, cut)]) : undefined;
        if (lines) [unfinished, unfinishedBytes] = [[], 0];
        unfinished.push(value.subarray(cut));
        unfinishedBytes += value.length - cut;
        if (!lines) continue;
        for (const piece of piecesOf(lines)) controller.enqueue(piece);
        sawDone = DONE_MARK.test(lines.subarray(-32).toString());
        return sawDone ? end() : undefined;
      }
      onOversize();
    },
    cancel() {
      ended = true;
      cancel();
    },
  });
  return { body: watched, end, sawDone: () => sawDone };
}
