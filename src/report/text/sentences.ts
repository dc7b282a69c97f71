/** What the report says in words, in the terminal and on the page alike. */

import type { Interval, JobTotals, Skipped, Summary, TimeSpent, Trial } from "../../shapes/report.ts";
import { groupBy, sumOf } from "../../util/groups.ts";
import { compact, counted, decimal, dollars, duration, grouped, listed, percent } from "./format.ts";

/** A big job may have hundreds of trials with the same thing to say. */
const NAMED_TRIALS = 3;

const SKIPPED_LINES: Record<keyof Skipped, string> = {
  textLines: "text line",
  brokenLines: "broken JSON line",
  oversizedLines: "oversized line",
  tornLastLines: "torn last line",
};

export function namesOf(trials: Trial[]): string {
  return trials.length > NAMED_TRIALS ? counted(trials.length, "trial") : trials.map((trial) => trial.name).join(", ");
}

export function passSentence({ trials, graded, leftOut, passed, passRate, endings }: Summary): string {
  if (graded + leftOut === 0) return `No rewards. ${counted(trials, "run")}: ${listed(endings)}.`;
  const rate = passRate === null ? "No trial counts" : `Passed ${passed} of ${graded} (${percent(passRate)})`;
  const ungraded = trials - graded - leftOut;
  return `${rate}${leftOut > 0 ? `; ${leftOut} left out` : ""}${ungraded > 0 ? `; ${ungraded} not graded` : ""}.`;
}

export function boundsSentence({ passRateBounds }: Summary): string {
  if (!passRateBounds) return "";
  const [low, high] = passRateBounds.map(percent);
  return `Had those left out all failed, the pass rate would be ${low}; had they all passed, ${high}.`;
}

export const TIME_WORDS: Record<keyof TimeSpent, string> = {
  waiting: "waiting for the server",
  generating: "generating",
  requests: "in requests",
  tools: "in tools",
};

export const shareWords = (spent: TimeSpent, show = percent): string =>
  Object.entries(spent)
    .map(([part, amount]) => `${show(amount)} ${TIME_WORDS[part as keyof TimeSpent]}`)
    .join(", ");

function outOfTimeSentence({ outOfTime: { trials, shares } }: Summary): string {
  if (trials === 0) return "";
  return `${counted(trials, "trial")} ran out of time: ${shareWords(shares) || "nothing says where it went"}.`;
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
    tokens > 0 && `${totals.trialsOfUnknownTokens > 0 ? "over " : ""}${compact(tokens)} tokens`,
    seconds > 0 && `${secondsAtLeast ? "over " : ""}${duration(seconds)}`,
    costWords(totals),
  ];
  return `In all: ${parts.filter(Boolean).join(", ")}.${estimated ? " Some usage was estimated." : ""}`;
}

const assistedSentence = ({ passed, assistedPasses }: Summary): string =>
  passed > 0 && assistedPasses !== null
    ? `Passes that needed a cut, retry or repair: ${assistedPasses} of ${passed}.`
    : "";

function cutsSentence({ graded, passed, failuresByCuts: { noCut, cut, cutWithSigns } }: Summary): string {
  if (cut + cutWithSigns === 0) return noCut > 0 && noCut === graded - passed ? "No failure had a cut." : "";
  return `Failures with no cut: ${noCut}; with a cut: ${cut}; with a cut and signs that the model missed what it removed: ${cutWithSigns}.`;
}

/** It goes before every figure, since none of them measures the model afresh. */
export function replaySentence({ replays, trials }: Summary): string {
  if (replays === 0) return "";
  const share = replays < trials ? ` in ${replays} of ${trials} trials` : "";
  return `This job is a replay${share}: replies came from an earlier session, and those cost nothing.`;
}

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
  [
    scoreSentence(summary),
    outOfTimeSentence(summary),
    totalsSentence(summary),
    assistedSentence(summary),
    cutsSentence(summary),
  ].filter(Boolean);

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
