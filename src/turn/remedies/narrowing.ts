/** Searches for the least that cures. Each returns only what has been seen to cure. */
import type { Steps } from "./experiments.ts";

/** False also where no experiment is left. */
type Cures<Part> = (parts: Part[]) => Steps<boolean>;

/** So few are put back one by one. */
const FEW = 4;

/** `all` is known to cure. */
export async function* fewest<Part>(all: Part[], cures: Cures<Part>): Steps<Part[]> {
  let needed = all;
  // Most often one alone is needed, and halving finds it.
  let suspects = all.length > FEW ? all : [];
  while (suspects.length > 1) {
    const half = suspects.slice(0, suspects.length >> 1);
    if (yield* cures(half)) [needed, suspects] = [half, half];
    else suspects = suspects.slice(half.length);
  }
  if (suspects.length === 1 && (needed.length === 1 || (yield* cures(suspects)))) return suspects;

  // Else a quarter is put back at a time, then an eighth, and so on.
  for (let size = Math.ceil(needed.length / FEW); ; size = Math.ceil(size / 2)) {
    const before = needed;
    for (let start = 0; start < before.length; start += size) {
      const group = before.slice(start, start + size);
      const rest = needed.filter((part) => !group.includes(part));
      if (rest.length > 0 && (yield* cures(rest))) needed = rest;
    }
    if (size <= 1) return needed;
  }
}

/** The last of `rising` that cures, if any does. */
export async function* highest<Part>(rising: Part[], cures: Cures<Part>): Steps<Part | undefined> {
  let [taken, refused] = [-1, rising.length];
  while (refused - taken > 1) {
    const middle = Math.ceil((taken + refused) / 2);
    if (yield* cures(rising.slice(middle, middle + 1))) taken = middle;
    else refused = middle;
  }
  return rising[taken];
}
