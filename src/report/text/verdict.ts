/** A difference between two jobs in words, for the terminal and the page alike. */
import type { Difference, InBoth, Interval, Job, Report, Setting, TimeSpent } from "../../shapes/report.ts";
import { compact, counted, dollars, duration, grouped, percent, points } from "./format.ts";
import { TIME_WORDS } from "./sentences.ts";

type Finding = Pick<Difference, "a" | "b" | "tasks" | "mean" | "interval" | "intervalOnTheseTasks" | "verdict">;

export const pointRange = ([low, high]: Interval): string => `${points(low)} to ${points(high)}`;

export function judge(interval: Interval | null): Difference["verdict"] {
  if (!interval) return "not comparable";
  if (interval[0] > 0) return "better";
  return interval[1] < 0 ? "worse" : "not told apart";
}

export function leftOutClause(jobs: Job[]): string {
  const counts = jobs
    .filter(({ summary }) => summary.leftOut > 0)
    .map(({ name, summary }) => `${counted(summary.leftOut, "trial")} of ${name}`);
  return counts.length > 0 ? `, with ${counts.join(" and ")} left out` : "";
}

export function timeWarningWords(part: keyof TimeSpent, ...jobs: [Job, TimeSpent][]): string {
  const [a, b] = jobs.map(
    ([{ name, summary }, shares]) =>
      `${percent(shares[part] ?? 0)} in ${name} (${summary.outOfTime.trials || "none"} ran out)`,
  );
  return `The share of time spent ${TIME_WORDS[part]} differs much: ${a}, and ${b}. Load may have decided this, so run both with the same -n on an otherwise idle server.`;
}

export function verdictSentence(comparison: Finding, leftOut: string, firstTask = ""): string {
  const { a, b, tasks, mean, interval, intervalOnTheseTasks, verdict } = comparison;
  if (mean === null || interval === null)
    return `${b} cannot be compared with ${a}: no task was graded in both${leftOut}.`;
  const claim =
    verdict === "not told apart"
      ? `${b} is not told apart from ${a} by this much data`
      : `${b} is ${verdict} than ${a}`;
  const size = `${points(mean)} points (95% interval ${pointRange(intervalOnTheseTasks ?? interval)})`;
  if (tasks === 1) return `${claim}: ${size} on ${firstTask}${leftOut}, and this holds for that task alone.`;
  if (!intervalOnTheseTasks) return `${claim}: ${size} over ${grouped(tasks)} shared tasks${leftOut}.`;
  const carriesOver = verdict === "not told apart" || judge(interval) === verdict;
  const caveat = ` That may not carry over to other tasks, for which the interval is ${pointRange(interval)}.`;
  return `${claim}: ${size} on these ${grouped(tasks)} shared tasks${leftOut}.${carriesOver ? "" : caveat}`;
}

/** Follows the verdict. Each list holds the versions of pi that a job is known to have run. */
export function enginesCaveat(a: string[], b: string[]): string {
  const [inA, inB] = [a, b].map((versions) => [...new Set(versions)].sort().join(" or "));
  return inA && inB && inA !== inB
    ? ` They ran on different pis, ${inA} and ${inB}, which alone can move a score.`
    : "";
}

/** Folders of plain transcripts have no rewards, and nobody asked which is better. */
export const worthTelling = ({ jobs, differences }: Report): Difference[] =>
  differences.filter((_difference, index) =>
    [jobs[0], jobs[index + 1]].some((job) => job?.summary.graded || job?.summary.leftOut),
  );

function changeWords(name: string, { a, b }: InBoth<number | null>, show: (figure: number) => string): string {
  if (a === null && b === null) return `${name} unknown`;
  const side = (figure: number | null): string => (figure === null ? "unknown" : show(figure));
  return `${name} ${side(a)} → ${side(b)}${a && b !== null ? ` (${points(b / a - 1)}%)` : ""}`;
}

const flipWords = ({ task, a, b }: Difference["flipped"][number]): string => `${task} (${percent(a)} → ${percent(b)})`;

function settingWords({ name, a, b }: Setting): string {
  const missing = name === "version" ? "unknown" : "unset";
  return `${name} ${a ?? missing} → ${b ?? missing}`;
}

/** What follows the verdict. */
export function detailsOf({ a, b, tasks, cost, seconds, tokens, flipped, leftOut, settings }: Difference) {
  const changes = [
    changeWords("cost", cost, dollars),
    changeWords("time", seconds, duration),
    changeWords("tokens", tokens, compact),
  ];
  const changed = settings.map(settingWords);
  return [
    { label: "Mean trial", items: tasks > 0 ? changes : [] },
    { label: "Flipped to passing", items: flipped.filter((flip) => flip.b > flip.a).map(flipWords) },
    { label: "Flipped to failing", items: flipped.filter((flip) => flip.b < flip.a).map(flipWords) },
    { label: "Settings that differed", items: changed.length > 0 ? changed : ["none recorded"] },
    { label: `Left out, only in ${a}`, items: leftOut.onlyInA },
    { label: `Left out, only in ${b}`, items: leftOut.onlyInB },
    { label: "Left out, not graded in both", items: leftOut.notGraded },
  ].filter(({ items }) => items.length > 0);
}
