/** Reads a refusal or a finish reason by the table of known wordings, as far as the status lets a row count. */
import { type Meaning, type OverflowKind, WORDINGS } from "./wordings.ts";

export interface Overflow {
  kind: OverflowKind;
  window?: number;
  /** The server's count of the prompt, where it gave a true one. */
  promptTokens?: number;
  /** The most that the model may write, where that was the complaint. */
  replyLimit?: number;
  tokensPerRequest?: number;
  /** The words name a window, and do not say whether the reply limit counts against it. */
  mayCountReply?: boolean;
  /** A 413 with no words that we know. A gateway may send one for its own reasons, so it is put to the test. */
  isWordless?: boolean;
}

export interface Refusal {
  status?: number;
  message: string;
  codes?: string[];
  /** Whether we sent this text ourselves, so that the server may only be quoting it. */
  isEcho?(text: string): boolean;
}

export interface KnownWording {
  meaning: Meaning;
  overflow?: Overflow;
  mostImages?: number;
  isByCode?: boolean;
}

/** The statuses that blame the request. An error inside a stream may have none. */
const BLAMES_REQUEST = [undefined, 400, 413, 422];

export const isPolicy = (meaning: Meaning | undefined): boolean =>
  meaning !== undefined && "fatal" in meaning && meaning.fatal === "safety_refusal";

/** A time-out, a rate limit or a gateway's 5xx says nothing about the request, whatever its words. */
function wordsCount(status: number | undefined, meaning: Meaning): boolean {
  if (BLAMES_REQUEST.includes(status)) return true;
  if ("size" in meaning) {
    return meaning.size === "pool-full" ? status === 500 : meaning.size === "over-rate-limit-alone" && status === 429;
  }
  if ("objection" in meaning) return status === 404 || status === 500;
  return "other" in meaning ? status === 500 : status === 402 || status === 403 || status === 429;
}

/** A gateway's 5xx may hold the code of just one of the accounts behind it, so it is still waited out. */
const codeCounts = (status: number | undefined, meaning: Meaning): boolean =>
  (status ?? 0) < 500 || !("fatal" in meaning);

const typeCounts = (status: number | undefined, meaning: Meaning): boolean =>
  BLAMES_REQUEST.includes(status) || "transient" in meaning;

function overflowOf(
  size: OverflowKind | "prompt-and-reply" | "window",
  groups: Record<string, string | undefined> = {},
): Overflow {
  const figure = (name: string): number | undefined => Number(groups[name]) || undefined;
  const [window, promptTokens] = [figure("window"), figure("prompt")];
  if (size === "window") return { kind: "prompt-too-long", window, promptTokens, mayCountReply: true };
  const promptFits = (promptTokens ?? figure("roughPrompt") ?? 0) < (window ?? 0);
  const kind = size !== "prompt-and-reply" ? size : promptFits ? "reply-limit-too-high" : "prompt-too-long";
  return { kind, window, promptTokens, replyLimit: figure("replyLimit"), tokensPerRequest: figure("tokensPerRequest") };
}

const known = (meaning: Meaning, groups?: Record<string, string>): KnownWording => ({
  meaning,
  overflow: "size" in meaning ? overflowOf(meaning.size, groups) : undefined,
  mostImages: Number(groups?.mostImages) || undefined,
});

export function readWording({ status, message, codes = [], isEcho }: Refusal): KnownWording | undefined {
  // Go's JSON escapes ">", and some servers group their digits.
  const text = message.replaceAll("\\u003e", ">").replace(/(?<=\d),(?=\d{3}\b)/g, "");
  const counts = (meaning: Meaning, asUsual: typeof wordsCount): boolean =>
    meaning.statuses?.includes(status) ?? (isPolicy(meaning) || asUsual(status, meaning));
  const hasAny = (names: string[]): boolean => names.some((name) => codes.includes(name));

  for (const [, meaning, sign] of WORDINGS) {
    const matches = "codes" in sign && hasAny(sign.codes) && (sign.words?.test(text) ?? true);
    if (matches && counts(meaning, codeCounts)) return { ...known(meaning), isByCode: true };
  }
  for (const [, meaning, sign] of WORDINGS) {
    const match = sign instanceof RegExp && sign.exec(text);
    if (match && counts(meaning, wordsCount) && !isEcho?.(match[0])) return known(meaning, match.groups);
  }
  if (status === 413)
    return { meaning: { size: "too-many-bytes" }, overflow: { kind: "too-many-bytes", isWordless: true } };
  const row = WORDINGS.find(
    ([, meaning, sign]) => "types" in sign && hasAny(sign.types) && counts(meaning, typeCounts),
  );
  return row && known(row[1]);
}

export const readFinish = (reason: string): Meaning | undefined =>
  WORDINGS.find(([, , sign]) => "finish" in sign && sign.finish.test(reason))?.[1];

export const readOverflow = (refusal: Refusal): Overflow | undefined => readWording(refusal)?.overflow;
