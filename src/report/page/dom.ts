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

export function button(
  attributes: Record<string, string>,
  children: Child | Child[],
  onClick: () => void,
): HTMLElement {
  const created = element("button", { type: "button", ...attributes }, children);
  created.addEventListener("click", onClick);
  return created;
}

/** What the page's address holds: the open trial, and the group and job that the grid is filtered by. */
export type Place = Partial<Record<"trial" | "group" | "job", string>>;

export const place = (): Place => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Setting the hash would scroll to the top whenever it became empty. */
export function go(change: Place): void {
  const parts = Object.entries({ ...place(), ...change }).filter(([, value]) => value);
  history.pushState(null, "", `#${new URLSearchParams(parts)}`);
  dispatchEvent(new PopStateEvent("popstate"));
}
