/** Finds, in pi's files, the imports that an engine wants loaded only on first use. */
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { type Bundling, THEME } from "../../src/engine/bundling.ts";

/** Any file of pi's coding agent. */
const ANY_FILE = /pi-coding-agent\/dist\//;
/** The files of pi that every run loads. */
const CORE_FILES = /pi-coding-agent\/dist\/(core\/(?!keybindings)|cli\/file-processor|utils\/image-convert|migrations)/;

/** The same in both releases. A target that starts with a dot is a file in pi's `dist`. */
const COMMON_LAZY_IMPORTS: Record<string, RegExp> = {
  chalk: CORE_FILES,
  diff: ANY_FILE,
  glob: ANY_FILE,
  "hosted-git-info": ANY_FILE,
  minimatch: ANY_FILE,
  "proper-lockfile": ANY_FILE,
  yaml: ANY_FILE,
  "./core/export-html/index.js": CORE_FILES,
  "./core/export-html/tool-renderer.js": CORE_FILES,
  "./core/keybindings.js": CORE_FILES,
  "./modes/interactive/components/diff.js": CORE_FILES,
  "./modes/interactive/components/keybinding-hints.js": CORE_FILES,
  "./modes/interactive/components/visual-truncate.js": CORE_FILES,
  "./utils/tools-manager.js": CORE_FILES,
  [THEME]: CORE_FILES,
};

/** Imports that pi makes at start-up and few runs use, with the files that get a stand-in in their place. */
const LAZY_IMPORTS: Record<Bundling["name"], Record<string, RegExp>> = {
  mariozechner: {
    ...COMMON_LAZY_IMPORTS,
    "@mariozechner/pi-tui": CORE_FILES,
    "cli-highlight": ANY_FILE,
    "file-type": ANY_FILE,
    "partial-json": /pi-ai\/dist\//,
  },
  earendil: {
    ...COMMON_LAZY_IMPORTS,
    "@earendil-works/pi-mcp": /dist\/(core|extensions\/tool-search)\//,
    "@earendil-works/pi-tui": CORE_FILES,
    "./core/bug-report.js": CORE_FILES,
    "./utils/syntax-highlight.js": /theme\/theme\.js$/,
    ignore: ANY_FILE,
    semver: ANY_FILE,
  },
};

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
  return Object.entries(LAZY_IMPORTS[engine.name]).map(([target, importer]) => {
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
