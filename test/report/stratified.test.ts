import { expect, test } from "vitest";
import { between, seeded } from "../../scripts/scripted/samples.ts";
import { isRejected, stratifiedInterval } from "../../src/report/statistics/intervals.ts";
import { BENCHMARKS, ROUNDS, runTask, tallies, truth } from "./benchmarks.ts";

const pairsOf = (text) => text.split(", ").map(tallies);

// With SciPy 1.17.1: minimize_scalar over binom.logpmf for each task's restricted rates, and brentq for the ends.
test.each([
  ["20/20 0/20, 20/20 0/20, 20/20 0/20, 20/20 0/20", [-1, -0.9519341]],
  ["5/5 5/5, 0/5 0/5, 5/5 5/5", [-0.2215188, 0.2215188]],
  ["0/5 3/5, 1/5 5/5, 2/3 1/1, 5/5 4/5, 1/2 1/4, 0/1 2/2", [0.0130946, 0.6543249]],
  ["0/2 2/2, 0/2 2/2", [0.2193314, 1]],
  ["3/10 6/10, 9/10 8/10, 0/10 1/10", [-0.1025301, 0.3105059]],
  ["48/80 56/70", [0.0528297, 0.3381729]],
])("the interval on tasks at %s is SciPy's", (pairs, interval) => {
  expect(stratifiedInterval(pairsOf(pairs))).toEqual(interval.map((end) => expect.closeTo(end, 6)));
});

// With statsmodels 0.15.0: StratifiedTable(tables).test_null_odds().pvalue
test.each([
  ["2/10 6/10, 5/10 7/10, 0/10 2/10", 0.0209],
  ["2/10 6/10, 5/10 7/10, 0/10 1/10", 0.0357],
  ["2/10 6/10, 5/10 7/10, 1/10 1/10", 0.0833],
])("with equal repeats at %s, the verdict is that of the Cochran-Mantel-Haenszel test", (pairs, pValue) => {
  expect(stratifiedInterval(pairsOf(pairs))[0] > 0).toBe(pValue < 0.05);
});

test("the interval has width, holds its estimate, and holds every gain that the test does not reject", () => {
  const random = seeded(7);
  for (let round = 0; round < 200; round++) {
    const run = () => runTask(random, between(random, 0, 4) / 4, between(random, 1, random() < 0.2 ? 100 : 5));
    const pairs = Array.from({ length: between(random, 2, 8) }, () => [run(), run()]);
    const [low, high] = stratifiedInterval(pairs);
    const mean = truth(pairs, ([a, b]) => b.passed / b.graded - a.passed / a.graded);
    const agrees = (gain) => isRejected(pairs, gain) || (low <= gain && gain <= high);
    const holds = -1 <= low && low < high && high <= 1 && low <= mean && mean <= high;
    expect(holds && Array.from({ length: 40 }, () => random() * 2 - 1).every(agrees), JSON.stringify(pairs)).toBe(true);
  }
});

const SIZES = [4, 20, 89].flatMap((tasks) => [2, 5, 20].map((trials) => [tasks, trials, trials]));

test.each([...SIZES, [4, 2, 10], [20, 2, 5]])(
  "it covers the truth 93% of the time on %i tasks of %i and %i",
  (count, ...trials) => {
    const random = seeded(24);
    for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
      const tasks = Array.from({ length: count }, (_task, at) => benchmark[at % benchmark.length]);
      const gain = truth(tasks, ([a, b]) => b - a);
      const run = () => tasks.map((chances) => chances.map((chance, job) => runTask(random, chance, trials[job])));
      const misses = Array.from({ length: ROUNDS }, () => isRejected(run(), gain)).filter(Boolean).length;
      expect(1 - misses / ROUNDS, name).toBeGreaterThanOrEqual(0.93);
    }
  },
);
