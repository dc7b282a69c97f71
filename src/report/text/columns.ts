/** The tables of trials and of tasks, for the terminal and the page alike. */
import type { Job, Loss, Trial } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { byName, compact, decimal, dollars, duration, grouped, listed, percent } from "./format.ts";

export const NO_VALUE = "-";

const words = (title: string, text: (trial: Trial) => string) => ({ title, numeric: false, text });

type Column = ReturnType<typeof words>;

/** `sign` goes before a figure that is not exact. */
function figure(title: string, value: (trial: Trial) => number | null, show = grouped, sign?: Column["text"]): Column {
  const text = (trial: Trial): string => {
    const number = value(trial);
    return number === null ? NO_VALUE : (sign?.(trial) ?? "") + show(number);
  };
  return { title, numeric: true, text };
}

const count = (title: string, value: (trial: Trial) => number | null): Column =>
  figure(title, (trial) => (trial.ending === "no log" ? null : value(trial)));

const ifEstimated = ({ estimated }: Trial): string => (estimated ? "~" : "");
const ifAtLeast = ({ secondsAtLeast }: Trial): string => (secondsAtLeast ? ">" : "");

/** pi writes 0 for a size that it does not know. */
export const COLUMNS: Column[] = [
  words("trial", ({ name }) => name),
  figure("reward", ({ reward }) => reward, decimal),
  figure("time", ({ seconds }) => seconds, duration, ifAtLeast),
  count("turns", ({ turns }) => turns),
  count("peak", ({ peakContext }) => peakContext || null),
  count("prunes", ({ prunes }) => prunes),
  count("compactions", ({ compactions }) => compactions),
  count("signs", ({ signs }) => signs?.length ?? null),
  count("retries", ({ retries }) => retries),
  count("calls", ({ toolCalls }) => toolCalls),
  count("errors", ({ toolErrors }) => toolErrors),
  figure("tokens", ({ tokens }) => tokens.total || null, compact, ifEstimated),
  figure("cached", ({ cacheShare }) => cacheShare, percent),
  figure("cost", ({ cost, costKnown }) => (costKnown ? cost : null), dollars, ifEstimated),
  words("ended", ({ ending, counts }) => (counts ? ending : `${ending} (left out)`)),
  words("interventions", ({ interventions }) => listed(interventions)),
];

export type Outcome = Loss["kind"] | "passed" | "not graded";

/** Each outcome has a sign of its own, so that none rests on colour. */
export const SYMBOLS: Record<Outcome, string> = {
  passed: "✓",
  time: "T",
  limit: "L",
  early: "!",
  handicap: "H",
  cut: "C",
  "near miss": "≈",
  other: "✕",
  "left out": "–",
  "not graded": "?",
};

export const outcomeOf = ({ loss, passed }: Trial, losses: Loss[]): Outcome =>
  losses.find(({ title }) => title === loss)?.kind ?? (passed ? "passed" : "not graded");

export const lostIn = ({ losses }: Job, { title }: Loss): number =>
  losses.find((own) => own.title === title)?.trials ?? 0;

export type TaskRow = ReturnType<typeof taskRows>[number];

function cellOf(trials: Trial[] = []): { trials: Trial[]; score: string; rate: number | null } {
  const graded = trials.filter(({ passed, counts }) => passed !== null && counts);
  const passes = graded.filter(({ passed }) => passed).length;
  if (graded.length === 0) return { trials, score: NO_VALUE, rate: null };
  return { trials, score: `${passes}/${graded.length}`, rate: passes / graded.length };
}

/** A row has a cell for each job. A run outside Harbor has no task, and so a row of its own. */
export function taskRows(jobs: Job[]) {
  const byTask = jobs.map(({ trials }) => groupBy(trials, ({ task, name }) => task ?? name));
  const tasks = [...new Set(byTask.flatMap((own) => [...own.keys()]))].sort(byName);
  return tasks.map((task) => ({ task, cells: byTask.map((own) => cellOf(own.get(task))) }));
}
