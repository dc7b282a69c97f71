/** Finds keys in text: whole, or as the piece that is left where something cut the text short. */

const SHORTEST_KEY = 12;
const WORDS_OR_NUMBER = /^(?:[A-Za-z._ -]+|\d+)$/;
/** A shorter piece gives little away, and would be found by chance. */
const SHORTEST_PIECE = 8;
/** Text is sampled, this many characters at a time, just often enough that no piece can lie between two samples. */
const SAMPLE = 4;
const STRIDE = SHORTEST_PIECE - SAMPLE + 1;
const WORD = /^(?:[A-Z]?[a-z]{1,12}\d{0,4}|[A-Z]{1,12}|\d{1,5})$/;
/** As in "supersecretpassword" or "myDevelopmentKey2", provided that they can be spoken. */
const JOINED_WORDS = /^(?:[a-z]*(?:[A-Z][a-z]{2,})*|[A-Z]+)\d{0,4}$/;
const UNSPEAKABLE = /[^aeiouy\d]{5}/i;
/** Four characters in a row of these, or of one kind, are what people type when they make up a key. */
const SEQUENCES = "01234567890 abcdefghijklmnopqrstuvwxyz qwertyuiop";
const LETTER_OR_DIGIT = /[A-Za-z\d]/;
/** These end in a letter or digit, and yet no word goes on after them: an escape, a colour, a flag as in `-pKEY`. */
const NO_WORD = /(?:\\[a-z]|\\u[\da-f]{4}|(?:\\x|%)[\da-f]{2}|(?:\p{Cc}|\\\w+)\[[\d;]*[a-z]|(?:^|[\s"'])-[a-z])$/iu;
const LONGEST_ESCAPE = 24;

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

const isSequence = (four: string): boolean =>
  four.length === 4 && (SEQUENCES.includes(four.toLowerCase()) || four === four.charAt(0).repeat(4));

/** Blanks out what a key such as "sk-ant-api03-…", "sk-1234567890" or a URL has in common with ordinary text. */
function randomPartOf(value: string): string {
  const characters = value.split("");
  for (let at = 0; at < value.length; at++) if (isSequence(value.slice(at, at + 4))) characters.fill(" ", at, at + 4);
  const isOrdinary = (run: string): boolean => WORD.test(run) || (JOINED_WORDS.test(run) && !UNSPEAKABLE.test(run));
  return characters
    .join("")
    .replace(/[^A-Za-z\d]/g, " ")
    .replace(/\S+/g, (run) => (isOrdinary(run) ? " ".repeat(run.length) : run));
}

/** As "sk-1234" is in "task-1234" and in "sk-12345". */
function isInLongerWord(text: string, start: number, end: number): boolean {
  const joins = (at: number): boolean =>
    LETTER_OR_DIGIT.test(text.charAt(at - 1)) && LETTER_OR_DIGIT.test(text.charAt(at));
  return joins(end) || (joins(start) && !NO_WORD.test(text.slice(Math.max(0, start - LONGEST_ESCAPE), start)));
}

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
  /** Keys that ordinary text may hold by chance. They count only as words of their own. */
  private readonly wordlike = new Set<Key>();
  private readonly samples = new Uint8Array(0x10000);

  add(key: Key): void {
    const { value } = key;
    if (this.keys.some((known) => known.value === value)) return;
    this.keys.push(key);
    if (!isPlaceholder(key)) this.realKeys.push(key);
    const random = randomPartOf(value);
    const { length } = random.replaceAll(" ", "");
    if (length < (/[a-z]/i.test(random) ? SHORTEST_PIECE : SHORTEST_KEY)) this.wordlike.add(key);
    if (value.length < SHORTEST_KEY || length < SHORTEST_PIECE) return;
    this.randomParts.set(key, random);
    for (let at = 0; at + SAMPLE <= value.length; at++) this.samples[sampleAt(value, at)] = 1;
  }

  /** Whether it can matter what stands beside a key. */
  get needsWholeWords(): boolean {
    return this.realKeys.some((key) => this.wordlike.has(key));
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
      for (let start = text.indexOf(key.value); start >= 0; start = text.indexOf(key.value, start + 1)) {
        if (this.wordlike.has(key) && isInLongerWord(text, start, start + length)) continue;
        found.push({ key, start, end: start + length, offset: 0 });
        start += length - 1;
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
