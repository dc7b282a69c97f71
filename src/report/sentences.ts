/** What the report says in words, in the terminal and on the page alike. */
import { NO_VALUE } from "./columns.ts";
import type { Interval, JobTotals, Skipped, Summary, Trial } from "./data.ts";
import { compact, counted, decimal, dollars, duration, grouped, listed, percent } from "./format.ts";
import { groupBy, sumOf } from "./groups.ts";

/** A big job may have hundreds of trials with the same thing to say. */
const NAMED_TRIALS = 3;

const SKIPPED_LINES: Record<keyof Skipped, string> = {
  textLines: "stderr or other text line",
  brokenLines: "broken JSON line",
  oversizedLines: "oversized line",
  tornLastLines: "torn last line",
};

export function namesOf(trials: Trial[]): string {
  return trials.length > NAMED_TRIALS ? counted(trials.length, "trial") : trials.map((trial) => trial.name).join(", ");
}

export function passSentence({ trials, graded, passed, passRate, endings }: Summary): string {
  if (passRate === null) return `No rewards. ${counted(trials, "run")}: ${listed(endings)}.`;
  return `Passed ${passed} of ${graded} (${percent(passRate)})${graded < trials ? `; ${trials - graded} not graded` : ""}.`;
}

export function failureSentence({ graded, passed, failuresNotTheModels, notTheModels }: Summary): string {
  if (passed === graded) return "";
  const detail = failuresNotTheModels > 0 ? ` (${listed(notTheModels)})` : "";
  return `Failures that were not the model's: ${failuresNotTheModels} of ${graded - passed}${detail}.`;
}

export const rateRange = ([low, high]: Interval): string => `${percent(low)} to ${percent(high)}`;

function scoreSentence({ tasks, passRateInterval, meanReward, passAtK }: Summary): string {
  if (!passRateInterval || meanReward === null) return "";
  const repeated = passAtK
    .filter(({ k }) => k > 1)
    .map((at) => `; pass@${at.k} ${percent(at.rate)}${at.tasks < tasks ? ` (${counted(at.tasks, "task")})` : ""}`);
  const interval = `95% interval ${rateRange(passRateInterval)}, over ${counted(tasks, "task")}`;
  return `${interval}. Mean reward ${decimal(meanReward)}${repeated.join("")}.`;
}

function costWords({ cost, costPerPass, knownCost, trialsOfUnknownCost }: JobTotals): string {
  if (cost !== null) return `${dollars(cost)}${costPerPass === null ? "" : `, ${dollars(costPerPass)} for each pass`}`;
  if (knownCost === 0) return "cost unknown";
  return `cost unknown for ${counted(trialsOfUnknownCost, "trial")} and ${dollars(knownCost)} for the rest`;
}

function totalsSentence({ totals }: Summary): string {
  const { tokens, seconds, secondsAtLeast, estimated, knownCost } = totals;
  if (tokens + seconds + knownCost === 0) return "";
  const parts = [
    tokens > 0 && `${compact(tokens)} tokens`,
    seconds > 0 && `${secondsAtLeast ? "over " : ""}${duration(seconds)}`,
    costWords(totals),
  ];
  return `In all: ${parts.filter(Boolean).join(", ")}.${estimated ? " Some usage was estimated." : ""}`;
}

const assistedSentence = ({ passed, assistedPasses }: Summary): string =>
  passed > 0 ? `Passes that needed a cut, retry or repair: ${assistedPasses} of ${passed}.` : "";

/** Too small a guess cuts a context that the model could have kept. */
function assumedWindowNotes(trials: Trial[]): string[] {
  const assumed = trials.filter((trial) => trial.windowAssumed);
  return [...groupBy(assumed, (trial) => trial.window ?? 0)].map(
    ([window, group]) =>
      `${namesOf(group)}: the window of ${grouped(window)} tokens was only assumed. State it with --context-window, or --ak context_window.`,
  );
}

/** What follows a job's pass rate. */
export const figureSentences = (summary: Summary): string[] =>
  [scoreSentence(summary), totalsSentence(summary), assistedSentence(summary)].filter(Boolean);

/** One job's result on one task. */
export function taskResult(summary: Summary | null): string {
  if (!summary) return NO_VALUE;
  if (summary.graded === 0) return listed(summary.endings);
  const detail = summary.failuresNotTheModels > 0 ? ` (${listed(summary.notTheModels)})` : "";
  return `${summary.passed}/${summary.graded}${detail}`;
}

/** What was left out in reading these trials, and what they only assumed. */
export function readingNotes(trials: Trial[]): string[] {
  const skipped = (Object.entries(SKIPPED_LINES) as [keyof Skipped, string][]).flatMap(([kind, noun]) => {
    const affected = trials.filter((trial) => trial.skipped[kind] > 0);
    const lines = sumOf(affected, (trial) => trial.skipped[kind]);
    return lines > 0 ? [`Skipped ${counted(lines, noun)} in ${namesOf(affected)}.`] : [];
  });
  const warnings = trials.flatMap((trial) => trial.warnings.map((warning) => ({ trial, warning })));
  const warned = [...groupBy(warnings, ({ warning }) => warning)].map(
    ([warning, group]) => `${namesOf(group.map(({ trial }) => trial))}: ${warning}.`,
  );
  return [...assumedWindowNotes(trials), ...skipped, ...warned];
}
