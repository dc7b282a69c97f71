import { join } from "node:path";
import type { Plugin } from "esbuild";
import { type Bundling, chunkName, NEWER_BUNDLING, OLDER_BUNDLING, THEME } from "../../src/engine/bundling.ts";
import { CATALOGUE_INDEX } from "../../src/engine/choice/catalogue-index.ts";
import { asJson, catalogueIndex, repricedModels } from "./catalogue.ts";
import { distOf, findLazyImports, type LazyImport } from "./lazy-imports.ts";
import { SDK_FILES_WITHOUT_EFFECTS } from "./lighter-sdks.ts";

const ENGINES = [OLDER_BUNDLING, NEWER_BUNDLING];
/** pi does this on every start. Here it waits until something asks for a colour. */
const SET_THEME = `import { initTheme } from "${THEME}"; initTheme();`;

interface Entry {
  contents: string;
  /** Each pi has its own versions of some libraries. */
  resolveDir: string;
}

const allExports = (name: string): string =>
  `export * from "${name}";${name.startsWith("typebox") ? `export { default } from "${name}";` : ""}`;

function standInModule({ engine, target, names }: LazyImport): string {
  const chunk = chunkName(engine, "lazy", target);
  const exports = [...names].map(
    (name) => `const _${name} = /* @__PURE__ */ standIn("${chunk}", "${name}"); export { _${name} as ${name} };`,
  );
  return ['import { standIn } from "pi-headless/patched/stand-in";', ...exports].join("\n");
}

function entriesOf(root: string, engine: Bundling, lazyImports: LazyImport[]): [string, Entry][] {
  const resolveDir = distOf(root, engine);
  const modules = Object.values(engine.extensionModules).map((target) => [
    chunkName(engine, "module", target),
    allExports(target),
  ]);
  const lazy = lazyImports.map(({ target, names }) => {
    const exports = `export { ${[...names]} } from "${target}";`;
    return [chunkName(engine, "lazy", target), target === THEME ? SET_THEME + exports : exports];
  });
  return [...modules, ...lazy].map(([name = "", contents = ""]) => [name, { contents, resolveDir }]);
}

/**
 * Resolves our path prefixes, generates the chunks that the running file loads by name, and puts stand-ins in the place
 * of lazy imports. `read` gives a file as it is after the patches.
 */
export function namedChunks(
  root: string,
  read: (path: string) => string,
): { entryPoints: Record<string, string>; plugin: Plugin } {
  const lazyImports = ENGINES.flatMap((engine) => findLazyImports(root, engine, read));
  const entries = new Map<string, Entry>([
    ...ENGINES.flatMap((engine) =>
      entriesOf(
        root,
        engine,
        lazyImports.filter((lazy) => lazy.engine === engine),
      ),
    ),
    [CATALOGUE_INDEX, { contents: `export const index = ${asJson(catalogueIndex)};`, resolveDir: root }],
  ]);
  const prefixes: Record<string, (rest: string) => string> = {
    "pi-headless": (rest) => join(root, `src/engine/${rest}.ts`),
    "jiti-dist": (rest) => join(root, "node_modules/jiti/dist", rest),
    ...Object.fromEntries(
      ENGINES.map((engine) => [`${engine.name}-dist`, (rest: string) => join(distOf(root, engine), rest)]),
    ),
  };
  const plugin: Plugin = {
    name: "chunks",
    setup(build) {
      for (const [prefix, locate] of Object.entries(prefixes)) {
        build.onResolve({ filter: new RegExp(`^${prefix}/`) }, ({ path }) => ({
          path: locate(path.slice(prefix.length + 1)),
        }));
      }
      // Only yargs' parser is used. Its terminal and translation code would load at every start.
      build.onResolve({ filter: /platform-shims\/esm\.mjs$/ }, ({ path, resolveDir }) => ({
        path: join(resolveDir, path),
        sideEffects: false,
      }));
      build.onResolve({ filter: /^\..*\.mjs$/ }, ({ path, resolveDir }) => {
        const file = join(resolveDir, path);
        return SDK_FILES_WITHOUT_EFFECTS.test(file) ? { path: file, sideEffects: false } : undefined;
      });
      build.onResolve({ filter: /^entry:/ }, ({ path }) => ({ path: path.slice("entry:".length), namespace: "entry" }));
      build.onLoad({ filter: /./, namespace: "entry" }, ({ path }) => entries.get(path));
      build.onLoad({ filter: /@mariozechner\/pi-ai\/dist\/models\.generated\.js$/ }, () => ({
        contents: repricedModels(),
      }));
      build.onLoad({ filter: /pi-ai\/dist\/providers\/data\/[^/]+\.json$/ }, ({ path }) => ({
        contents: `export default ${asJson(JSON.parse(read(path)))};`,
      }));
      for (const lazy of lazyImports) {
        const path = chunkName(lazy.engine, "lazy", lazy.target);
        const specifiers = [...new Set(lazy.importers.values())].map((specifier) => specifier.replaceAll(".", "\\."));
        build.onResolve({ filter: new RegExp(`^(${specifiers.join("|")})$`) }, (args) =>
          lazy.importers.get(args.importer) === args.path
            ? { path, namespace: "stand-in", pluginData: lazy }
            : undefined,
        );
      }
      build.onLoad({ filter: /./, namespace: "stand-in" }, ({ pluginData }) => ({
        contents: standInModule(pluginData),
        resolveDir: root,
      }));
    },
  };
  return { entryPoints: Object.fromEntries([...entries.keys()].map((name) => [name, `entry:${name}`])), plugin };
}
