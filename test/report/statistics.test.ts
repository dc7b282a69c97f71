import { describe, expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { differenceInterval, passAt, passRateInterval } from "../../src/report/statistics/intervals.ts";
import { BENCHMARKS, FIFTEEN_POINTS, ROUNDS, runTask, tallies, tally, times, truth } from "./benchmarks.ts";

const near = (interval) => interval.map((end) => expect.closeTo(end, 9));

describe("against SciPy 1.17.1 and statsmodels 0.15.0", () => {
  // proportion_confint(passed, graded, method="wilson")
  test.each([
    ["0/1", [0, 0.7934506856]],
    ["0/5", [0, 0.4344824648]],
    ["5/5", [0.5655175352, 1]],
    ["1/12", [0.0148650944, 0.3538799111]],
    ["5/10", [0.2365930905, 0.7634069095]],
    ["263/445", [0.544742002, 0.6357226106]],
  ])("one task at %s", (task, interval) => {
    expect(passRateInterval([tally(task)])).toEqual(near(interval));
  });

  // proportion_confint(passed, tasks, method="agresti_coull")
  test.each([
    [0, 5, [0, 0.4890548596]],
    [1, 12, [0, 0.3753334277]],
    [20, 20, [0.8101904395, 1]],
    [40, 89, [0.3503031549, 0.5527573946]],
  ])("%i of %i tasks, however often each gave the same result", (passed, tasks, interval) => {
    for (const graded of [1, 20]) {
      const job = [...times(passed, { passed: graded, graded }), ...times(tasks - passed, { passed: 0, graded })];
      expect(passRateInterval(job)).toEqual(near(interval));
    }
  });

  // norm.interval(0.95, d.mean, d.std / sqrt(d.sum_weights)), d being DescrStatsW of the rates, a 0 and a 1
  test.each([
    ["5/5 0/5 3/5 4/5 1/5 5/5", [0.2890807938, 0.8328523486]],
    ["20/20 0/1 0/1 1/2", [0.1876211306, 1]],
  ])("tasks at %s", (tasks, interval) => {
    expect(passRateInterval(tallies(tasks))).toEqual(near(interval));
  });

  // confint_proportions_2indep(*b, *a, method="agresti-caffo")
  test.each([
    ["0/5 5/5", [0.3476863952, 1]],
    ["0/2 2/2", [-0.1001139595, 1]],
    ["1/12 5/10", [0.0200536148, 0.6942320995]],
    ["20/20 20/20", [-0.1230945188, 0.1230945188]],
    ["9/10 2/7", [-0.8732454474, -0.1267545526]],
  ])("one shared task at %s", (pair, interval) => {
    expect(differenceInterval([tallies(pair)])).toEqual(near(interval));
  });

  // ttest_rel(b + [1, 0], a + [0, 1]).confidence_interval()
  test.each([
    [0, 0, 2, [-1, 1]],
    [5, 0, 0, [0.0151680425, 1]],
    [1, 0, 19, [-0.1208511222, 0.2117602131]],
    [0, 0, 20, [-0.1368285454, 0.1368285454]],
    [20, 6, 63, [0.0422413887, 0.265450919]],
    [150, 100, 750, [0.0189500861, 0.0808503131]],
  ])("%i tasks won, %i lost and %i tied", (won, lost, tied, interval) => {
    const pairs = [...times(won, "0/1 1/1"), ...times(lost, "1/1 0/1"), ...times(tied, "1/1 1/1")].map(tallies);
    expect(differenceInterval(pairs)).toEqual(near(interval));
  });

  test("shared tasks with unequal repeats", () => {
    const pairs = ["0/5 3/5", "1/5 5/5", "2/3 1/1", "5/5 4/5", "1/2 1/4", "0/1 2/2"].map(tallies);
    expect(differenceInterval(pairs)).toEqual(near([-0.3109448078, 0.8817781412]));
  });

  // hypergeom.sf(0, graded, passed, k)
  test.each([
    [2, "2/5", 0.7],
    [5, "1/5", 1],
    [10, "3/200", 0.1433074463],
    [3, "0/5", 0],
  ])("pass@%i at %s", (k, task, rate) => {
    expect(passAt(k, tally(task))).toBeCloseTo(rate, 9);
  });
});

/** For each round, the intervals of B's gain and of B's pass rate on a fresh draw of tasks. */
function simulate(benchmark, tasks, trials) {
  const random = seeded(16);
  return times(ROUNDS, 0).map(() => {
    const pairs = times(tasks, 0).map(() => pick(random, benchmark).map((chance) => runTask(random, chance, trials)));
    return { gain: differenceInterval(pairs), rate: passRateInterval(pairs.map((pair) => pair[1])) };
  });
}

const share = (rounds, holds) => rounds.filter(holds).length / rounds.length;
const covers = ([low, high], value) => low < high && low <= value && value <= high;

describe("in a seeded simulation", () => {
  const sizes = [5, 20, 89].flatMap((tasks) => [1, 5].map((trials) => [tasks, trials]));

  test.each(sizes)("the intervals cover the truth 93% of the time with %i tasks of %i", (tasks, trials) => {
    for (const [name, benchmark] of Object.entries(BENCHMARKS)) {
      const [gain, rate] = [truth(benchmark, ([a, b]) => b - a), truth(benchmark, ([, b]) => b)];
      const rounds = simulate(benchmark, tasks, trials);
      const ofGain = share(rounds, (round) => covers(round.gain, gain));
      const ofRate = share(rounds, (round) => covers(round.rate, rate));
      expect(ofGain, `the difference, with ${name}`).toBeGreaterThanOrEqual(0.93);
      expect(ofRate, `the pass rate, with ${name}`).toBeGreaterThanOrEqual(0.93);
    }
  });

  test.each(Object.entries(FIFTEEN_POINTS))("89 tasks of 5 find 15 points 80% of the time: %s", (_name, benchmark) => {
    expect(truth(benchmark, ([a, b]) => b - a)).toBeCloseTo(0.15, 9);
    const found = share(simulate(benchmark, 89, 5), ({ gain }) => gain[0] > 0);
    expect(found).toBeGreaterThanOrEqual(0.8);
  });
});

test("an interval has width, stays in range and holds its estimate, whatever the tallies", () => {
  const random = seeded(5);
  const upTo = (most) => between(random, 0, most);
  for (let round = 0; round < 1000; round++) {
    const chances = [upTo(2) / 2, upTo(2) / 2];
    const run = (chance) => runTask(random, chance, between(random, 1, random() < 0.2 ? 200 : 5));
    const pairs = Array.from({ length: 1 + upTo(round % 2 ? 1 : 30) }, () => chances.map(run));
    const job = pairs.map(([a]) => a);
    const rate = truth(job, ({ passed }) => passed) / truth(job, ({ graded }) => graded);
    const gain = truth(pairs, ([a, b]) => b.passed / b.graded - a.passed / a.graded);
    const [ofRate, ofGain] = [passRateInterval(job), differenceInterval(pairs)];
    expect(covers(ofRate, rate) && ofRate[0] >= 0 && ofRate[1] <= 1, JSON.stringify(job)).toBe(true);
    expect(covers(ofGain, gain) && ofGain[0] >= -1 && ofGain[1] <= 1, JSON.stringify(pairs)).toBe(true);
  }
});
