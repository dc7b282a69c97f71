/**
 * The 95% interval of a difference on a fixed set of tasks: Miettinen and Nurminen's (1985) stratified score interval,
 * with each task as a stratum of equal weight.
 */
import type { Interval } from "../../shapes/report.ts";
import { meanOf, sumOf } from "../../util/groups.ts";
import { gainOf, type Pair, Z } from "./intervals.ts";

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

/** Spans all the gains that are not rejected. With very few trials they have gaps, so each end is sought from outside. */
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
