/** What the report says in words, in the terminal and on the page alike. */
import { NO_VALUE } from "./columns.ts";
import type { Skipped, Summary, Trial } from "./data.ts";
import { counted, percent } from "./format.ts";
import { groupBy } from "./groups.ts";

/** A big job may have hundreds of trials with the same thing to say. */
const NAMED_TRIALS = 3;

const SKIPPED_LINES: Record<keyof Skipped, string> = {
  textLines: "stderr or other text line",
  brokenLines: "broken JSON line",
  oversizedLines: "oversized line",
  tornLastLines: "torn last line",
};

const listed = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");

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

/** One job's result on one task. */
export function taskResult(summary: Summary | null): string {
  if (!summary) return NO_VALUE;
  if (summary.graded === 0) return listed(summary.endings);
  const detail = summary.failuresNotTheModels > 0 ? ` (${listed(summary.notTheModels)})` : "";
  return `${summary.passed}/${summary.graded}${detail}`;
}

/** What was left out in reading these trials. */
export function readingNotes(trials: Trial[]): string[] {
  const skipped = (Object.entries(SKIPPED_LINES) as [keyof Skipped, string][]).flatMap(([kind, noun]) => {
    const affected = trials.filter((trial) => trial.skipped[kind] > 0);
    const lines = affected.reduce((sum, trial) => sum + trial.skipped[kind], 0);
    return lines > 0 ? [`Skipped ${counted(lines, noun)} in ${namesOf(affected)}.`] : [];
  });
  const warnings = trials.flatMap((trial) => trial.warnings.map((warning) => ({ trial, warning })));
  const warned = [...groupBy(warnings, ({ warning }) => warning)].map(
    ([warning, group]) => `${namesOf(group.map(({ trial }) => trial))}: ${warning}.`,
  );
  return [...skipped, ...warned];
}
