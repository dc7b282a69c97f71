/** Each later job against the first, paired by task. */

import type { Difference, Interval, Job, TimeSpent, Trial } from "../../shapes/report.ts";
import { groupBy, meanOf } from "../../util/groups.ts";
import { byName } from "../text/format.ts";
import { enginesCaveat, judge, leftOutClause, timeWarningWords, verdictSentence } from "../text/verdict.ts";
import { differenceInterval, gainOf, type Pair, rateOf, stratifiedInterval } from "./intervals.ts";
import type { JobWithSetups } from "./jobs.ts";
import { differingEngines, differingSettings } from "./settings.ts";
import { isGraded, tallyOf, timeShares, totalsOf } from "./summary.ts";

/** With repeated trials, most tasks move a little by chance. */
const FLIP = 0.5;
/** Of the share of the time that went on one thing. */
const MUCH = 0.25;

type Figure = "cost" | "seconds" | "tokens";

function gradedByTask({ trials }: Job): Map<string, Trial[]> {
  const tasks = [...groupBy(trials, (trial) => trial.task)];
  return new Map(tasks.flatMap(([task, own]) => (task === null ? [] : [[task, own.filter(isGraded)]])));
}

/** Each shared task comes with its graded trials in both jobs. */
function pairUp(first: Job, later: Job) {
  const [inFirst, inLater] = [gradedByTask(first), gradedByTask(later)];
  const shared = [];
  const leftOut: Difference["leftOut"] = { onlyInA: [], onlyInB: [], notGraded: [] };
  for (const task of [...new Set([...inFirst.keys(), ...inLater.keys()])].sort(byName)) {
    const [a, b] = [inFirst.get(task), inLater.get(task)];
    if (!b) leftOut.onlyInA.push(task);
    else if (!a) leftOut.onlyInB.push(task);
    else if (a.length === 0 || b.length === 0) leftOut.notGraded.push(task);
    else shared.push({ task, a, b, pair: [tallyOf(a), tallyOf(b)] as const });
  }
  return { shared, leftOut };
}

/** A trial's mean, with every task weighing the same however often it was repeated. */
function perTrial(tasks: Trial[][], figure: Figure): number | null {
  const { [figure]: total, trialsOfUnknownTokens } = totalsOf(tasks.flat());
  if (figure === "tokens" && trialsOfUnknownTokens > 0) return null;
  // Only a cost can be known to be nothing.
  if (figure === "cost" ? total === null : !total) return null;
  return meanOf(tasks, (trials) => (totalsOf(trials)[figure] ?? 0) / trials.length);
}

/** One task's interval is for that task already. */
function intervalOnTheseTasks(pairs: Pair[]): Interval | null {
  if (!pairs.some(([a, b]) => a.graded > 1 && b.graded > 1)) return null;
  return pairs.length > 1 ? stratifiedInterval(pairs) : differenceInterval(pairs);
}

/** Stock pi's log names no version, but Harbor records it. */
function pisOf({ job, setups }: JobWithSetups): string[] {
  const engines = job.trials.flatMap(({ engine }) => engine ?? []);
  if (engines.length > 0) return engines;
  return setups.flatMap(({ agent }) => (agent.name === "pi" && /^[\d.]+/.exec(agent.version)?.[0]) || []);
}

/** A job that never ran out of time is compared by all its trials, and only on waiting, which no task or model explains. */
function timeWarning(first: Job, later: Job): string | null {
  const late = [first, later].filter(({ summary }) => summary.outOfTime.trials > 0);
  const sharesOf = (job: Job): TimeSpent =>
    late.includes(job) ? job.summary.outOfTime.shares : timeShares(job.trials);
  const [a, b] = [sharesOf(first), sharesOf(later)];
  const parts = late.length === 2 ? (Object.keys(a) as (keyof TimeSpent)[]) : (["waiting"] as const);
  const differing = parts.find((part) => Math.abs((a[part] ?? Number.NaN) - (b[part] ?? Number.NaN)) >= MUCH);
  return late.length > 0 && differing ? timeWarningWords(differing, [first, a], [later, b]) : null;
}

function difference(first: JobWithSetups, later: JobWithSetups): Difference {
  const { shared, leftOut } = pairUp(first.job, later.job);
  const pairs = shared.map(({ pair }) => pair);
  const interval = differenceInterval(pairs);
  const onTheseTasks = intervalOnTheseTasks(pairs);
  const [inA, inB] = [shared.map(({ a }) => a), shared.map(({ b }) => b)];
  const change = (figure: Figure) => ({ a: perTrial(inA, figure), b: perTrial(inB, figure) });
  const finding = {
    a: first.job.name,
    b: later.job.name,
    tasks: shared.length,
    mean: interval && meanOf(pairs, gainOf),
    interval,
    intervalOnTheseTasks: onTheseTasks,
    verdict: judge(onTheseTasks ?? interval),
  };
  const engines = differingEngines(first.job.trials, later.job.trials);
  // What ran says it better than the option that asked for it.
  const asked = differingSettings(first.setups, later.setups).filter(({ name }) => name !== engines[0]?.name);
  const sentence = verdictSentence(finding, leftOutClause([first.job, later.job]), shared[0]?.task);
  return {
    ...finding,
    sentence: sentence + enginesCaveat(pisOf(first), pisOf(later)),
    trialsLeftOut: { a: first.job.summary.leftOut, b: later.job.summary.leftOut },
    timeWarning: timeWarning(first.job, later.job),
    cost: change("cost"),
    seconds: change("seconds"),
    tokens: change("tokens"),
    flipped: shared
      .filter(({ pair }) => Math.abs(gainOf(pair)) >= FLIP)
      .sort((x, y) => Math.abs(gainOf(y.pair)) - Math.abs(gainOf(x.pair)))
      .map(({ task, pair }) => ({ task, a: rateOf(pair[0]), b: rateOf(pair[1]) })),
    leftOut,
    settings: [...engines, ...asked],
  };
}

export const differences = ([first, ...later]: JobWithSetups[]): Difference[] =>
  first ? later.map((job) => difference(first, job)) : [];
