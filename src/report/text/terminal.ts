/** The report as plain text, and the progress of reading it. */
import stringWidth from "string-width";
import type { Difference, Job, Report, Trial } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { COLUMNS } from "./columns.ts";
import { printable } from "./escape.ts";
import { counted, grouped } from "./format.ts";
import { figureSentences, namesOf, passSentence, readingNotes, replaySentence, taskResult } from "./sentences.ts";
import { detailsOf, worthTelling } from "./verdict.ts";

/** More would push the pass rate off the screen; the page and the JSON have every cause. */
const MAX_CAUSES = 10;
/** Of the tasks or settings on one line. */
const MAX_ITEMS = 20;

export function table(rows: string[][], alignRight: boolean[] = []): string[] {
  const cells = rows.map((row) => row.map(printable).map((text) => ({ text, width: stringWidth(text) })));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, { width }] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, width);
  }
  return cells.map((row) =>
    row
      .map(({ text, width }, column) => {
        const padding = " ".repeat((widths[column] ?? 0) - width);
        return alignRight[column] ? padding + text : text + padding;
      })
      .join("  ")
      .trimEnd(),
  );
}

function causes(trials: Trial[]): string[] {
  const unfinished = trials.filter((trial) => trial.ending !== "finished");
  const groups = [...groupBy(unfinished, (trial) => `${trial.ending}: ${trial.cause}`)];
  const lines = groups
    .sort((a, b) => b[1].length - a[1].length)
    .map(([cause, group]) => `  ${namesOf(group)}: ${cause}`);
  const rest = lines.length - MAX_CAUSES;
  return rest > 0 ? [...lines.slice(0, MAX_CAUSES), `  and ${rest} more, in --html and --mode json`] : lines;
}

function jobLines({ name, agent, summary, rerun, trials }: Job): string[] {
  const rows = trials.map((trial) => COLUMNS.map((column) => column.text(trial)));
  const alignRight = COLUMNS.map((column) => column.numeric);
  return [
    agent && !name.includes(agent) ? `${name} (${agent})` : name,
    ...[replaySentence(summary)].filter(Boolean),
    ...table([COLUMNS.map((column) => column.title), ...rows], alignRight),
    "",
    passSentence(summary),
    ...causes(trials),
    ...figureSentences(summary),
    ...(rerun ? [`To run those left out again: ${rerun}`] : []),
    ...readingNotes(trials),
  ];
}

function comparisonLines({ jobs, comparison }: Report): string[] {
  if (comparison.length === 0) return [];
  const rows = comparison.map((row) => [row.task, ...row.jobs.map(taskResult)]);
  return table([["task", ...jobs.map((job) => job.name)], ...rows]);
}

function differenceLines(difference: Difference): string[] {
  const details = detailsOf(difference).map(({ label, items }) => {
    const rest = items.length > MAX_ITEMS ? [`and ${items.length - MAX_ITEMS} more, in --html and --mode json`] : [];
    return `  ${label}: ${[...items.slice(0, MAX_ITEMS), ...rest].join(", ")}`;
  });
  return [difference.sentence, ...(difference.timeWarning ? [`  Warning: ${difference.timeWarning}`] : []), ...details];
}

/** The verdicts come last, where a terminal leaves them in view. */
export function reportSections(report: Report): string[][] {
  return [
    ...report.jobs.map(jobLines),
    comparisonLines(report),
    report.warnings,
    ...worthTelling(report).map(differenceLines),
  ];
}

export function renderText(sections: string[][]): string {
  return sections
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.map(printable).join("\n")}\n`)
    .join("\n");
}

/** A report that is done sooner shows no progress at all. */
const REDRAW_MS = 200;
const CLEAR_LINE = "\r\x1b[K";

export interface Progress {
  read(bytes: number): void;
  nextTrial(): void;
  clear(): void;
}

export function startProgress(total: number, draw: ((text: string) => void) | undefined, now = Date.now): Progress {
  let trial = 1;
  let bytesRead = 0;
  let drawnAt = now();
  let isShown = false;
  return {
    read(bytes) {
      bytesRead += bytes;
      if (!draw || now() - drawnAt < REDRAW_MS) return;
      draw(`${CLEAR_LINE}Reading ${grouped(trial)} of ${counted(total, "trial")}, ${grouped(bytesRead / 1e6)} MB`);
      drawnAt = now();
      isShown = true;
    },
    nextTrial() {
      trial++;
    },
    clear() {
      if (isShown) draw?.(CLEAR_LINE);
    },
  };
}
