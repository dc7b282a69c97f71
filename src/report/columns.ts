/** The table of trials, for the terminal and the page alike. */
import type { Trial } from "./data.ts";
import { compact, dollars, duration, grouped, percent } from "./format.ts";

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

export const NAME_COLUMN = words("trial", (trial) => trial.name);
export const ENDING_COLUMN = words("ended", (trial) => trial.ending);

/** pi writes 0 for a size or a price that it does not know. */
export const COLUMNS: Column[] = [
  NAME_COLUMN,
  figure(
    "reward",
    ({ reward }) => reward,
    (reward) => String(Number(reward.toFixed(3))),
  ),
  figure("time", ({ seconds }) => seconds, duration),
  figure("turns", ({ turns }) => turns),
  figure("peak", ({ peakContext }) => peakContext || null),
  figure("prunes", ({ prunes }) => prunes),
  figure("compactions", ({ compactions }) => compactions),
  figure("retries", ({ retries }) => retries),
  figure("tokens", ({ tokens }) => tokens.total || null, compact),
  figure("cached", ({ cacheShare }) => cacheShare, percent),
  figure("cost", ({ cost }) => cost || null, dollars),
  ENDING_COLUMN,
];
