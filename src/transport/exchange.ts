/**
 * The HTTP side of one attempt. pi keeps only an error's message, so the status, headers and body are noted here, and
 * a reply's body is watched on its way to the provider's SDK.
 */
import type { HttpRefusal } from "../shapes/attempt.ts";
import { MEGABYTE } from "../util/text.ts";
import { explainingClose } from "./closed.ts";
import { addressOf, askModel, patientFetch, type RawResponse } from "./network.ts";
import { PlainHeaders, PlainResponse } from "./plain-http.ts";

export interface HttpFacts {
  /** Whether a response began, whatever its status. */
  answered: boolean;
  refusal: HttpRefusal | undefined;
  /** Whether the stream ended in `[DONE]`. */
  closedStream: boolean;
  /** The first error that fetch threw. */
  fetchError: unknown;
}

export interface Exchange {
  /** For a built-in provider. */
  watchedFetch: typeof fetch;
  /** For an extension's provider, which may fetch anything: only its errors are noted. */
  plainFetch: typeof fetch;
  /** Ends the reply's stream without an error. False where no stream is watched. */
  endStream(): boolean;
  facts(): HttpFacts;
}

const STATUSES_WITHOUT_BODY = [204, 205, 304];

export function openExchange(onOversize: () => void, watchesSilence: boolean): Exchange {
  let answered = false;
  let refusal: HttpRefusal | undefined;
  let fetchError: unknown;
  let stream: WatchedStream | undefined;

  const noteError = (error: unknown): never => {
    fetchError ??= error;
    throw error;
  };

  async function watch(input: RequestInfo | URL, init: RequestInit | undefined): Promise<Response> {
    const raw = await askModel(input, init, watchesSilence).catch(explainingClose("without a reply"));
    const { status, headers } = raw;
    const url = addressOf(input);
    answered = true;
    // The status counts even if the body never arrives.
    refusal = status >= 400 ? { url, status, headers, body: "" } : undefined;
    if (refusal) {
      refusal.body = await readErrorBody(raw);
      return new Response(refusal.body, { status, headers });
    }
    stream = watchStream(raw, onOversize);
    const Reply = status === 200 && init?.headers instanceof PlainHeaders ? PlainResponse : Response;
    return new Reply(STATUSES_WITHOUT_BODY.includes(status) ? null : stream.body, { status, headers }) as Response;
  }

  return {
    watchedFetch: (input, init) => watch(input, init).catch(noteError),
    plainFetch: (input, init) => patientFetch(input, init).catch(noteError),
    endStream() {
      stream?.end();
      return stream !== undefined;
    },
    facts: () => ({ answered, refusal, fetchError, closedStream: stream?.sawDone() ?? false }),
  };
}

interface WatchedStream {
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

async function readErrorBody({ body }: RawResponse): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    chunks.push(chunk);
    if (size > ERROR_BODY_LIMIT) break;
  }
  return Buffer.concat(chunks).toString();
}

function* piecesOf(lines: Buffer): Generator<Buffer> {
  for (let start = 0; start < lines.length; ) {
    const end = lines.indexOf(0x0a, start + PIECE_BYTES) + 1 || lines.length;
    yield lines.subarray(start, end);
    start = end;
  }
}

/** The same bytes, but the stream ends at `[DONE]` or on request, and no line grows without bound. */
function watchStream({ body, cancel }: RawResponse, onOversize: () => void): WatchedStream {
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
        const { done, value } = await chunks.next().catch(explainingClose("in mid-reply"));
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
