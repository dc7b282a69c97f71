/** The HTTP side of one attempt. pi keeps only an error's message, so the status, headers and body are noted here. */
import type { HttpRefusal } from "../shapes/attempt.ts";
import { explainClose } from "./closed.ts";
import { addressOf, askModel, patientFetch } from "./network.ts";
import { PlainHeaders, PlainResponse } from "./plain-http.ts";
import { readErrorBody, type WatchedStream, watchStream } from "./reply-body.ts";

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
    const raw = await askModel(input, init, watchesSilence).catch((error) => {
      throw explainClose(error, "without a reply");
    });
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
