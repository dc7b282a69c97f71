import { type Ending, IS_MODELS_DOING } from "../data.ts";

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

export function endingBadge(ending: Ending): HTMLElement {
  const tone = ending === "finished" ? "good" : IS_MODELS_DOING[ending] ? "fair" : "bad";
  return element("span", { class: `badge ${tone}` }, ending);
}
