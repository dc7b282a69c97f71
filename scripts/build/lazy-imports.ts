/** Finds, in pi's files, the imports that an engine wants loaded only on first use. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Bundling } from "../../src/engine/bundling.ts";

export interface LazyImport {
  engine: Bundling;
  target: string;
  names: Set<string>;
  /** Each file that gets the stand-in, with the specifier as that file writes it. */
  importers: Map<string, string>;
}

const IMPORT = /^import (?:\w+|\* as (\w+)|\{([^}]*)\}) from "([^"]+)";/gm;

function namesIn({ 1: namespace, 2: named, input }: RegExpExecArray): string[] {
  if (namespace) return input.match(new RegExp(`(?<=\\b${namespace}\\.)\\w+`, "g")) ?? [];
  return named?.match(/(?<=^\s*|,\s*)\w+/g) ?? ["default"];
}

export const distOf = (root: string, { scope }: Bundling, name = "pi-coding-agent"): string =>
  join(root, "node_modules", scope, name, "dist");

const scriptsIn = (folder: string): string[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".js") && !name.startsWith("bundle"))
    .map((name) => join(folder, name));

/** `read` gives a file as it is after the patches. A target that nothing imports any more is an error. */
export function findLazyImports(
  root: string,
  engine: Bundling,
  read = (path: string) => readFileSync(path, "utf8"),
): LazyImport[] {
  const dist = distOf(root, engine);
  const imports = [dist, distOf(root, engine, "pi-ai")]
    .flatMap(scriptsIn)
    .flatMap((file) => [...read(file).matchAll(IMPORT)].map((match) => ({ file, match })));
  return Object.entries(engine.lazyImports).map(([target, importer]) => {
    const lazy: LazyImport = { engine, target, names: new Set(), importers: new Map() };
    for (const { file, match } of imports) {
      const specifier = match[3] ?? "";
      const isTarget = target.startsWith(".")
        ? resolve(dirname(file), specifier) === join(dist, target)
        : specifier === target;
      if (!isTarget || !importer.test(file)) continue;
      lazy.importers.set(file, specifier);
      for (const name of namesIn(match)) lazy.names.add(name);
    }
    if (lazy.names.size === 0) throw new Error(`${engine.scope} no longer imports ${target}`);
    return lazy;
  });
}
