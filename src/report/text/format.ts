/** Numbers as the table and the page show them. */

export { compact, dollars, duration } from "../../output/format.ts";

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const grouped = (count: number): string => GROUPED.format(count);

/** Never rounds up to 100%, which would hide the one failure in a big job. */
export const percent = (share: number): string => `${share < 1 ? Math.min(99, Math.round(share * 100)) : 100}%`;

/** A difference of rates. One that is not zero never shows as zero, since the verdict turns on its sign. */
export function points(change: number): string {
  const size = Math.abs(change) * 100;
  if (size < 1e-9) return "0";
  return `${change > 0 ? "+" : "-"}${size < 1 ? Number(size.toPrecision(1)) : Math.round(size)}`;
}

export const decimal = (figure: number): string => String(Number(figure.toFixed(3)));

export const counted = (count: number, noun: string): string => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

export const listed = (counts: Record<string, number>): string =>
  Object.entries(counts)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");

/** Puts task-2 before task-10. */
export const byName = new Intl.Collator("en", { numeric: true }).compare;
