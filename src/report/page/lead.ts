/** The top of the page: the verdicts, the plots of the intervals, and each job's figures. */
import type { Difference, Interval, Job, Report } from "../../shapes/report.ts";
import { percent, points } from "../text/format.ts";
import { boundsSentence, figureSentences, passSentence, rateRange, replaySentence } from "../text/sentences.ts";
import { detailsOf, pointRange, worthTelling } from "../text/verdict.ts";
import { element } from "./dom.ts";

interface Estimate {
  label: string;
  value: number;
  interval: Interval;
  /** The figures, in words. */
  text: string;
  tone: "good" | "bad" | "plain";
}

/** Estimates with their intervals, one to a row, on a shared axis. `reference` is the tick that an interval must clear. */
function intervalPlot(id: string, title: string, estimates: Estimate[], show: typeof percent, reference?: number) {
  if (estimates.length === 0) return [];
  const ticks = ticksOver([reference ?? [], ...estimates.map(({ interval }) => interval)].flat());
  const [least, most] = [Math.min(...ticks), Math.max(...ticks)];
  const share = (span: number): string => `${(100 * span) / (most - least)}%`;
  const at = (value: number): string => `left: ${share(value - least)}`;

  const row = ({ label, value, interval: [low, high], text, tone }: Estimate): HTMLElement[] => [
    element("span", { class: "label" }, label),
    element("span", { class: `track ${tone}`, "aria-hidden": "true" }, [
      ...ticks.map((tick) => element("i", { class: tick === reference ? "reference" : "tick", style: at(tick) })),
      element("i", { class: "range", style: `${at(low)}; width: ${share(high - low)}` }),
      element("i", { class: "point", style: at(value) }),
    ]),
    element("span", { class: "number" }, text),
  ];
  const labels = ticks.map((tick) => element("span", { style: at(tick) }, show(tick)));
  const scale = element("span", { class: "scale", "aria-hidden": "true" }, labels);
  return element("figure", { id, class: "panel intervals" }, [
    element("figcaption", {}, title),
    element("div", {}, [...estimates.flatMap(row), scale]),
  ]);
}

/** An axis takes the first of these steps that needs no more than `MOST_STEPS`. */
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5];
const MOST_STEPS = 5;

const toneOf = ({ verdict }: Difference): Estimate["tone"] =>
  verdict === "better" ? "good" : verdict === "worse" ? "bad" : "plain";

/** Round ticks that just span the values. */
function ticksOver(values: number[]): number[] {
  const span = (step: number): [number, number] => [
    Math.floor(Math.min(...values) / step),
    Math.ceil(Math.max(...values) / step),
  ];
  const step = STEPS.find((size) => span(size)[1] - span(size)[0] <= MOST_STEPS) ?? 1;
  const [first, last] = span(step);
  return Array.from({ length: last - first + 1 }, (_tick, at) => (first + at) * step);
}

function differencePlot(differences: Difference[]) {
  const estimates = differences.flatMap((difference): Estimate[] => {
    const { b, mean } = difference;
    const interval = difference.intervalOnTheseTasks ?? difference.interval;
    if (mean === null || interval === null) return [];
    const text = `${points(mean)} (${pointRange(interval)})`;
    return [{ label: b, value: mean, interval, text, tone: toneOf(difference) }];
  });
  return intervalPlot("differences", `Points above ${differences[0]?.a}, with 95% intervals`, estimates, points, 0);
}

function passRatePlot(jobs: Job[]) {
  const estimates = jobs.flatMap(({ name, summary: { passRate, passRateInterval: interval } }): Estimate[] => {
    if (passRate === null || interval === null) return [];
    const text = `${percent(passRate)} (${rateRange(interval)})`;
    return [{ label: name, value: passRate, interval, text, tone: "plain" }];
  });
  return intervalPlot("rates", "Pass rates, with 95% intervals", estimates, percent);
}

const folded = (title: string, children: HTMLElement[]): HTMLElement =>
  element("details", {}, [element("summary", {}, title), ...children]);

function verdictOf(difference: Difference): HTMLElement {
  const { sentence, timeWarning } = difference;
  const details = detailsOf(difference).flatMap(({ label, items }) => [
    element("dt", {}, label),
    element("dd", {}, items.join(", ")),
  ]);
  return element("section", { class: `verdict ${toneOf(difference)}` }, [
    element("h2", {}, sentence),
    ...(timeWarning ? [element("p", { class: "warning" }, timeWarning)] : []),
    folded("Cost, time, flipped tasks and settings", [element("dl", { class: "facts" }, details)]),
  ]);
}

function jobPanel({ name, agent, summary }: Job): HTMLElement {
  const paragraphs = (sentences: string[]): HTMLElement[] =>
    sentences.filter(Boolean).map((text) => element("p", {}, text));
  const title = element("h3", {}, [name, element("span", { class: "muted" }, agent ? ` ${agent}` : "")]);
  const rate = element("strong", {}, summary.passRate === null ? "" : percent(summary.passRate));
  return element("section", { class: "panel job" }, [
    element("header", {}, [title, rate]),
    ...paragraphs([replaySentence(summary), `${passSentence(summary)} ${boundsSentence(summary)}`]),
    folded("More figures", paragraphs(figureSentences(summary))),
  ]);
}

export function lead(report: Report): HTMLElement[] {
  const differences = worthTelling(report);
  return [
    ...differences.map(verdictOf),
    element("div", { class: "columns" }, [differencePlot(differences), passRatePlot(report.jobs)].flat()),
    element("div", { class: "columns jobs" }, report.jobs.map(jobPanel)),
  ];
}
