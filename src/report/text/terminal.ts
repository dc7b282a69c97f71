/** The report as plain text, and the progress of reading it. */
import stringWidth from "string-width";
import type { Difference, Job, Report, Trial } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { COLUMNS, lostIn, outcomeOf, SYMBOLS, taskRows } from "./columns.ts";
import { printable } from "./escape.ts";
import { counted, grouped } from "./format.ts";
import { boundsSentence, figureSentences, namesOf, passSentence, readingNotes, replaySentence } from "./sentences.ts";
import { detailsOf, worthTelling } from "./verdict.ts";

/** More would push the pass rate off the screen; the page and the JSON have every cause. */
const MAX_CAUSES = 10;
/** A report on more trials has a row for each task instead. */
const MAX_TRIAL_ROWS = 30;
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

function causes(trials: Trial[], most: number): string[] {
  const unfinished = trials.filter(({ ending, exception, counts }) =>
    ending === "finished" ? !counts : ending !== "unknown" || exception,
  );
  const groups = [...groupBy(unfinished, (trial) => `${trial.ending}: ${trial.cause}`)];
  const lines = groups
    .sort((a, b) => b[1].length - a[1].length)
    .map(([cause, group]) => `  ${namesOf(group)}: ${cause}`);
  const rest = lines.length - most;
  return rest > 0 ? [...lines.slice(0, most), `  and ${rest} more, in --html and --mode json`] : lines;
}

function trialLines(trials: Trial[]): string[] {
  const rows = trials.map((trial) => COLUMNS.map((column) => column.text(trial)));
  const alignRight = COLUMNS.map((column) => column.numeric);
  return [...table([COLUMNS.map((column) => column.title), ...rows], alignRight), ""];
}

/** In short, only what spoiled trials is named: the groups speak for the rest. */
function jobLines({ name, agent, summary, rerun, trials }: Job, isShort: boolean): string[] {
  const leftOut = trials.filter(({ counts }) => !counts);
  return [
    agent && !name.includes(agent) ? `${name} (${agent})` : name,
    ...[replaySentence(summary)].filter(Boolean),
    ...(isShort ? [] : trialLines(trials)),
    `${passSentence(summary)} ${boundsSentence(summary)}`.trimEnd(),
    ...(isShort ? causes(leftOut, 2) : causes(trials, MAX_CAUSES)),
    ...(rerun ? [`To run those left out again: ${rerun}`] : []),
    ...figureSentences(summary),
    ...readingNotes(trials),
  ];
}

function taskLines({ jobs, losses }: Report): string[] {
  const marks = (trials: Trial[]): string => trials.map((trial) => SYMBOLS[outcomeOf(trial, losses)]).join("");
  const rows = taskRows(jobs).map(({ task, cells }) => [
    task,
    ...cells.flatMap(({ score, trials }) => [marks(trials), score]),
  ]);
  return table([["task", ...jobs.flatMap(({ name }) => [name, ""])], ...rows]);
}

function lossLines({ jobs, losses }: Report): string[] {
  if (losses.length === 0) return [];
  const rows = losses.map((loss) => [
    `${SYMBOLS[loss.kind]} ${loss.title}`,
    ...jobs.map((job) => grouped(lostIn(job, loss))),
    loss.advice,
  ]);
  const titles = ["Where the points went", ...jobs.map(({ name }) => name), "try next"];
  return table([titles, ...rows], [false, ...jobs.map(() => true)]);
}

function differenceLines(difference: Difference): string[] {
  const details = detailsOf(difference).map(({ label, items }) => {
    const rest = items.length > MAX_ITEMS ? [`and ${items.length - MAX_ITEMS} more, in --html and --mode json`] : [];
    return `  ${label}: ${[...items.slice(0, MAX_ITEMS), ...rest].join(", ")}`;
  });
  return [difference.sentence, ...(difference.timeWarning ? [`  Warning: ${difference.timeWarning}`] : []), ...details];
}

/** The verdicts come last, where a terminal leaves them in view. */
export function reportSections(report: Report, allTrials: boolean): string[][] {
  const trials = report.jobs.flatMap((job) => job.trials);
  const isShort = !allTrials && trials.length > MAX_TRIAL_ROWS && trials.some(({ task }) => task !== null);
  const hint = isShort ? ["--all-trials lists every trial."] : [];
  return [
    isShort || report.comparison.length > 0 ? [...taskLines(report), ...hint] : [],
    ...report.jobs.map((job) => jobLines(job, isShort)),
    lossLines(report),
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

export function startProgress(total: number, draw: ((text: string) => void) | undefined, now = Date.now) {
  let trial = 1;
  let bytesRead = 0;
  let drawnAt = now();
  let isShown = false;
  return {
    read(bytes: number) {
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
