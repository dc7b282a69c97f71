/**
 * Estimates tokens without a tokenizer, by walking text much as byte-pair tokenizers split it. The costs were fitted
 * to Qwen3's; the estimator corrects each kind separately from what the server reports.
 */
import type { AgentMessage } from "../shapes/types.ts";

/** Kinds of content whose cost differs between tokenizers, or between servers. */
export const KINDS = ["words", "digits", "noise", "foreign", "thinking", "images"] as const;
export type Kind = (typeof KINDS)[number];

export type Weight = Record<Kind, number> & { chars: number };

/** Role markers and the like, around a message and around a call. */
const MESSAGE_FRAME = 6;
const CALL_FRAME = 14;
/** A typical screenshot at the large providers. */
const IMAGE_TOKENS = 1500;
/** Letters beyond this many no longer make one common word. */
const WORD_LENGTH = 9;
const REPEATS_PER_TOKEN = 8;
const SPACES_PER_TOKEN = 48;
/** Encrypted reasoning is billed as the text that it stands for, which is several times shorter. */
const SIGNATURE_CHARS_PER_TOKEN = 6;

/** Reading past either end would make V8 drop the optimised code. */
const codeAt = (text: string, index: number): number =>
  index >= 0 && index < text.length ? text.charCodeAt(index) : 0;

const isLower = (code: number): boolean => code >= 97 && code <= 122;
const isUpper = (code: number): boolean => code >= 65 && code <= 90;
const isLetter = (code: number): boolean => isLower(code | 32) && code < 128;
const isDigit = (code: number): boolean => code >= 48 && code <= 57;
const isSpace = (code: number): boolean => code === 32 || code === 10 || code === 13 || code === 9;
const isSymbol = (code: number): boolean => code > 32 && code < 127 && !isLetter(code) && !isDigit(code);

const letterSet = (letters: string): number =>
  [...letters].reduce((set, letter) => set | (1 << (letter.charCodeAt(0) - 97)), 0);
const VOWELS = letterSet("aeiouy");
const RARE_LETTERS = letterSet("jqxz");

export const noWeight = (): Weight => ({ words: 0, digits: 0, noise: 0, foreign: 0, thinking: 0, images: 0, chars: 0 });

/** Takes capitals and then small letters. Common words are one token; what reads like chance costs by the letter. */
function addWord(weight: Weight, text: string, start: number): number {
  let end = start;
  let capitals = 0;
  let consonants = 0;
  let oddness = 0;
  let repeats = 0;
  for (
    let code = codeAt(text, end);
    isLower(code) || (isUpper(code) && capitals === end - start);
    code = codeAt(text, ++end)
  ) {
    const letter = 1 << ((code | 32) - 97);
    if (isUpper(code)) capitals++;
    consonants = letter & VOWELS ? 0 : consonants + 1;
    if (end - start > 2 && code === codeAt(text, end - 1) && code === codeAt(text, end - 3)) repeats++;
    else if (consonants > 2 || letter & RARE_LETTERS) oddness++;
  }
  const length = end - start - repeats;
  const before = codeAt(text, start - 1);
  const amidNoise = isDigit(before) || isDigit(codeAt(text, end)) || (isLetter(before) && length < 4);
  if (amidNoise || length > 2 * WORD_LENGTH || oddness * 3 > length + 1) {
    weight.noise += Math.max(1, 0.25 + 0.52 * length) + repeats / REPEATS_PER_TOKEN;
  } else {
    weight.words +=
      1 +
      Math.max(0, length - WORD_LENGTH) / 4 +
      Math.max(0, capitals - 3) / 4 +
      oddness / 4 +
      repeats / REPEATS_PER_TOKEN;
  }
  return end;
}

function addSymbols(weight: Weight, text: string, start: number): number {
  let end = start + 1;
  let changes = 1;
  for (; isSymbol(codeAt(text, end)); end++) if (codeAt(text, end) !== codeAt(text, end - 1)) changes++;
  const joinsWord = end - start === 1 && isLetter(codeAt(text, end)) && codeAt(text, start - 1) !== 32;
  weight.words += joinsWord
    ? 0.45
    : Math.max(1, (changes - 1) * 0.66) + (end - start - changes) / (2 * REPEATS_PER_TOKEN);
  // A line's end is part of the symbols before it.
  return codeAt(text, end) === 10 ? end + 1 : end;
}

function addSpace(weight: Weight, text: string, start: number): number {
  let end = start;
  let lineStart = start;
  for (; isSpace(codeAt(text, end)); end++) if (codeAt(text, end) === 10) lineStart = end + 1;
  // The last space joins the word after it, but never a digit.
  const indent = end - lineStart;
  const ownTokens =
    (lineStart > start ? 1 : 0) + (indent > 1 ? 1 : 0) + (indent > 0 && isDigit(codeAt(text, end)) ? 1 : 0);
  weight.words += ownTokens + (lineStart - start) / (2 * REPEATS_PER_TOKEN) + indent / SPACES_PER_TOKEN;
  return end;
}

function costOutsideAscii(code: number): number {
  if (code < 0xc0) return 1;
  if (code < 0x800) return 0.5;
  return (code >= 0x3000 && code < 0xd800) || code >= 0xff00 ? 0.85 : 1;
}

export function addText(weight: Weight, text: string): Weight {
  weight.chars += text.length;
  for (let index = 0; index < text.length; ) {
    const code = codeAt(text, index);
    if (isLetter(code)) index = addWord(weight, text, index);
    else if (isSpace(code)) index = addSpace(weight, text, index);
    else if (isSymbol(code)) index = addSymbols(weight, text, index);
    else {
      if (isDigit(code)) weight.digits++;
      else weight.foreign += costOutsideAscii(code);
      index++;
    }
  }
  return weight;
}

export const plainTotal = (weight: Weight): number => KINDS.reduce((sum, kind) => sum + weight[kind], 0);

function weigh(message: AgentMessage): Weight {
  const weight = { ...noWeight(), words: MESSAGE_FRAME };
  if ("summary" in message) return addText({ ...weight, words: MESSAGE_FRAME + CALL_FRAME }, message.summary);
  if (message.role === "bashExecution")
    return message.excludeFromContext ? noWeight() : addText(weight, `${message.command}\n${message.output}`);
  if (typeof message.content === "string") return addText(weight, message.content);
  for (const block of message.content ?? []) {
    if (block.type === "text") addText(weight, String(block.text));
    else if (block.type === "image") weight.images += IMAGE_TOKENS;
    else if (block.type === "toolCall")
      addText(weight, block.name + JSON.stringify(block.arguments)).words += CALL_FRAME;
    else if (block.type === "thinking") {
      const hidden = (block.thinkingSignature?.length ?? 0) / SIGNATURE_CHARS_PER_TOKEN;
      weight.thinking += Math.max(hidden, plainTotal(addText(noWeight(), block.thinking)));
    }
  }
  return weight;
}

const weights = new WeakMap<AgentMessage, Weight>();

export function weightOf(message: AgentMessage): Weight {
  const weight = weights.get(message) ?? weigh(message);
  weights.set(message, weight);
  return weight;
}
