/** A card with a chart for each trial, with compared jobs side by side for each task. */
import type { Report, Trial } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { counted, decimal, grouped } from "../text/format.ts";
import { drawChart, type Extent, extentOf, MARK_SYMBOLS } from "./chart.ts";
import { element, endingBadge, rewardBadge } from "./dom.ts";

export interface Entry {
  trial: Trial;
  job: string;
  /** The id of the trial's card. */
  anchor: string;
}

export const taskAnchor = (task: string): string => `task-${task}`;

/** A canvas for each of 500 trials would take seconds and hundreds of megabytes. `draw` returns how to erase it. */
function whileInView(target: HTMLElement, draw: () => () => void): void {
  let erase: (() => void) | undefined;
  const observer = new IntersectionObserver(
    (changes) => {
      erase?.();
      erase = changes.at(-1)?.isIntersecting ? draw() : undefined;
    },
    { rootMargin: "600px" },
  );
  observer.observe(target);
}

function card({ trial, anchor }: Entry, extent: Extent): HTMLElement {
  const figures = `${counted(trial.turns, "turn")}, peak ${grouped(trial.peakContext)} tokens`;
  const signs = trial.signs?.length ? `, ${counted(trial.signs.length, "sign")} that it missed what was cut` : "";
  const isUneventful = trial.ending === "finished" && (trial.reward !== null || trial.exception === null);
  const resting = isUneventful ? figures + signs : trial.cause;
  const caption = element("p", { class: "caption" }, resting);
  const chart = element("div", { class: "chart", role: "img", "aria-label": `Context by turn: ${figures}` });
  if (trial.peakContext > 0) {
    whileInView(chart, () => drawChart(chart, trial, extent, (text) => caption.replaceChildren(text ?? resting)));
  } else {
    chart.append(element("p", { class: "empty" }, "No request with a known size was answered."));
  }
  const reward = trial.reward === null ? "no reward" : `reward ${decimal(trial.reward)}`;
  const badges = [...rewardBadge(trial, `${trial.passed ? "passed" : "failed"}, ${reward}`), " ", endingBadge(trial)];
  const heading = element("header", {}, [element("h4", {}, trial.name), element("span", {}, badges)]);
  return element("article", { class: "panel card", id: anchor }, [heading, chart, caption]);
}

export function chartKey(): HTMLElement {
  const symbols = Object.entries({ context: "━", ceiling: "╌", window: "╌", ...MARK_SYMBOLS });
  const items = symbols.map(([name, symbol]) =>
    element("li", {}, [element("span", { style: `color: var(--${name})` }, symbol), ` ${name}`]),
  );
  return element("ul", { class: "key" }, items);
}

export function chartSections(entries: Entry[], { jobs, comparison }: Report): HTMLElement[] {
  const byTask = groupBy(entries, (entry) => entry.trial.task);
  const extents = new Map([...byTask].map(([task, members]) => [task, extentOf(members.map(({ trial }) => trial))]));
  const extentFor = (trial: Trial): Extent => (trial.task !== null && extents.get(trial.task)) || extentOf([trial]);

  const jobGrids = (members: Entry[]): HTMLElement[] =>
    [...groupBy(members, (entry) => entry.job)].map(([job, own]) => {
      const label = jobs.length > 1 ? [element("p", { class: "job" }, job)] : [];
      const cards = own.map((entry) => card(entry, extentFor(entry.trial)));
      return element("section", {}, [...label, element("div", { class: "cards" }, cards)]);
    });

  if (comparison.length === 0) return jobGrids(entries);
  return [...byTask].flatMap(([task, members]) => [
    element("h3", task === null ? {} : { id: taskAnchor(task) }, task ?? "Other runs"),
    element("div", { class: "side-by-side" }, jobGrids(members)),
  ]);
}
