/** Node 20 has no Map.groupBy. */
export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** The commonest first. */
export function countBy<Key extends string>(keys: Key[]): Partial<Record<Key, number>> {
  const counts = [...groupBy(keys, (key) => key)].map(([key, group]) => [key, group.length] as const);
  return Object.fromEntries(counts.sort((a, b) => b[1] - a[1])) as Partial<Record<Key, number>>;
}

export const sumOf = <Item>(items: readonly Item[], figure: (item: Item) => number): number =>
  items.reduce((sum, item) => sum + figure(item), 0);

export const meanOf = <Item>(items: readonly Item[], figure: (item: Item) => number): number =>
  sumOf(items, figure) / items.length;
