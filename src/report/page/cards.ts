/** A card with a chart for each trial, grouped by task, with compared jobs side by side. */
import type { Report, Trial } from "../data.ts";
import { counted, grouped } from "../format.ts";
import { groupBy } from "../groups.ts";
import { drawChart, type Extent, extentOf, MARK_SYMBOLS } from "./chart.ts";
import { element, endingBadge } from "./dom.ts";

export interface Entry {
  trial: Trial;
  job: string;
  /** The id of the trial's card. */
  anchor: string;
}

/** A canvas for each of 500 trials would take seconds and hundreds of megabytes. */
function whenInView(target: HTMLElement, draw: () => void): void {
  const observer = new IntersectionObserver(
    (changes) => {
      if (!changes.some((change) => change.isIntersecting)) return;
      observer.disconnect();
      draw();
    },
    { rootMargin: "600px" },
  );
  observer.observe(target);
}

function card({ trial, anchor }: Entry, extent: Extent): HTMLElement {
  const figures = `${counted(trial.turns, "turn")}, peak ${grouped(trial.peakContext)} tokens`;
  const resting = trial.ending === "finished" ? figures : trial.cause;
  const caption = element("p", { class: "caption" }, resting);
  const chart = element("div", { class: "chart", role: "img", "aria-label": `Context by turn: ${figures}` });
  if (trial.peakContext > 0) {
    whenInView(chart, () => drawChart(chart, trial, extent, (text) => caption.replaceChildren(text ?? resting)));
  } else {
    chart.append(element("p", { class: "empty" }, "No request with a known size was answered."));
  }
  const heading = element("header", {}, [element("h4", {}, trial.name), endingBadge(trial.ending)]);
  return element("article", { class: "panel card", id: anchor }, [heading, chart, caption]);
}

function taskSection(task: string | null, entries: Entry[], report: Report): HTMLElement {
  const shared = task === null ? undefined : extentOf(entries.map((entry) => entry.trial));
  const cards = (members: Entry[]) => members.map((entry) => card(entry, shared ?? extentOf([entry.trial])));
  const byJob = [...groupBy(entries, (entry) => entry.job)];
  const content =
    report.jobs.length > 1
      ? byJob.map(([job, members]) =>
          element("div", {}, [element("p", { class: "job" }, job), element("div", { class: "cards" }, cards(members))]),
        )
      : element("div", { class: "cards" }, cards(entries));
  const heading = task === null ? [] : [element("h3", {}, task)];
  return element("section", {}, [...heading, element("div", { class: "side-by-side" }, content)]);
}

export function chartKey(): HTMLElement {
  const symbols = Object.entries({ context: "━", ceiling: "╌", window: "╌", ...MARK_SYMBOLS });
  const items = symbols.map(([name, symbol]) =>
    element("li", {}, [element("span", { style: `color: var(--${name})` }, symbol), ` ${name}`]),
  );
  return element("ul", { class: "key" }, items);
}

export const taskSections = (entries: Entry[], report: Report): HTMLElement[] =>
  [...groupBy(entries, (entry) => entry.trial.task)].map(([task, members]) => taskSection(task, members, report));
