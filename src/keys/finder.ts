/** Finds keys in text: whole, or as the piece that is left where something cut the text short. */

const SHORTEST_KEY = 12;
const WORDS_OR_NUMBER = /^(?:[A-Za-z._ -]+|\d+)$/;
/** A shorter piece gives little away, and would be found by chance. */
const SHORTEST_PIECE = 8;
/** Text is sampled, this many characters at a time, just often enough that no piece can lie between two samples. */
const SAMPLE = 4;
const STRIDE = SHORTEST_PIECE - SAMPLE + 1;
/** What a key such as "sk-ant-api03-…" or a URL has in common with ordinary text. */
const WORD = /(?<![A-Za-z\d])(?:[A-Z]?[a-z]{1,12}\d{0,2}|[A-Z]{1,12}|\d{1,5})(?![A-Za-z\d])|[^A-Za-z\d]/g;
const LETTER_OR_DIGIT = /[A-Za-z\d]/;

export interface Key {
  value: string;
  /** Where it came from, for people. */
  source: string;
}

/** `text.slice(start, end)` is the key's value from `offset` on. */
export interface Found {
  key: Key;
  start: number;
  end: number;
  offset: number;
}

/** Such as "none" or "lm-studio". Hiding it would garble ordinary text. */
const isPlaceholder = ({ value }: Key): boolean => value.length < SHORTEST_KEY && WORDS_OR_NUMBER.test(value);

/** A 16-bit hash of the sample. */
function sampleAt(text: string, at: number): number {
  const high = (text.charCodeAt(at) << 24) ^ (text.charCodeAt(at + 1) << 16);
  return Math.imul(high ^ (text.charCodeAt(at + 2) << 8) ^ text.charCodeAt(at + 3), 0x9e3779b1) >>> 16;
}

/** The longest stretch around `at` that agrees with the key, where `at` stands for its character `offset`. */
function extend(text: string, at: number, key: Key, offset: number): Found {
  const { value } = key;
  let [before, after] = [0, SAMPLE];
  while (before < offset && text[at - before - 1] === value[offset - before - 1]) before++;
  while (offset + after < value.length && text[at + after] === value[offset + after]) after++;
  return { key, start: at - before, end: at + after, offset: offset - before };
}

/** Text that goes on in the same word was not cut there: it only begins or ends like the key. */
const isCutOff = (text: string, { key, start, end, offset }: Found): boolean =>
  (offset === 0 || !LETTER_OR_DIGIT.test(text.charAt(start - 1))) &&
  (offset + end - start === key.value.length || !LETTER_OR_DIGIT.test(text.charAt(end)));

function withoutOverlaps(all: Found[]): Found[] {
  let reached = 0;
  return all
    .sort((a, b) => a.start - b.start || b.end - a.end)
    .flatMap((found) => {
      if (found.end <= reached) return [];
      const start = Math.max(found.start, reached);
      reached = found.end;
      return { ...found, start, offset: found.offset + start - found.start };
    });
}

export class KeyFinder {
  readonly keys: Key[] = [];
  private readonly realKeys: Key[] = [];
  /** For each key that is more than words: its value with the words blanked out. */
  private readonly randomParts = new Map<Key, string>();
  private readonly samples = new Uint8Array(0x10000);

  add(key: Key): void {
    const { value } = key;
    if (this.keys.some((known) => known.value === value)) return;
    this.keys.push(key);
    if (!isPlaceholder(key)) this.realKeys.push(key);
    const random = value.replace(WORD, (word) => " ".repeat(word.length));
    if (value.length < SHORTEST_KEY || random.replaceAll(" ", "").length < SHORTEST_PIECE) return;
    this.randomParts.set(key, random);
    for (let at = 0; at + SAMPLE <= value.length; at++) this.samples[sampleAt(value, at)] = 1;
  }

  /** True wherever `find` would find something, and also for the JSON of such a text. */
  mayBeIn(text: string): boolean {
    return this.realKeys.some(({ value }) => text.includes(value)) || this.pieces(text).length > 0;
  }

  /** In the order of the text. */
  find(text: string, keys = this.realKeys): Found[] {
    const cutOff = this.pieces(text).filter((piece) => isCutOff(text, piece));
    return withoutOverlaps([...this.findWhole(text, keys), ...cutOff]);
  }

  findWhole(text: string, keys = this.realKeys): Found[] {
    const found: Found[] = [];
    for (const key of keys) {
      const { length } = key.value;
      for (let start = text.indexOf(key.value); start >= 0; start = text.indexOf(key.value, start + length)) {
        found.push({ key, start, end: start + length, offset: 0 });
      }
    }
    return withoutOverlaps(found);
  }

  /** The longest end of `text` that more text could complete to a key. */
  startAtEndOf(text: string): string {
    let longest = "";
    for (const { value } of this.realKeys) {
      let at = text.indexOf(value.charAt(0), text.length - value.length + 1);
      while (at >= 0 && !value.startsWith(text.slice(at))) at = text.indexOf(value.charAt(0), at + 1);
      if (at >= 0 && text.length - at > longest.length) longest = text.slice(at);
    }
    return longest;
  }

  private pieces(text: string): Found[] {
    const found: Found[] = [];
    if (this.randomParts.size === 0) return found;
    const { samples } = this;
    for (let at = 0; at + SAMPLE <= text.length; at += STRIDE) {
      if (samples[sampleAt(text, at)] === 0) continue;
      const piece = this.pieceAround(text, at);
      if (!piece) continue;
      found.push(piece);
      at = Math.max(at, piece.end - SHORTEST_PIECE + 1 - STRIDE);
    }
    return found;
  }

  private pieceAround(text: string, at: number): Found | undefined {
    const sample = text.slice(at, at + SAMPLE);
    let longest: Found | undefined;
    for (const [key, random] of this.randomParts) {
      for (let offset = key.value.indexOf(sample); offset >= 0; offset = key.value.indexOf(sample, offset + 1)) {
        const piece = extend(text, at, key, offset);
        const length = piece.end - piece.start;
        if (length < (longest ? longest.end - longest.start + 1 : SHORTEST_PIECE)) continue;
        if (random.slice(piece.offset, piece.offset + length).trim()) longest = piece;
      }
    }
    return longest;
  }
}

export function replaceFound(text: string, all: Found[], replacement: (found: Found) => string): string {
  let [replaced, reached] = ["", 0];
  for (const found of all) {
    replaced += text.slice(reached, found.start) + replacement(found);
    reached = found.end;
  }
  return replaced + text.slice(reached);
}
