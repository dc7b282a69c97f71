/** Builds the page, in the browser, from the report that is embedded in it. */

import type { Job, Report, Summary, TaskComparison } from "../../shapes/report.ts";
import {
  COLUMNS,
  type Column,
  ENDING_COLUMN,
  INTERVENTIONS_COLUMN,
  NAME_COLUMN,
  REWARD_COLUMN,
} from "../text/columns.ts";
import { percent, points } from "../text/format.ts";
import { figureSentences, passSentence, readingNotes, replaySentence, taskResult } from "../text/sentences.ts";
import { chartKey, chartSections, type Entry, taskAnchor } from "./cards.ts";
import { type Child, element, endingBadge, rewardBadge } from "./dom.ts";
import { lead } from "./lead.ts";
import { filterBox, sortableTable, type TableColumn } from "./table.ts";

function resultBar({ graded, passed, leftOut }: Summary): Child[] {
  if (graded === 0) return [];
  const shares = [
    { tone: "good", count: passed, title: "passed" },
    { tone: "fair", count: graded - passed, title: "failed by the model" },
    { tone: "bad", count: leftOut, title: "left out" },
  ];
  const parts = shares.map(({ tone, count, title }) =>
    element("span", { class: tone, style: `flex-grow: ${count}`, title: `${count} ${title}` }),
  );
  return [element("span", { class: "bar" }, parts)];
}

function jobPanel({ name, agent, summary }: Job): HTMLElement {
  const title = element("div", {}, [element("h2", {}, name), element("p", { class: "muted" }, agent ?? "")]);
  const rate = element("strong", {}, summary.passRate === null ? "" : percent(summary.passRate));
  return element("section", { class: "panel summary" }, [
    element("header", {}, [title, rate]),
    ...resultBar(summary),
    ...(summary.replays > 0 ? [element("p", {}, replaySentence(summary))] : []),
    element("p", {}, passSentence(summary)),
    ...figureSentences(summary).map((sentence) => element("p", {}, sentence)),
  ]);
}

function trialCell(column: Column, { trial, anchor }: Entry): Child {
  if (column === NAME_COLUMN) return element("a", { href: `#${anchor}` }, trial.name);
  if (column === REWARD_COLUMN) return rewardBadge(trial, column.text(trial))[0] ?? column.text(trial);
  if (column !== ENDING_COLUMN) return column.text(trial);
  // A column of their own, empty in most rows, would push the endings out of view.
  const interventions = element("div", { class: "muted" }, INTERVENTIONS_COLUMN.text(trial));
  return element("div", { title: trial.cause }, [endingBadge(trial), interventions]);
}

const wordsColumn = <Row>(title: string, text: (row: Row) => string): TableColumn<Row> => ({
  title,
  numeric: false,
  value: text,
  cell: text,
});

function trialTable(entries: Entry[], { jobs }: Report): HTMLElement {
  const columns = COLUMNS.filter((column) => column !== INTERVENTIONS_COLUMN).map(
    (column): TableColumn<Entry> => ({
      ...column,
      value: (entry) => column.value(entry.trial),
      cell: (entry) => trialCell(column, entry),
    }),
  );
  if (jobs.length > 1) columns.unshift(wordsColumn("job", (entry) => entry.job));
  return sortableTable("trials", columns, entries);
}

/** A later job's pass rate less the first's. */
function changeColumn(title: string, later: number): TableColumn<TaskComparison> {
  const value = ({ jobs }: TaskComparison): number | null => {
    const [before = null, after = null] = [jobs[0]?.passRate, jobs[later]?.passRate];
    return before === null || after === null ? null : after - before;
  };
  const cell = (row: TaskComparison): Child => {
    const change = value(row);
    return change ? element("span", { class: `badge ${change > 0 ? "good" : "bad"}` }, `${points(change)} points`) : "";
  };
  return { title, numeric: true, value, cell };
}

function comparisonTable({ jobs, comparison }: Report): HTMLElement {
  const results = jobs.map(
    (job, index): TableColumn<TaskComparison> => ({
      title: job.name,
      numeric: false,
      value: (row) => row.jobs[index]?.passRate ?? null,
      cell(row) {
        const summary = row.jobs[index] ?? null;
        return [...(summary ? resultBar(summary) : []), taskResult(summary)];
      },
    }),
  );
  const tasks: TableColumn<TaskComparison> = {
    ...wordsColumn("task", (row) => row.task),
    cell: ({ task }) => element("a", { href: `#${taskAnchor(task)}` }, task),
  };
  const changes = jobs
    .slice(1)
    .map((job, index) => changeColumn(jobs.length > 2 ? `change in ${job.name}` : "change", index + 1));
  return sortableTable("tasks", [tasks, ...results, ...changes], comparison);
}

const tableSection = (title: string, table: HTMLElement): HTMLElement[] => [
  element("header", {}, [element("h2", {}, title), ...filterBox(title, table)]),
  table,
];

function page(report: Report): HTMLElement {
  const entries = report.jobs.flatMap((job, jobIndex) =>
    job.trials.map((trial, index) => ({ trial, job: job.name, anchor: `trial-${jobIndex}-${index}` })),
  );
  const notes = [...readingNotes(entries.map((entry) => entry.trial)), ...report.warnings];
  return element("main", {}, [
    element("h1", {}, "pi-headless report"),
    ...lead(report),
    element("div", { class: "side-by-side" }, report.jobs.map(jobPanel)),
    ...(report.comparison.length > 0 ? tableSection("Task by task", comparisonTable(report)) : []),
    ...tableSection("Trials", trialTable(entries, report)),
    ...notes.map((note) => element("p", { class: "muted note" }, note)),
    element("header", {}, [element("h2", {}, "Context tokens by turn"), chartKey()]),
    ...chartSections(entries, report),
  ]);
}

document.body.append(page(JSON.parse(document.getElementById("report")?.textContent ?? "")));
