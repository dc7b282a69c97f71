/** Made-up benchmarks, whose true pass rates are known. */

export const tally = (text) => {
  const [passed, graded] = text.split("/").map(Number);
  return { passed, graded };
};
export const tallies = (text) => text.split(" ").map(tally);
export const times = (count, item) => Array(count).fill(item);

/** Each benchmark is a list of equally common kinds of task: the chance of a pass in job A, then in job B. */
const kinds = (text) => text.split(", ").map((kind) => kind.split(" ").map(Number));
const NO_GAIN = {
  "coin tosses": kinds("0.5 0.5"),
  "mostly sure results": kinds("0 0, 0 0, 0.1 0.1, 0.5 0.5, 0.9 0.9, 1 1"),
  "rare passes": kinds("0.05 0.05"),
  "gains that cancel losses": kinds("0.1 0.9, 0.9 0.1, 0.5 0.5"),
};
export const FIFTEEN_POINTS = {
  "an even gain": kinds("0.425 0.575"),
  "a gain on the middling tasks": kinds("0 0, 0.1 0.35, 0.3 0.6, 0.7 0.9, 1 1"),
  "a gain on few tasks": [...times(3, [0, 1]), ...times(9, [0.2, 0.2]), ...times(8, [0.8, 0.8])],
};
export const BENCHMARKS = {
  ...NO_GAIN,
  ...FIFTEEN_POINTS,
  "a fifth of the tasks won outright": kinds("0 1, 0 0, 0 0, 1 1, 1 1"),
  "a large loss": kinds("0.95 0.1, 0.8 0.3"),
};
export const ROUNDS = 2000;

export function runTask(random, chance, graded) {
  let passed = 0;
  for (let trial = 0; trial < graded; trial++) if (random() < chance) passed++;
  return { passed, graded };
}

export const truth = (benchmark, figure) => benchmark.reduce((sum, kind) => sum + figure(kind), 0) / benchmark.length;
