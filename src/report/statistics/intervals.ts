/** 95% intervals for pass rates and their differences. docs/internals/statistics.md names the methods. */
import type { Interval } from "../../shapes/report.ts";
import { meanOf, sumOf } from "../../util/groups.ts";

const CONFIDENCE = 0.95;
const Z = 1.959963984540054;

/** The graded trials of one task in one job. There is at least one. */
export interface Tally {
  passed: number;
  graded: number;
}

/** One task, in the first job and in the later one. */
export type Pair = readonly [a: Tally, b: Tally];

export const rateOf = ({ passed, graded }: Tally): number => passed / graded;

/** In one division, so that 7/10 less 2/10 is exactly a half. */
export const gainOf = ([a, b]: Pair): number => (b.passed * a.graded - a.passed * b.graded) / (a.graded * b.graded);

const around = (centre: number, margin: number, lowest: number): Interval => [
  Math.max(lowest, centre - margin),
  Math.min(1, centre + margin),
];

/** The share of Student's distribution within ±√degrees·tan(angle), a finite sum for whole degrees of freedom. */
function studentShare(angle: number, degrees: number): number {
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  const parity = degrees % 2;
  let sum = 0;
  for (let power = parity, term = cos ** parity; power < degrees; power += 2) {
    sum += term;
    term *= (cos * cos * (power + 1)) / (power + 2);
  }
  return parity ? ((angle + sin * sum) * 2) / Math.PI : sin * sum;
}

function studentCritical(degrees: number): number {
  let angle = 0;
  for (let step = Math.PI / 4; step > Number.EPSILON; step /= 2) {
    if (studentShare(angle + step, degrees) < CONFIDENCE) angle += step;
  }
  return Math.sqrt(degrees) * Math.tan(angle);
}

function wilson({ passed, graded }: Tally): Interval {
  const low = (count: number): number =>
    count && (count + Z ** 2 / 2 - Z * Math.sqrt((count * (graded - count)) / graded + Z ** 2 / 4)) / (graded + Z ** 2);
  return [low(passed), 1 - low(graded - passed)];
}

/**
 * Each task's rate is one observation. A job's pass rate weighs tasks by their trials, so the weights here do too, and
 * add up to Kish's effective number of tasks: fewer than there are, where some were repeated more than others.
 */
function agrestiCoull(tasks: Tally[]): Interval {
  const scale = sumOf(tasks, ({ graded }) => graded) / sumOf(tasks, ({ graded }) => graded ** 2);
  const added = [0, 1].map((rate) => ({ rate, weight: Z ** 2 / 2 }));
  const sample = [...tasks.map((task) => ({ rate: rateOf(task), weight: task.graded * scale })), ...added];
  const size = sumOf(sample, ({ weight }) => weight);
  const centre = sumOf(sample, ({ rate, weight }) => weight * rate) / size;
  const squares = sumOf(sample, ({ rate, weight }) => weight * (rate - centre) ** 2);
  return around(centre, (Z * Math.sqrt(squares)) / size, 0);
}

function agrestiCaffo([a, b]: Pair): Interval {
  const padded = ({ passed, graded }: Tally): Tally => ({ passed: passed + 1, graded: graded + 2 });
  const pair: Pair = [padded(a), padded(b)];
  const variance = sumOf(pair, (tally) => (rateOf(tally) * (1 - rateOf(tally))) / tally.graded);
  return around(gainOf(pair), Z * Math.sqrt(variance), -1);
}

/** Bonett and Price add one pair won and one lost. Without them, a few tasks that agree give an interval of no width. */
function adjustedPairedT(pairs: Pair[]): Interval {
  const gains = [...pairs.map(gainOf), 1, -1];
  const degrees = gains.length - 1;
  const centre = meanOf(gains, (gain) => gain);
  const variance = sumOf(gains, (gain) => (gain - centre) ** 2) / degrees;
  return around(centre, studentCritical(degrees) * Math.sqrt(variance / gains.length), -1);
}

/** With several tasks the task is the unit, and with one the trial. */
export function passRateInterval(tasks: Tally[]): Interval | null {
  if (tasks.length > 1) return agrestiCoull(tasks);
  return tasks[0] ? wilson(tasks[0]) : null;
}

/** For the mean of the gains, with the same units as `passRateInterval`. */
export function differenceInterval(pairs: Pair[]): Interval | null {
  if (pairs.length > 1) return adjustedPairedT(pairs);
  return pairs[0] ? agrestiCaffo(pairs[0]) : null;
}

/** The chance that k of the task's trials, drawn without replacement, hold a pass. */
export function passAt(k: number, { passed, graded }: Tally): number {
  let allFail = 1;
  for (let drawn = 0; drawn < k; drawn++) allFail *= Math.max(0, graded - passed - drawn) / (graded - drawn);
  return 1 - allFail;
}

const STEPS = 500;
const PRECISION = 1e-10;

const within = (low: number, high: number, value: number): number => Math.min(high, Math.max(low, value));

/** The first job's likeliest chance of a pass, if the later one's is higher by `gain`. It is the root of a cubic. */
function likeliestRate([a, b]: Pair, gain: number): number {
  const [trials, passes] = [a.graded + b.graded, a.passed + b.passed];
  const square = ((b.graded + 2 * a.graded) * gain - trials - passes) / trials;
  const linear = ((a.graded * gain - trials - 2 * a.passed) * gain + passes) / trials;
  const constant = (a.passed * gain * (1 - gain)) / trials;
  const radius = Math.sqrt(Math.max(0, square ** 2 / 9 - linear / 3));
  const offset = square ** 3 / 27 - (square * linear) / 6 + constant / 2;
  const angle = radius === 0 ? 0 : (Math.PI + Math.acos(within(-1, 1, offset / radius ** 3))) / 3;
  return within(Math.max(0, -gain), Math.min(1, 1 - gain), 2 * radius * Math.cos(angle) - square / 3);
}

function varianceAt(pair: Pair, gain: number): number {
  const [a, b] = pair;
  const rate = likeliestRate(pair, gain);
  const trials = a.graded + b.graded;
  const plain = (rate * (1 - rate)) / a.graded + ((rate + gain) * (1 - rate - gain)) / b.graded;
  return (plain * trials) / (trials - 1);
}

/** The score test of one gain. */
export const isRejected = (pairs: Pair[], gain: number): boolean =>
  sumOf(pairs, (pair) => gainOf(pair) - gain) ** 2 > Z ** 2 * sumOf(pairs, (pair) => varianceAt(pair, gain));

/**
 * The 95% interval of a difference on a fixed set of tasks: Miettinen and Nurminen's (1985) stratified score interval,
 * with each task as a stratum of equal weight.
 * It spans all the gains that are not rejected. With very few trials they have gaps, so each end is sought from outside.
 */
export function stratifiedInterval(pairs: Pair[]): Interval {
  const mean = meanOf(pairs, gainOf);
  function endTowards(limit: number): number {
    const step = (mean - limit) / STEPS;
    let steps = 1;
    while (steps < STEPS && isRejected(pairs, limit + steps * step)) steps++;
    let [inside, outside] = [limit + steps * step, limit + (steps - 1) * step];
    while (Math.abs(outside - inside) > PRECISION) {
      const middle = (inside + outside) / 2;
      if (isRejected(pairs, middle)) outside = middle;
      else inside = middle;
    }
    return outside;
  }
  return [endTowards(-1), endTowards(1)];
}
