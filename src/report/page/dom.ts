import type { Trial } from "../../shapes/report.ts";

export type Child = Node | string;

/** Strings become text nodes. Nothing on the page is ever parsed as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  children: Child | Child[] = [],
): HTMLElementTagNameMap[Tag] {
  const created = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) created.setAttribute(name, value);
  for (const child of [children].flat()) created.append(child);
  return created;
}

/** Green is kept for a pass: a model that has finished may still have failed. */
export function endingBadge({ ending, counts }: Trial): HTMLElement {
  const tone = ending === "finished" ? "plain" : counts ? "fair" : "bad";
  return element("span", { class: `badge ${tone}` }, ending);
}

/** None for a trial that nothing graded. */
export function rewardBadge({ passed }: Trial, text: string): HTMLElement[] {
  return passed === null ? [] : [element("span", { class: `badge ${passed ? "good" : "bad"}` }, text)];
}
