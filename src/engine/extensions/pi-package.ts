/**
 * pi's npm packages as thin files over this one. Extensions look for them from `process.argv[1]`, to start pi's command
 * or to import pi in a process of their own.
 */
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { OLDER_PI } from "../../config/engines.ts";
import { PARENT_VARIABLE } from "../../config/task-environment.ts";
import { type Bundling, chunkName, LIBRARY_KEY, MODULE_EXPORTS, NEWER_BUNDLING, OLDER_BUNDLING } from "../bundling.ts";
import { moduleForExtensions } from "../patched/extension-loader.ts";

const quoted = JSON.stringify;
const LIBRARY = `Symbol.for(${quoted(LIBRARY_KEY.description)})`;

const bundlingOf = (engine: string): Bundling => (engine === OLDER_PI ? OLDER_BUNDLING : NEWER_BUNDLING);

export const piModule = (engine: string, name: string): object => moduleForExtensions(bundlingOf(engine), name);

export const piCommand = (folder: string, engine: string): string =>
  join(folder, "node_modules", bundlingOf(engine).scope, "pi-coding-agent/cli.cjs");

/** By path. */
export function piPackageFiles(folder: string, engine: string): Map<string, string> {
  const bundling = bundlingOf(engine);
  const exportsOf: Record<string, string[]> = JSON.parse(embedded.read(MODULE_EXPORTS).toString());
  const start = `process.env.${PARENT_VARIABLE} = ${quoted(folder)};\nrequire(${quoted(fileURLToPath(embedded.url))});`;
  const library = join(folder, "library.cjs");
  const files = new Map([
    [piCommand(folder, engine), start],
    [
      library,
      `if (!(${LIBRARY} in globalThis)) {\nglobalThis[${LIBRARY}] = null;\n${start}\n}\nexports.open = () => globalThis[${LIBRARY}];`,
    ],
  ]);
  const packages = new Map<string, Record<string, string>>();
  for (const [specifier, target] of Object.entries(bundling.extensionModules)) {
    const [, name, subpath = ""] = new RegExp(`^(${bundling.scope}/[^/]+|typebox)(.*)`).exec(specifier) ?? [];
    if (!name) continue;
    const file = `./index${subpath.replaceAll("/", "-")}.js`;
    packages.set(name, { ...packages.get(name), [`.${subpath}`]: file });
    const names = exportsOf[chunkName(bundling, "module", target)] ?? [];
    const lines = [
      `import library from ${quoted(library)};`,
      `const { ${names.map((exported) => `${exported}: _${exported}`)} } = (await library.open())(${quoted(specifier)});`,
      `export { ${names.map((exported) => `_${exported} as ${exported}`)} };`,
    ];
    files.set(join(folder, "node_modules", name, file), lines.join("\n"));
  }
  for (const [name, exports] of packages) {
    const bin = name.endsWith("pi-coding-agent") ? { pi: "cli.cjs" } : undefined;
    const version = name === "typebox" ? undefined : engine;
    const manifest = { name, version, type: "module", main: exports["."], exports, bin };
    files.set(join(folder, "node_modules", name, "package.json"), quoted(manifest));
  }
  return files;
}
