/** Reads a refusal by the table of known wordings, as far as its status lets words count. */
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
  /** Whether we sent this text ourselves, so that the server may only be quoting it. */
  isEcho?(text: string): boolean;
}

export interface KnownWording {
  meaning: Meaning;
  overflow: Overflow | undefined;
  mostImages?: number;
}

/** The statuses that blame the request. An error inside a stream may have none. */
const BLAMES_REQUEST = [undefined, 400, 413, 422];

/** A time-out, a rate limit or a gateway's 5xx says nothing about the request, whatever its words. */
function mayMean(status: number | undefined, meaning: Meaning): boolean {
  if (BLAMES_REQUEST.includes(status)) return true;
  if ("size" in meaning) {
    return meaning.size === "pool-full" ? status === 500 : meaning.size === "over-rate-limit-alone" && status === 429;
  }
  if ("objection" in meaning) return status === 404 || status === 500;
  if ("fatal" in meaning) return status === 402 || status === 403 || status === 429;
  return meaning.other === "transient" ? status === 402 || status === 429 : status === 500;
}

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

export function readWording({ status, message, isEcho }: Refusal): KnownWording | undefined {
  // Go's JSON escapes ">", and some servers group their digits.
  const text = message.replaceAll("\\u003e", ">").replace(/(?<=\d),(?=\d{3}\b)/g, "");
  for (const [, meaning, pattern] of WORDINGS) {
    const match = pattern.exec(text);
    if (!match || !mayMean(status, meaning) || isEcho?.(match[0])) continue;
    const overflow = "size" in meaning ? overflowOf(meaning.size, match.groups) : undefined;
    return { meaning, overflow, mostImages: Number(match.groups?.mostImages) || undefined };
  }
  if (status !== 413) return undefined;
  return { meaning: { size: "too-many-bytes" }, overflow: { kind: "too-many-bytes", isWordless: true } };
}

export const readOverflow = (refusal: Refusal): Overflow | undefined => readWording(refusal)?.overflow;
