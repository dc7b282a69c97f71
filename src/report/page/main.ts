/** Builds the page, in the browser, from the report that is embedded in it. */
import { COLUMNS, type Column, ENDING_COLUMN, NAME_COLUMN } from "../columns.ts";
import type { Job, Report, Summary, TaskComparison } from "../data.ts";
import { percent } from "../format.ts";
import { failureSentence, passSentence, readingNotes, taskResult } from "../sentences.ts";
import { chartKey, chartSections, type Entry } from "./cards.ts";
import { type Child, element, endingBadge } from "./dom.ts";
import { sortableTable, type TableColumn } from "./table.ts";

function resultBar({ graded, passed, failuresNotTheModels }: Summary): Child[] {
  if (graded === 0) return [];
  const shares = [
    { tone: "good", count: passed, title: "passed" },
    { tone: "fair", count: graded - passed - failuresNotTheModels, title: "failed by the model" },
    { tone: "bad", count: failuresNotTheModels, title: "failed by something else" },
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
    element("p", {}, passSentence(summary)),
    element("p", {}, failureSentence(summary)),
  ]);
}

function trialCell(column: Column, { trial, anchor }: Entry): Child {
  if (column === NAME_COLUMN) return element("a", { href: `#${anchor}` }, trial.name);
  if (column === ENDING_COLUMN) return element("span", { title: trial.cause }, endingBadge(trial.ending));
  return column.text(trial);
}

const wordsColumn = <Row>(title: string, text: (row: Row) => string): TableColumn<Row> => ({
  title,
  numeric: false,
  value: text,
  cell: text,
});

function trialTable(entries: Entry[], { jobs }: Report): HTMLElement {
  const columns = COLUMNS.map(
    (column): TableColumn<Entry> => ({
      ...column,
      value: (entry) => column.value(entry.trial),
      cell: (entry) => trialCell(column, entry),
    }),
  );
  if (jobs.length > 1) columns.unshift(wordsColumn("job", (entry) => entry.job));
  return sortableTable("trials", columns, entries);
}

/** The second job's pass rate less the first's, in points. */
function change({ jobs }: TaskComparison): number | null {
  const [before = null, after = null] = jobs.map((summary) => summary?.passRate);
  return before === null || after === null ? null : Math.round((after - before) * 100);
}

function changeCell(row: TaskComparison): Child {
  const points = change(row);
  if (!points) return "";
  return element("span", { class: `badge ${points > 0 ? "good" : "bad"}` }, `${points > 0 ? "+" : ""}${points} points`);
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
  const columns = [wordsColumn<TaskComparison>("task", (row) => row.task), ...results];
  if (jobs.length === 2) columns.push({ title: "change", numeric: true, value: change, cell: changeCell });
  return sortableTable("tasks", columns, comparison);
}

function page(report: Report): HTMLElement {
  const entries = report.jobs.flatMap((job, jobIndex) =>
    job.trials.map((trial, index) => ({ trial, job: job.name, anchor: `trial-${jobIndex}-${index}` })),
  );
  const notes = [...readingNotes(entries.map((entry) => entry.trial)), ...report.warnings];
  return element("main", {}, [
    element("h1", {}, "pi-headless report"),
    element("div", { class: "side-by-side" }, report.jobs.map(jobPanel)),
    ...(report.comparison.length > 0 ? [element("h2", {}, "Task by task"), comparisonTable(report)] : []),
    element("h2", {}, "Trials"),
    trialTable(entries, report),
    ...notes.map((note) => element("p", { class: "muted note" }, note)),
    element("header", {}, [element("h2", {}, "Context tokens by turn"), chartKey()]),
    ...chartSections(entries, report),
  ]);
}

document.body.append(page(JSON.parse(document.getElementById("report")?.textContent ?? "")));
