/** Sorts a failed request: digs out what the server said, and reads that by its code, known words and status. */

import type { AttemptResult, ModelRequest } from "../shapes/attempt.ts";
import type { GiveUp } from "../shapes/events.ts";
import type { FailureClass } from "../shapes/failures.ts";
import { waitedInVainMs } from "../transport/pages.ts";
import { proxyVariableFor } from "../transport/proxy-variables.ts";
import { isBug, MissingKeyError, messageOf, UsageError } from "../util/errors.ts";
import { parseJson } from "../util/json.ts";
import { unknownFieldsIn } from "./optional-fields.ts";
import { type Reading, type Refusal, readWording } from "./overflow.ts";
import { type Meaning, meaningOfStatus, transient, UNEXPLAINED } from "./wordings.ts";

export interface Failure extends Reading {
  kind: NonNullable<Meaning["kind"]>;
  failureClass: FailureClass;
  message: string;
  status?: number;
  /** What the objection names. */
  fields?: string[];
  retryAfterMs?: number;
  /** Nothing answered at all. */
  unreachable?: boolean;
  /** How long the run had waited for this address before the request. */
  waitedMs?: number;
}

/** Its message is for people: the status, then the server's words. */
type ErrorFacts = Refusal & { codes: string[] };

interface ErrorFields {
  status?: unknown;
  code?: unknown;
  type?: unknown;
  name?: unknown;
  message?: unknown;
  error?: ErrorFields;
  cause?: ErrorFields;
  errors?: ErrorFields[];
  innererror?: ErrorFields;
  /** The event in Codex's stream. */
  payload?: ErrorFields;
  metadata?: { raw?: unknown; error_type?: unknown };
  $metadata?: { httpStatusCode?: number };
}

/** Only a proxy's tunnel has a time-out for headers. */
const CONNECTION_CODE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_\w+|E(HOST|NET)UNREACH|ETIMEDOUT|UND_ERR_(CONNECT|HEADERS)_TIMEOUT)$/;

const embeddedJson = (text: string): ErrorFields | undefined =>
  parseJson(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)) as ErrorFields | undefined;

/** An error with everything nested in it, outermost first. */
function layersOf(error: unknown, depth = 5): ErrorFields[] {
  if (typeof error !== "object" || error === null || depth === 0) return [];
  const { error: inner, cause, errors, innererror, payload, metadata, message } = error as ErrorFields;
  // OpenRouter and LiteLLM pass on the provider's own error as text.
  const passedOn = embeddedJson(String(metadata?.raw ?? message))?.error;
  const nested = [inner, innererror, payload, passedOn, cause, Array.isArray(errors) ? errors[0] : undefined];
  return [error, ...nested.flatMap((layer) => layersOf(layer, depth - 1))];
}

function askedWaitMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const waits = [Number(headers?.get("retry-after-ms")), Number(after) * 1000, Date.parse(after) - Date.now()];
  return waits.find((ms) => ms > 0);
}

/** The status, the codes and the server's words, wherever the SDK has put them. */
function errorFacts({ message: reply, refusal, thrown }: AttemptResult): ErrorFacts {
  const said = reply.errorMessage ?? "unknown error";
  const layers = [...layersOf(embeddedJson(refusal?.body ?? said)), ...layersOf(thrown)];
  const values = layers.flatMap((layer) => [
    layer.$metadata?.httpStatusCode,
    layer.status,
    layer.code,
    layer.type,
    layer.name,
    // OpenRouter's types have plain names, which may mean something else as another server's codes.
    layer.metadata?.error_type && `error_type=${layer.metadata.error_type}`,
  ]);
  // The Responses API's errors reach us as "code: message", and an extension's often as "503 message".
  const codes = [...values, /^(?:Error Code )?(\w+)[: ]/.exec(said)?.[1]].map(String);
  const status = refusal?.status ?? (Number(codes.find((code) => /^[45]\d\d$/.test(code))) || undefined);

  const rootCause = layersOf(thrown).at(-1)?.message;
  const detail = status === undefined && rootCause && !said.includes(String(rootCause)) ? ` (${rootCause})` : "";
  const text = refusal?.body && /\(no body\)$/.test(said) ? refusal.body : said + detail;
  return { status, codes, message: status === undefined || text.includes(String(status)) ? text : `${status} ${text}` };
}

/** For extensions' providers, which give nothing but a message. These words can only earn a retry. */
const TRANSIENT_WORDS =
  /overloaded|rate.?limit|unavailable|timed? ?out|connection|network|fetch failed|socket|terminated/i;

function meaningOf({ status, codes, message }: ErrorFacts, result: AttemptResult): Omit<Failure, "message"> {
  if (status !== undefined) return meaningOfStatus(status);
  const { started, answered, thrown } = result;
  const mayPass = started || answered || thrown !== undefined || TRANSIENT_WORDS.test(message);
  if (!mayPass) return { kind: "fatal", failureClass: "unknown_api_error" };
  if (thrown instanceof MissingKeyError) return { kind: "transient", failureClass: "authentication" };
  const isSocketError = thrown !== undefined && codes.some((code) => /^(ECONN\w+|EPIPE|UND_ERR_SOCKET)$/.test(code));
  return transient(isSocketError ? "connection_closed" : "unknown_api_error");
}

/** A 404 is as often a wrong base URL as a wrong model. */
function cureForNotFound({ pathname }: URL, api: string): string {
  if (pathname.includes("/v1/v1/")) return "the base URL should probably not end in /v1";
  const lacksVersion = api.startsWith("openai-") && !/\/v\d/.test(pathname);
  return lacksVersion ? "the base URL probably lacks /v1" : "check the base URL and the model's name";
}

function cannotConnect(baseUrl: string, code: string): string {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  const proxy = url && proxyVariableFor(url);
  const cure = proxy
    ? `check the proxy in $${proxy}, or list the host in $no_proxy`
    : "start the server, or correct its URL";
  return `cannot connect to ${url?.origin ?? "the server"}: ${code}; ${cure}`;
}

/** The server took the request. Only its own words for a full window can still blame that, since a reply fills it too. */
function afterFirstToken(failure: Failure): Failure {
  if (failure.overflow?.isWordless) return { ...failure, ...UNEXPLAINED, inReply: true };
  const isSettled = failure.kind !== "transient" && failure.kind !== "unexplained";
  return isSettled ? failure : { ...failure, inReply: true };
}

export function classify(result: AttemptResult, { model, context }: ModelRequest): Failure {
  const { answered, started, refusal, thrown, interruption } = result;
  const facts = errorFacts(result);
  const { status, codes, message } = facts;
  if (interruption) return { ...transient("stalled"), message, cure: "check the server, or raise --stall-timeout" };
  const words = [message, refusal?.body, ...codes].join("\n");
  const wording = readWording({
    status,
    codes,
    message: words,
    // A short error has no room to quote the request beside words of its own.
    isEcho: (text) => message.length > 2 * text.length + 200 && JSON.stringify(context.messages).includes(text),
  });
  if (isBug(thrown) && !answered && !started && !wording?.isByCode) {
    return { kind: "fatal", failureClass: "internal", message: `the request could not be made: ${messageOf(thrown)}` };
  }
  // A proxy variable that names no proxy.
  if (thrown instanceof UsageError) return { kind: "fatal", failureClass: "setup", message: thrown.message };
  const connectionCode = status === undefined && codes.find((code) => CONNECTION_CODE.test(code));
  if (connectionCode) {
    const [message, waitedMs] = [cannotConnect(model.baseUrl, connectionCode), waitedInVainMs(model.baseUrl)];
    return { kind: "transient", failureClass: "network", unreachable: true, message, waitedMs };
  }

  const unreachable = thrown !== undefined && status === undefined && !answered && !started;
  const retryAfterMs = askedWaitMs(refusal?.headers);
  const failure: Failure = { ...meaningOf(facts, result), message, status, retryAfterMs, unreachable };
  if (refusal?.status === 404) {
    const url = new URL(refusal.url);
    failure.message += ` (at ${url.origin}${url.pathname})`;
    failure.cure = cureForNotFound(url, model.api);
  }
  // An objection blames the request, even where no status says so.
  const known = { ...failure, ...(wording?.objection && status === undefined && UNEXPLAINED), ...wording };
  if (wording?.isByCode && known.kind !== "transient") return known;
  if (result.message.content.length > 0) return afterFirstToken(known);
  const mayNameField =
    known.failureClass === "unsupported_parameters"
      ? failure.kind === "unexplained"
      : known.kind === "unexplained" && !known.objection && !known.inReply;
  return mayNameField ? { ...known, ...unknownFieldsIn(words) } : known;
}

/** Nothing may follow such a refusal: a request that is changed until it passes is a way round the provider's filter. */
export const isPolicyRefusal = (verdict: object): verdict is Failure & { kind: "fatal" } =>
  "failureClass" in verdict && verdict.failureClass === "safety_refusal";

/** An overflow that is given up here was a bare 413, which experiments did not bear out. */
export const giveUp = ({ kind, failureClass, message, cure }: Failure): GiveUp => ({
  reason: "provider_error",
  failure: kind === "overflow" ? "bad_request" : failureClass,
  cause: cure ? `${message}; ${cure}` : message,
});

/** Whether two failures are the same complaint. Ids, times and counts may differ. */
export function isSameFailure(a: Failure, b: Failure | undefined): boolean {
  const wordsOf = ({ message }: Failure): string => message.replace(/[\w-]*\d[\w-]*/g, "#");
  return b !== undefined && a.status === b.status && wordsOf(a) === wordsOf(b);
}
