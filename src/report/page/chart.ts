/** One trial's context by turn, with its limits as lines and its cuts and errors as marks. */
import uPlot from "uplot";
import type { Mark, Trial } from "../../shapes/report.ts";
import { compact, grouped } from "../text/format.ts";

const HEIGHT = 200;
const FONT_SIZE = 11;
const FONT_FAMILY = "system-ui, sans-serif";
/** A limit this far above the peak would flatten the curve, so it is drawn on the top edge instead. */
const MAX_LIMIT_OVER_PEAK = 1.5;
const HEADROOM = 1.18;

export const MARK_SYMBOLS: Record<Mark["kind"], string> = { prune: "▼", compaction: "◆", error: "✕" };

export type Extent = ReturnType<typeof extentOf>;

/** Trials of one task share their axes, so that they can be compared by eye. */
export function extentOf(trials: Trial[]) {
  const largest = (sizes: number[]): number => sizes.reduce((a, b) => Math.max(a, b), 1);
  const peak = largest(trials.map((trial) => trial.peakContext));
  const limits = trials.flatMap((trial) => [trial.ceiling ?? 0, trial.window ?? 0]);
  const top = largest([peak, ...limits.filter((limit) => limit <= peak * MAX_LIMIT_OVER_PEAK)]);
  return { turns: largest(trials.map((trial) => trial.turns)), tokens: top * HEADROOM };
}

const colour = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function drawRule({ ctx }: uPlot, from: [number, number], to: [number, number], dash: number): void {
  ctx.setLineDash([dash * uPlot.pxRatio, 3 * uPlot.pxRatio]);
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
}

function usePen({ ctx }: uPlot, name: string): void {
  ctx.strokeStyle = colour(name);
  ctx.fillStyle = colour(name);
  ctx.lineWidth = uPlot.pxRatio;
  ctx.font = `${FONT_SIZE * uPlot.pxRatio}px ${FONT_FAMILY}`;
}

/** The window's label is above its line and the ceiling's below, so that they never collide. */
function drawLimit(plot: uPlot, name: "window" | "ceiling", tokens: number | null, extent: Extent): void {
  if (tokens === null) return;
  const { left, width } = plot.bbox;
  const gap = 3 * uPlot.pxRatio;
  const y = plot.valToPos(Math.min(tokens, extent.tokens), "y", true);
  usePen(plot, name);
  drawRule(plot, [left, y], [left + width, y], 6);
  plot.ctx.textAlign = "left";
  plot.ctx.textBaseline = name === "window" ? "bottom" : "top";
  const label = `${name} ${grouped(tokens)}${tokens > extent.tokens ? " ↑ off the scale" : ""}`;
  plot.ctx.fillText(label, left + gap, name === "window" ? y - gap : y + gap);
}

/** Each kind has a row of its own along the foot of the chart, since several can fall between the same two turns. */
function drawMark(plot: uPlot, { kind, afterTurn }: Mark): void {
  const { top, height } = plot.bbox;
  const x = plot.valToPos(afterTurn + 0.5, "x", true);
  const y = top + height - (Object.keys(MARK_SYMBOLS).indexOf(kind) + 0.7) * FONT_SIZE * uPlot.pxRatio;
  usePen(plot, kind);
  drawRule(plot, [x, top], [x, y], 1);
  plot.ctx.textAlign = "center";
  plot.ctx.textBaseline = "middle";
  plot.ctx.fillText(MARK_SYMBOLS[kind], x, y);
}

function describeTurn({ context, marks }: Trial, index: number): string {
  const tokens = context[index];
  const next = marks.filter((mark) => mark.afterTurn === index + 1).map((mark) => `; then ${mark.kind}: ${mark.text}`);
  return `Turn ${index + 1}: ${tokens ? `${grouped(tokens)} tokens` : "size not reported"}${next.join("")}`;
}

/** `onPoint` gets the words for the turn under the pointer, and nothing when the pointer leaves. Returns how to erase the chart. */
export function drawChart(
  host: HTMLElement,
  trial: Trial,
  extent: Extent,
  onPoint: (text?: string) => void,
): () => void {
  const axis: uPlot.Axis = {
    stroke: () => colour("muted"),
    font: `${FONT_SIZE}px ${FONT_FAMILY}`,
    grid: { stroke: () => colour("grid"), width: 1 },
    ticks: { show: false },
  };
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [18, 10, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: { x: { time: false, range: [0, extent.turns + 1] }, y: { range: [0, extent.tokens] } },
    axes: [
      {
        ...axis,
        size: 24,
        grid: { show: false },
        incrs: [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 1e5],
      },
      { ...axis, size: 44, values: (_plot, ticks) => ticks.map(compact) },
    ],
    series: [
      {},
      { stroke: () => colour("context"), fill: () => colour("context-fill"), width: 2, points: { size: 4 } },
    ],
    hooks: {
      draw: [
        (plot) => {
          plot.ctx.save();
          for (const mark of trial.marks) drawMark(plot, mark);
          drawLimit(plot, "window", trial.window, extent);
          drawLimit(plot, "ceiling", trial.ceiling, extent);
          plot.ctx.restore();
        },
      ],
      setCursor: [
        ({ cursor }) => onPoint(typeof cursor.idx === "number" ? describeTurn(trial, cursor.idx) : undefined),
      ],
    },
  };
  const plot = new uPlot(options, [trial.context.map((_size, index) => index + 1), trial.context], host);
  const resizing = new ResizeObserver(() => plot.setSize({ width: host.clientWidth, height: HEIGHT }));
  resizing.observe(host);
  return () => {
    resizing.disconnect();
    plot.destroy();
  };
}
