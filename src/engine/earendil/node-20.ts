/** This pi asks for Node 22. These are all that it uses of it, besides what node-20.patch replaces. */
import { isBuiltin } from "node:module";
import { groupBy } from "../../util/groups.ts";

function provide(owner: object, name: string, value: unknown): void {
  if (!(name in owner)) Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

provide(process, "getBuiltinModule", (name: string) => (isBuiltin(name) ? require(name) : undefined));

provide(Promise, "withResolvers", () => {
  const resolvers = {};
  const promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }));
  return { promise, ...resolvers };
});

provide(Map, "groupBy", <Item, Key>(items: Iterable<Item>, keyOf: (item: Item, index: number) => Key) => {
  let index = 0;
  return groupBy([...items], (item) => keyOf(item, index++));
});
