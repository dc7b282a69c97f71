/** The top of the page: the verdicts, the plots of the intervals, and what else changed. */
import type { Difference, Interval, Job, Report } from "../../shapes/report.ts";
import { percent, points } from "../text/format.ts";
import { rateRange } from "../text/sentences.ts";
import { type Detail, detailsOf, pointRange, worthTelling } from "../text/verdict.ts";
import { type Child, element } from "./dom.ts";

interface Estimate {
  label: string;
  value: number;
  interval: Interval;
  /** The figures, in words. */
  text: string;
  tone: "good" | "bad" | "plain";
}

interface Axis {
  ticks: number[];
  label(tick: number): string;
  /** The tick that an interval must clear. */
  reference?: number;
}

/** A plot of estimates with their intervals, one to a row, on a shared axis. */
function intervalPlot(id: string, title: string, estimates: Estimate[], axis: Axis): HTMLElement {
  const [least, most] = [Math.min(...axis.ticks), Math.max(...axis.ticks)];
  const share = (span: number): string => `${(100 * span) / (most - least)}%`;
  const at = (value: number): string => `left: ${share(value - least)}`;

  const row = ({ label, value, interval: [low, high], text, tone }: Estimate): HTMLElement[] => [
    element("span", { class: "label" }, label),
    element("span", { class: `track ${tone}`, "aria-hidden": "true" }, [
      ...axis.ticks.map((tick) =>
        element("i", { class: tick === axis.reference ? "reference" : "tick", style: at(tick) }),
      ),
      element("i", { class: "range", style: `${at(low)}; width: ${share(high - low)}` }),
      element("i", { class: "point", style: at(value) }),
    ]),
    element("span", { class: "number" }, text),
  ];
  const labels = axis.ticks.map((tick) => element("span", { style: at(tick) }, axis.label(tick)));
  const scale = element("span", { class: "scale", "aria-hidden": "true" }, labels);
  return element("figure", { id, class: "panel intervals" }, [
    element("figcaption", {}, title),
    element("div", {}, [...estimates.flatMap(row), scale]),
  ]);
}

/** An axis takes the first of these steps that needs no more than `MOST_STEPS`. */
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.25, 0.5];
const MOST_STEPS = 5;
/** A longer list is folded. */
const OPEN_ITEMS = 10;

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

function differencePlot(differences: Difference[]): HTMLElement[] {
  const estimates = differences.flatMap((difference): Estimate[] => {
    const { b, mean } = difference;
    const interval = difference.intervalOnTheseTasks ?? difference.interval;
    if (mean === null || interval === null) return [];
    const text = `${points(mean)} (${pointRange(interval)})`;
    return [{ label: b, value: mean, interval, text, tone: toneOf(difference) }];
  });
  if (estimates.length === 0) return [];
  const axis = { ticks: ticksOver([0, ...estimates.flatMap(({ interval }) => interval)]), label: points, reference: 0 };
  return [intervalPlot("differences", `Points above ${differences[0]?.a}, with 95% intervals`, estimates, axis)];
}

function passRatePlot(jobs: Job[]): HTMLElement[] {
  const estimates = jobs.flatMap(({ name, summary: { passRate, passRateInterval: interval } }): Estimate[] => {
    if (passRate === null || interval === null) return [];
    const text = `${percent(passRate)} (${rateRange(interval)})`;
    return [{ label: name, value: passRate, interval, text, tone: "plain" }];
  });
  if (estimates.length === 0) return [];
  const axis = { ticks: ticksOver(estimates.flatMap(({ interval }) => interval)), label: percent };
  return [intervalPlot("rates", "Pass rates, with 95% intervals", estimates, axis)];
}

function detailRow({ label, items }: Detail): HTMLElement[] {
  const parts = items.map((item, index): Child[] => [
    element("span", { class: "item" }, index < items.length - 1 ? `${item},` : item),
    " ",
  ]);
  const content = parts.slice(0, OPEN_ITEMS).flat();
  const rest = parts.slice(OPEN_ITEMS);
  if (rest.length > 0) {
    content.push(element("details", {}, [element("summary", {}, `and ${rest.length} more`), ...rest.flat()]));
  }
  return [element("dt", {}, label), element("dd", {}, content)];
}

const detailsPanel = (difference: Difference): HTMLElement =>
  element("section", { class: "panel changes" }, [
    element("h2", {}, `${difference.a} → ${difference.b}`),
    element("dl", {}, detailsOf(difference).flatMap(detailRow)),
  ]);

export function lead(report: Report): HTMLElement[] {
  const differences = worthTelling(report);
  const rows = [[...differencePlot(differences), ...passRatePlot(report.jobs)], differences.map(detailsPanel)];
  return [
    ...differences.map((difference) => element("p", { class: `verdict ${toneOf(difference)}` }, difference.sentence)),
    ...rows
      .filter((panels) => panels.length > 0)
      .map((panels) => element("div", { class: "side-by-side wide" }, panels)),
  ];
}
