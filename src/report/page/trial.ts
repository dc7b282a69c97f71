/** What happened in one trial. */
import type { Job, Trial } from "../../shapes/report.ts";
import { COLUMNS, NO_VALUE } from "../text/columns.ts";
import { counted, duration, grouped } from "../text/format.ts";
import { shareWords } from "../text/sentences.ts";
import { drawChart, type Extent, MARK_SYMBOLS } from "./chart.ts";
import { button, type Child, element, go } from "./dom.ts";

const part = (title: string, ...children: Child[]): HTMLElement =>
  element("div", {}, [element("h4", {}, title), ...children]);

export const command = (label: string, text: string | null): HTMLElement[] =>
  text
    ? [element("p", { class: "command" }, [element("span", { class: "muted" }, label), element("code", {}, text)])]
    : [];

function failedTests({ tests, failedTests }: Trial): HTMLElement[] {
  if (failedTests.length === 0) return [];
  const items = failedTests.map(({ name, message }) => element("li", {}, [name, element("code", {}, message)]));
  const title = tests ? `${tests.failed} of ${counted(tests.passed + tests.failed, "test")} failed` : "Failed tests";
  return [part(title, element("ul", { class: "tests" }, items))];
}

function figures(trial: Trial): HTMLElement {
  const items = COLUMNS.filter(({ numeric }) => numeric).map(({ title, text }) =>
    element("div", {}, [element("dt", {}, title), element("dd", {}, text(trial).replace(NO_VALUE, "unknown"))]),
  );
  return element("dl", { class: "figures" }, items);
}

function commands({ commands: { turns, replay, view, viewAddress } }: Trial): HTMLElement {
  return part(
    "Look closer",
    ...command("Turn by turn", turns),
    ...command("Replay it, which runs its commands again", replay),
    ...command("In Harbor's viewer", view),
    ...(viewAddress ? [element("a", { href: viewAddress }, viewAddress)] : []),
  );
}

/** Fills a host that is on the page, since the chart takes its width. Returns how to erase the chart. */
export function showTrial(host: HTMLElement, job: Job, trial: Trial, extent: Extent): () => void {
  const advice = job.losses.find(({ title }) => title === trial.loss)?.advice;
  const outcome = trial.loss ?? (trial.passed ? "Passed" : "Not graded");
  const lines = [
    ["Ended", trial.ending === "finished" ? trial.cause : `${trial.ending}: ${trial.cause}`],
    ["Time", shareWords(trial.timeSpent, duration)],
    ["Interventions", COLUMNS.at(-1)?.text(trial)],
    ["Try next", advice],
  ].flatMap(([label = "", text]) => (text ? [element("dt", {}, label), element("dd", {}, text)] : []));
  const key = Object.entries(MARK_SYMBOLS).filter(([kind]) => trial.marks.some((mark) => mark.kind === kind));
  const resting = key.map(([kind, symbol]) => `${symbol} ${kind}`).join(", ");
  const caption = element("p", { class: "caption muted" }, resting);
  const chart = element("div", {
    role: "img",
    "aria-label": `${counted(trial.turns, "turn")}, with a peak of ${grouped(trial.peakContext)} tokens`,
  });
  host.append(
    element("header", {}, [
      element("h3", {}, [outcome, element("span", { class: "muted" }, ` ${trial.name}, in ${job.name}`)]),
      button({ class: "link" }, "Close", () => go({ trial: "" })),
    ]),
    figures(trial),
    element("div", { class: "columns" }, [
      element("div", {}, [element("dl", { class: "facts" }, lines), ...failedTests(trial)]),
      ...(trial.peakContext > 0 ? [part("Context tokens by turn", chart, caption)] : []),
    ]),
    commands(trial),
  );
  return trial.peakContext > 0
    ? drawChart(chart, trial, extent, (text) => caption.replaceChildren(text ?? resting))
    : () => {};
}
