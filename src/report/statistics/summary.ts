/** Sums up a set of trials: a job, or one task of a job. */
import type { JobTotals, Summary, TimeSpent, Trial } from "../../shapes/report.ts";
import { countBy, groupBy, meanOf, sumOf } from "../../util/groups.ts";
import { passAt, passRateInterval, type Tally } from "./intervals.ts";

/** The most trials that any task had is given too. */
const USUAL_K = [1, 2, 5, 10, 20, 50, 100];

/** The interventions that had a request or a call made again. The others only report, or advise the model. */
const REPAIRS = ["nudge", "refused_call", "repair", "diagnosis"];

export const isGraded = (trial: Trial): boolean => trial.passed !== null && trial.counts;

export const isLeftOut = (trial: Trial): boolean => trial.passed !== null && !trial.counts;

/** Over those of the trials whose time was recorded. */
export function timeShares(trials: Trial[]): TimeSpent {
  const timed = trials.filter(({ timeSpent }) => Object.keys(timeSpent).length > 0);
  const whole = sumOf(timed, ({ seconds, timeSpent }) =>
    Math.max(seconds ?? 0, sumOf(Object.values(timeSpent), Number)),
  );
  const sums: Record<string, number> = {};
  for (const [part, seconds] of timed.flatMap(({ timeSpent }) => Object.entries(timeSpent))) {
    sums[part] = (sums[part] ?? 0) + seconds;
  }
  return Object.fromEntries(Object.entries(sums).map(([part, seconds]) => [part, seconds / (whole || 1)]));
}

export const tallyOf = (graded: Trial[]): Tally => ({
  passed: graded.filter((trial) => trial.passed).length,
  graded: graded.length,
});

/** A trial that got no reply cost nothing at any price. One whose agent ran and left no log may have cost anything. */
const mayHaveCost = ({ turns, tokens, ending, seconds, costKnown }: Trial): boolean =>
  costKnown || turns > 0 || tokens.total > 0 || (ending === "no log" && seconds !== null);

export function totalsOf(trials: Trial[]): JobTotals {
  const priced = trials.filter((trial) => trial.costKnown);
  const knownCost = sumOf(priced, (trial) => trial.cost);
  const trialsOfUnknownCost = trials.filter(mayHaveCost).length - priced.length;
  const cost = priced.length > 0 && trialsOfUnknownCost === 0 ? knownCost : null;
  const { passed } = tallyOf(trials.filter(isGraded));
  return {
    tokens: sumOf(trials, (trial) => trial.tokens.total),
    trialsOfUnknownTokens: trials.filter((trial) => !trial.tokensKnown).length,
    cost,
    seconds: sumOf(trials, (trial) => trial.seconds ?? 0),
    costPerPass: cost !== null && passed > 0 ? cost / passed : null,
    knownCost,
    trialsOfUnknownCost,
    estimated: trials.some((trial) => trial.estimated),
    secondsAtLeast: trials.some((trial) => trial.secondsAtLeast),
  };
}

const hasVerifierError = ({ ending, reward, exception }: Trial): boolean =>
  ending === "finished" && reward === null && exception !== null;

const culpritOf = (trial: Trial): keyof Summary["notTheModels"] =>
  hasVerifierError(trial) ? "verifier error" : trial.ending;

const wasCut = ({ prunes, compactions }: Trial): boolean => Boolean(prunes || compactions);

function assistedPasses(passes: Trial[]): number | null {
  if (passes.some(({ retries }) => retries === null)) return null;
  return passes.filter((trial) => wasCut(trial) || trial.retries || REPAIRS.some((kind) => trial.interventions[kind]))
    .length;
}

function failuresByCuts(failures: Trial[]): Summary["failuresByCuts"] {
  const withCuts = failures.filter(wasCut);
  const cutWithSigns = withCuts.filter(({ signs }) => signs?.length).length;
  const noCut = failures.filter(({ prunes, compactions }) => prunes === 0 && compactions === 0).length;
  return { noCut, cut: withCuts.length - cutWithSigns, cutWithSigns };
}

function passAtK(tasks: Tally[]): Summary["passAtK"] {
  const most = tasks.reduce((largest, { graded }) => Math.max(largest, graded), 0);
  if (most < 2) return [];
  return [...USUAL_K.filter((k) => k < most), most].map((k) => {
    const repeated = tasks.filter(({ graded }) => graded >= k);
    return { k, rate: meanOf(repeated, (task) => passAt(k, task)), tasks: repeated.length };
  });
}

export function summarise(trials: Trial[]): Summary {
  const graded = trials.filter(isGraded);
  const passes = graded.filter((trial) => trial.passed);
  const tasks = [...groupBy(graded, (trial) => trial.task ?? trial.path).values()].map(tallyOf);
  const leftOut = trials.filter(isLeftOut);
  const culprits = leftOut.filter(({ passed }) => !passed).map(culpritOf);
  const all = graded.length + leftOut.length;
  const outOfTime = graded.filter((trial) => trial.outOfTime);
  return {
    trials: trials.length,
    tasks: tasks.length,
    graded: graded.length,
    passed: passes.length,
    passRate: graded.length > 0 ? passes.length / graded.length : null,
    leftOut: leftOut.length,
    passRateBounds: leftOut.length > 0 ? [passes.length / all, (passes.length + leftOut.length) / all] : null,
    outOfTime: { trials: outOfTime.length, shares: timeShares(outOfTime) },
    passRateInterval: passRateInterval(tasks),
    meanReward: graded.length > 0 ? meanOf(graded, (trial) => trial.reward ?? 0) : null,
    passAtK: passAtK(tasks),
    assistedPasses: assistedPasses(passes),
    failuresByCuts: failuresByCuts(graded.filter((trial) => !trial.passed)),
    replays: trials.filter((trial) => trial.replayedTurns > 0).length,
    totals: totalsOf(trials),
    endings: countBy(trials.map((trial) => trial.ending)),
    failuresNotTheModels: culprits.length,
    notTheModels: countBy(culprits),
    verifierErrors: countBy(trials.filter(hasVerifierError).map((trial) => trial.exception ?? "")),
  };
}
