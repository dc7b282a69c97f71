/** Digs the status, the codes and the server's words out of an error, wherever its SDK has put them. */
import type { AttemptResult } from "../shapes/attempt.ts";

export interface ErrorFacts {
  status: number | undefined;
  codes: string[];
  /** For people: the status, then the server's words. */
  message: string;
  /** Why no connection could be made, if that is the error. */
  connectionCode: string | undefined;
  retryAfterMs: number | undefined;
}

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
  metadata?: { raw?: unknown };
  $metadata?: { httpStatusCode?: number };
}

/** Only a proxy's tunnel has a time-out for headers. */
const CONNECTION_CODE =
  /^(ECONNREFUSED|ENOTFOUND|EAI_\w+|E(HOST|NET)UNREACH|ETIMEDOUT|UND_ERR_(CONNECT|HEADERS)_TIMEOUT)$/;

function embeddedJson(text: string): ErrorFields | undefined {
  try {
    return JSON.parse(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
  } catch {
    return undefined;
  }
}

/** An error with everything nested in it, outermost first. */
function layersOf(error: unknown, depth = 5): ErrorFields[] {
  if (typeof error !== "object" || error === null || depth === 0) return [];
  const { error: inner, cause, errors, innererror, payload, metadata, message } = error as ErrorFields;
  // OpenRouter and LiteLLM pass on the provider's own error as text.
  const passedOn = embeddedJson(String(metadata?.raw ?? message))?.error;
  const nested = [inner, innererror, payload, passedOn, cause, Array.isArray(errors) ? errors[0] : undefined];
  return [error, ...nested.flatMap((layer) => layersOf(layer, depth - 1))];
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get("retry-after") ?? "";
  const waits = [Number(headers?.get("retry-after-ms")), Number(after) * 1000, Date.parse(after) - Date.now()];
  return waits.find((ms) => ms > 0);
}

export function errorFacts({ message: reply, refusal, thrown }: AttemptResult): ErrorFacts {
  const said = reply.errorMessage ?? "unknown error";
  const layers = [...layersOf(embeddedJson(refusal?.body ?? said)), ...layersOf(thrown)];
  const values = layers.flatMap((layer) => [
    layer.$metadata?.httpStatusCode,
    layer.status,
    layer.code,
    layer.type,
    layer.name,
  ]);
  // The Responses API's errors reach us as "code: message", and an extension's often as "503 message".
  const codes = [...values, /^(?:Error Code )?(\w+)[: ]/.exec(said)?.[1]].map(String);
  const status = refusal?.status ?? (Number(codes.find((code) => /^[45]\d\d$/.test(code))) || undefined);

  const rootCause = layersOf(thrown).at(-1)?.message;
  const detail = status === undefined && rootCause && !said.includes(String(rootCause)) ? ` (${rootCause})` : "";
  const text = refusal?.body && /\(no body\)$/.test(said) ? refusal.body : said + detail;
  return {
    status,
    codes,
    message: status === undefined || text.includes(String(status)) ? text : `${status} ${text}`,
    connectionCode: status === undefined ? codes.find((code) => CONNECTION_CODE.test(code)) : undefined,
    retryAfterMs: retryAfterMs(refusal?.headers),
  };
}
