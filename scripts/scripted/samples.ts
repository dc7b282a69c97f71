/** Seeded sample text of the kinds that agents meet. Their token densities differ fourfold. */

export type Random = () => number;

/** A linear congruential generator: enough for repeatable samples. */
export function seeded(seed: number): Random {
  let state = Math.imul(seed + 1, 0x9e3779b1) >>> 0;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export const between = (random: Random, low: number, high: number): number =>
  low + Math.floor(random() * (high - low + 1));

export const pick = <T>(random: Random, items: readonly T[]): T => items[between(random, 0, items.length - 1)] as T;

const WORDS = (
  "the of and to in a is that it with for as was on be by at this from which river mountain village morning " +
  "consider together without between another garden window letter journey question answer government history " +
  "particular understand weather remember important different carried thought quietly following station harbour"
).split(" ");

const digits = (random: Random, count: number): string =>
  String(between(random, 0, 10 ** count - 1)).padStart(count, "0");

const bytes = (random: Random, count: number): Buffer =>
  Buffer.from(Array.from({ length: count }, () => between(random, 0, 255)));

const LINES = {
  prose: (random: Random): string =>
    `Then ${Array.from({ length: between(random, 8, 18) }, () => pick(random, WORDS)).join(" ")}.`,
  code: (random: Random): string => {
    const [name, field, item] = [pick(random, WORDS), pick(random, WORDS), pick(random, WORDS)];
    return `function ${name}Total(${item}s) {\n  return ${item}s.filter((entry) => entry.${field} !== undefined).length;\n}`;
  },
  logs: (random: Random): string =>
    `2025-${digits(random, 2)}-${digits(random, 2)}T${digits(random, 2)}:${digits(random, 2)}:${digits(random, 2)}.` +
    `${digits(random, 3)}Z ${pick(random, ["INFO", "WARN", "ERROR"])} 10.${digits(random, 3)}.${digits(random, 2)}.` +
    `${digits(random, 3)} request=${bytes(random, 4).toString("hex")} status=${digits(random, 3)} ${digits(random, 3)}ms`,
  hex: (random: Random): string => bytes(random, 32).toString("hex"),
  base64: (random: Random): string => bytes(random, 57).toString("base64"),
  chinese: (random: Random): string =>
    Array.from({ length: 30 }, () =>
      pick(random, [..."的一是在不了有和人这中大为上个国我以要他时来用们生到作地"]),
    ).join(""),
};

export type SampleKind = keyof typeof LINES;
export const SAMPLE_KINDS = Object.keys(LINES) as SampleKind[];

/** Exactly `length` characters, ending in a newline. */
export function sample(kind: SampleKind, length: number, seed = 0): string {
  const random = seeded(seed);
  let text = "";
  while (text.length < length) text += `${LINES[kind](random)}\n`;
  return `${text.slice(0, length - 1)}\n`;
}
