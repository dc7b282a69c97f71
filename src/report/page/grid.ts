/** Tasks by attempts, with the jobs side by side. A cell opens its trial below its row. */
import type { Job, Report, Trial } from "../../shapes/report.ts";
import { type Outcome, outcomeOf, SYMBOLS, type TaskRow, taskRows } from "../text/columns.ts";
import { byName, counted, points } from "../text/format.ts";
import { extentOf } from "./chart.ts";
import { button, element, go, place } from "./dom.ts";
import { showTrial } from "./trial.ts";

interface Cell {
  key: string;
  job: Job;
  trial: Trial;
  node: HTMLElement;
}

interface Row extends TaskRow {
  attempts: Cell[];
  node: HTMLElement;
}

export const markOf = (outcome: Outcome): HTMLElement =>
  element("span", { class: "mark", "data-outcome": outcome }, SYMBOLS[outcome]);

/** A job's pass rate on a task, less the first job's. */
function change({ cells }: TaskRow, job: number): number | null {
  const [before = null, after = null] = [cells[0]?.rate, cells[job]?.rate];
  return before === null || after === null ? null : after - before;
}

function rowOf(row: TaskRow, { jobs, losses }: Report): Row {
  const attempts: Cell[] = [];
  const columns = row.cells.map(({ trials, score }, at) => {
    const job = jobs[at] as Job;
    const nodes = trials.map((trial) => {
      const [key, outcome] = [`${job.name}/${trial.name}`, outcomeOf(trial, losses)];
      const title = `${key}: ${trial.loss ?? outcome}`;
      const attributes = {
        class: "mark",
        "data-outcome": outcome,
        title,
        "aria-label": title,
        "aria-expanded": "false",
        tabindex: "-1",
      };
      const node = button(attributes, SYMBOLS[outcome], () => go({ trial: place().trial === key ? "" : key }));
      attempts.push({ key, job, trial, node });
      return node;
    });
    const moved = change(row, at);
    const tone = moved && Math.abs(moved) > 0.499 ? (moved > 0 ? "good" : "bad") : "";
    const figures = [
      element("span", { class: "score" }, score),
      element("span", { class: `score ${tone}` }, moved ? points(moved) : ""),
    ];
    return element("td", {}, [...nodes, ...figures]);
  });
  return { ...row, attempts, node: element("tr", {}, [element("th", { scope: "row" }, row.task), ...columns]) };
}

export class Grid {
  readonly search = element("input", { type: "search", placeholder: "Find a task", "aria-label": "Find a task" });
  readonly count = element("output", { class: "muted" });
  readonly table: HTMLElement;
  private readonly body = element("tbody");
  private readonly rows: Row[];
  /** The one cell that Tab stops at. The arrow keys reach the rest. */
  private stop: HTMLElement | undefined;
  private open: { cell: Cell; node: HTMLElement; erase(): void } | undefined;

  constructor(report: Report) {
    this.rows = taskRows(report.jobs).map((row) => rowOf(row, report));
    const headings = report.jobs.map(({ name }, at) => [
      this.sorter(name, (row) => row.cells[at]?.rate ?? null),
      ...(at > 0 ? [this.sorter("change", (row) => change(row, at))] : []),
    ]);
    const head = [[this.sorter("task", () => 0)], ...headings].map((buttons) =>
      element("th", { scope: "col" }, buttons),
    );
    const attributes = { id: "grid", class: "panel", style: `--jobs: ${report.jobs.length}` };
    this.table = element("table", attributes, [element("thead", {}, element("tr", {}, head)), this.body]);
    this.body.append(...this.rows.map(({ node }) => node));
    this.search.addEventListener("input", () => this.filter());
    this.body.addEventListener("keydown", (event) => this.move(event));
  }

  /** Shows what the page's address says. */
  follow(): void {
    this.filter();
    const { trial: key } = place();
    if (key === this.open?.cell.key) return;
    if (this.open) {
      this.open.erase();
      this.open.node.remove();
      this.open.cell.node.ariaExpanded = "false";
      if (!key) this.focus(this.open.cell.node);
      this.open = undefined;
    }
    const row = this.rows.find(({ attempts }) => attempts.some((cell) => cell.key === key));
    const cell = row?.attempts.find((each) => each.key === key);
    if (!row || !cell) return;
    const host = element("td", { class: "trial" });
    const node = element("tr", { class: "open" }, host);
    row.node.after(node);
    this.open = {
      cell,
      node,
      erase: showTrial(host, cell.job, cell.trial, extentOf(row.attempts.map(({ trial }) => trial))),
    };
    cell.node.ariaExpanded = "true";
    node.scrollIntoView({ block: "nearest" });
    this.focus(cell.node);
  }

  private filter(): void {
    const { group, job, trial: key } = place();
    const words = this.search.value.toLowerCase().split(/\s+/);
    const fits = (cell: Cell): boolean => (!group || cell.trial.loss === group) && (!job || cell.job.name === job);
    for (const { task, attempts, node } of this.rows) {
      for (const cell of attempts) cell.node.classList.toggle("faint", !fits(cell));
      const isWanted = attempts.some(fits) && words.every((word) => task.toLowerCase().includes(word));
      node.hidden = !isWanted && !attempts.some((cell) => cell.key === key);
    }
    const shown = this.rows.filter(({ node }) => !node.hidden);
    this.count.textContent = `${shown.length < this.rows.length ? `${shown.length} of ` : ""}${counted(this.rows.length, "task")}`;
    if (!this.stop || this.stop.closest("[hidden]")) this.stopAt(shown[0]?.attempts[0]?.node);
  }

  /** Unknown values go last in either direction, and equal ones by their tasks. */
  private sorter(title: string, value: (row: Row) => number | null): HTMLElement {
    const sorter = button({}, title, () => {
      const direction = sorter.dataset.sorted === "↑" ? -1 : 1;
      this.table.querySelector("[data-sorted]")?.removeAttribute("data-sorted");
      sorter.dataset.sorted = direction > 0 ? "↑" : "↓";
      const rank = (row: Row): number => direction * (value(row) ?? direction * Number.MAX_SAFE_INTEGER);
      this.rows.sort((a, b) => rank(a) - rank(b) || direction * byName(a.task, b.task));
      this.body.append(...this.rows.map(({ node }) => node));
      this.open?.cell.node.closest("tr")?.after(this.open.node);
    });
    return sorter;
  }

  private move(event: KeyboardEvent): void {
    const rows = this.rows.filter(({ node }) => !node.hidden).map(({ attempts }) => attempts.map(({ node }) => node));
    const down = rows.findIndex((nodes) => nodes.includes(event.target as HTMLElement));
    const across = rows[down]?.indexOf(event.target as HTMLElement) ?? 0;
    const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (!step || down < 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    const row = rows[down + (step[0] ?? 0)] ?? [];
    const next = row[Math.min(across + (step[1] ?? 0), row.length - 1)];
    if (next) this.focus(next);
  }

  private stopAt(node: HTMLElement | undefined): void {
    this.stop?.setAttribute("tabindex", "-1");
    node?.setAttribute("tabindex", "0");
    this.stop = node;
  }

  private focus(node: HTMLElement): void {
    this.stopAt(node);
    node.focus();
  }
}
