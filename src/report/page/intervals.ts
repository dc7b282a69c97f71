/** A plot of estimates with their intervals, one to a row, on a shared axis. */
import type { Interval } from "../../shapes/report.ts";
import { element } from "./dom.ts";

export interface Estimate {
  label: string;
  value: number;
  interval: Interval;
  /** The figures, in words. */
  text: string;
  tone: "good" | "bad" | "plain";
}

export interface Axis {
  ticks: number[];
  label(tick: number): string;
  /** The tick that an interval must clear. */
  reference?: number;
}

export function intervalPlot(id: string, title: string, estimates: Estimate[], axis: Axis): HTMLElement {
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
