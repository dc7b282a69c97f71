/** The table of trials, for the terminal and the page alike. */
import type { Trial } from "../../shapes/report.ts";
import { compact, decimal, dollars, duration, grouped, listed, percent } from "./format.ts";

export const NO_VALUE = "-";

export interface Column {
  title: string;
  numeric: boolean;
  /** What the column sorts by; null where it is unknown. */
  value(trial: Trial): string | number | null;
  text(trial: Trial): string;
}

const words = (title: string, value: (trial: Trial) => string): Column => ({
  title,
  numeric: false,
  value,
  text: value,
});

const figure = (title: string, value: (trial: Trial) => number | null, show = grouped): Column => ({
  title,
  numeric: true,
  value,
  text(trial) {
    const number = value(trial);
    return number === null ? NO_VALUE : show(number);
  },
});

/** Puts a sign before the figures that are not exact. */
const marked = (column: Column, sign: string, isInexact: (trial: Trial) => boolean): Column => ({
  ...column,
  text: (trial) => (isInexact(trial) && column.value(trial) !== null ? sign : "") + column.text(trial),
});

export const NAME_COLUMN = words("trial", (trial) => trial.name);
export const REWARD_COLUMN = figure("reward", ({ reward }) => reward, decimal);
export const ENDING_COLUMN = words("ended", (trial) => trial.ending);
export const INTERVENTIONS_COLUMN = words("interventions", (trial) => listed(trial.interventions));

/** pi writes 0 for a size that it does not know. */
export const COLUMNS: Column[] = [
  NAME_COLUMN,
  REWARD_COLUMN,
  marked(
    figure("time", ({ seconds }) => seconds, duration),
    ">",
    (trial) => trial.secondsAtLeast,
  ),
  figure("turns", ({ turns }) => turns),
  figure("peak", ({ peakContext }) => peakContext || null),
  figure("prunes", ({ prunes }) => prunes),
  figure("compactions", ({ compactions }) => compactions),
  figure("signs", ({ signs }) => signs?.length ?? null),
  figure("retries", ({ retries }) => retries),
  figure("calls", ({ toolCalls }) => toolCalls),
  figure("errors", ({ toolErrors }) => toolErrors),
  marked(
    figure("tokens", ({ tokens }) => tokens.total || null, compact),
    "~",
    (trial) => trial.estimated,
  ),
  figure("cached", ({ cacheShare }) => cacheShare, percent),
  marked(
    figure("cost", ({ cost, costKnown }) => (costKnown ? cost : null), dollars),
    "~",
    (trial) => trial.estimated,
  ),
  ENDING_COLUMN,
  INTERVENTIONS_COLUMN,
];
