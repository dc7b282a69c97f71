/** Builds the page, in the browser, from the report that is embedded in it. */
import type { Job, Loss, Report } from "../../shapes/report.ts";
import { lostIn } from "../text/columns.ts";
import { grouped } from "../text/format.ts";
import { readingNotes } from "../text/sentences.ts";
import { button, element, go, place } from "./dom.ts";
import { Grid, markOf } from "./grid.ts";
import { lead } from "./lead.ts";
import { command } from "./trial.ts";

const report: Report = JSON.parse(document.getElementById("report")?.textContent ?? "");
const grid = new Grid(report);
const unfilter = button({ id: "filter" }, "", () => go({ group: "", job: "" }));

function filterBy(group: string, job: string): void {
  go({ group, job, trial: "" });
  unfilter.focus({ preventScroll: true });
  unfilter.parentElement?.scrollIntoView();
}

function lossTable({ jobs, losses }: Report): HTMLElement[] {
  if (losses.length === 0) return [];
  const shareOf = (job: Job, loss: Loss): number => lostIn(job, loss) / job.trials.length;
  const largest = Math.max(...losses.flatMap((loss) => jobs.map((job) => shareOf(job, loss))));
  const cell = (job: Job, loss: Loss): HTMLElement => {
    const count = grouped(lostIn(job, loss));
    const bar = element("i", { "data-outcome": loss.kind, style: `width: ${(75 * shareOf(job, loss)) / largest}%` });
    const label = { "aria-label": `${loss.title}: ${count} in ${job.name}` };
    return element("td", {}, count === "0" ? [] : button(label, [count, bar], () => filterBy(loss.title, job.name)));
  };
  const row = (loss: Loss): HTMLElement => {
    const title = button({ class: "link" }, loss.title, () => filterBy(loss.title, ""));
    const heading = element("th", { scope: "row" }, [
      markOf(loss.kind),
      title,
      element("span", { class: "muted" }, loss.advice),
    ]);
    return element("tr", {}, [heading, ...jobs.map((job) => cell(job, loss))]);
  };
  const head = ["trials lost, and what to try next", ...jobs.map(({ name }) => name)].map((name) =>
    element("th", { scope: "col" }, name),
  );
  return [
    element("h2", {}, "Where the points went"),
    element("table", { id: "losses", class: "panel", style: `--jobs: ${jobs.length}` }, [
      element("thead", {}, element("tr", {}, head)),
      element("tbody", {}, losses.map(row)),
    ]),
    ...jobs.flatMap(({ name, rerun }) => command(`To run those left out of ${name} again`, rerun)),
  ];
}

function follow(): void {
  const { group, job } = place();
  unfilter.hidden = !group && !job;
  unfilter.textContent = `${[group, job].filter(Boolean).join(", in ")} ✕`;
  grid.follow();
}

const notes = [...readingNotes(report.jobs.flatMap(({ trials }) => trials)), ...report.warnings];
document.body.append(
  element("main", {}, [
    element("h1", {}, "pi-headless report"),
    ...lead(report),
    ...lossTable(report),
    element("header", {}, [element("h2", {}, "Trials, by task"), grid.count, unfilter, grid.search]),
    grid.table,
    element(
      "p",
      { class: "muted" },
      "✓ passed, ? not graded; the other marks are those of the groups. The arrow keys move, Enter opens a trial, and Escape closes it.",
    ),
    ...notes.map((note) => element("p", { class: "muted" }, note)),
  ]),
);
addEventListener("popstate", follow);
addEventListener("keydown", ({ key }) => key === "Escape" && place().trial && go({ trial: "" }));
follow();
