/** Reads a refusal or a finish reason by the table of known wordings, as far as the status lets a row count. */
import { BYTES, type Meaning, type OverflowKind, WORDINGS } from "./wordings.ts";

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

export interface Reading extends Meaning {
  overflow?: Overflow;
  mostImages?: number;
  isByCode?: boolean;
}

/** An error inside a stream may have no status. A time-out, a rate limit or a gateway's 5xx says nothing about the request. */
const BLAMES_REQUEST = [undefined, 400, 413, 422];

function withFigures(meaning: Meaning, groups: Record<string, string> = {}): Reading {
  const { size } = meaning;
  const figure = (name: string): number | undefined => Number(groups[name]) || undefined;
  if (!size) return { ...meaning, mostImages: figure("mostImages") };
  const [window, promptTokens, tokensPerRequest] = ["window", "prompt", "tokensPerRequest"].map(figure);
  if (size === "window") return { ...meaning, overflow: { kind: "prompt-too-long", window, mayCountReply: true } };
  const promptFits = (promptTokens ?? figure("roughPrompt") ?? 0) < (window ?? 0);
  const kind = size !== "prompt-and-reply" ? size : promptFits ? "reply-limit-too-high" : "prompt-too-long";
  const replyLimit = figure("replyLimit") ?? (Number(groups.overReplyLimit) - 1 || undefined);
  return { ...meaning, overflow: { kind, window, promptTokens, replyLimit, tokensPerRequest } };
}

export function readWording({ status, message, codes = [], isEcho }: Refusal): Reading | undefined {
  // Go's JSON escapes ">", and some servers group their digits.
  const text = message.replaceAll("\\u003e", ">").replace(/(?<=\d),(?=\d{3}\b)/g, "");
  const countsAlways = ({ failureClass }: Meaning): boolean =>
    BLAMES_REQUEST.includes(status) || failureClass === "safety_refusal";
  const hasAny = (names: string[]): boolean => names.some((name) => codes.includes(name));

  for (const [, meaning, sign] of WORDINGS) {
    const matches = "codes" in sign && hasAny(sign.codes) && (sign.words?.test(text) ?? true);
    // A gateway's 5xx may hold the code of just one of the accounts behind it, so it is still waited out.
    const counts = countsAlways(meaning) || (status ?? 0) < 500 || meaning.kind !== "fatal";
    if (matches && counts) return { ...withFigures(meaning), isByCode: true };
  }
  for (const [, meaning, sign] of WORDINGS) {
    const match = sign instanceof RegExp && sign.exec(text);
    const counts = countsAlways(meaning) || meaning.alsoAt?.includes(status ?? 0);
    if (match && counts && !isEcho?.(match[0])) return withFigures(meaning, match.groups);
  }
  if (status === 413) return { ...BYTES, overflow: { kind: "too-many-bytes", isWordless: true } };
  return WORDINGS.find(([, meaning, sign]) => {
    const matches = "types" in sign && hasAny(sign.types) && !(sign.onlyInStream && status);
    return matches && (countsAlways(meaning) || meaning.kind === "transient");
  })?.[1];
}

export const readFinish = (reason: string): Meaning | undefined =>
  WORDINGS.find(([, , sign]) => "finish" in sign && sign.finish.test(reason))?.[1];

export const readOverflow = (refusal: Refusal): Overflow | undefined => readWording(refusal)?.overflow;
