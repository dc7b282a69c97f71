/** Writes the one file: a small loader, the chunks in brotli, and the licence notices. */
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build, type Metafile, type OutputFile, transform, version } from "esbuild";
import manifest from "../../package.json" with { type: "json" };
import { MODULE_EXPORTS } from "../../src/engine/bundling.ts";
import { assetsPlugin } from "./assets.ts";
import { BuildCache } from "./cache.ts";
import { namedChunks } from "./chunks.ts";
import { compress, QUALITY } from "./compress.ts";
import { licenceComment } from "./licences.ts";
import { patchedFiles } from "./patches.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const TARGET = "node20";
/** Chunks that are at least this much ours or pi's keep a source map. Maps for the libraries would take a megabyte. */
const MAPPED_SHARE = 0.05;
const MAPPED_SOURCES =
  /^(src|bin)\/|@(mariozechner|earendil-works)\/pi-((ai|agent-core)\/dist|coding-agent\/dist\/core)/;
/** Loaded inside a `try`. */
const OPTIONAL_MODULES = ["koffi", "@mariozechner/clipboard", "bufferutil", "utf-8-validate", "node:sqlite"];
/** Half a megabyte of JavaScript engine behind Bedrock's proxy agent, for an HTTPS_PROXY that pi refuses at start-up. */
const PAC_PROXIES = "pac-proxy-agent";

type Part = [name: string, content: string | Uint8Array];
type Packed = [name: string, base64: string];

/** esbuild splits only ES modules, and only CommonJS can be loaded synchronously from a string. */
async function toCommonJs(chunk: OutputFile, sourceMap: string, metafile: Metafile): Promise<Part[]> {
  const name = basename(chunk.path);
  const inputs = Object.entries(metafile.outputs[name]?.inputs ?? {}).filter(([input]) => MAPPED_SOURCES.test(input));
  const mapped = inputs.reduce((sum, [, input]) => sum + input.bytesInOutput, 0) > chunk.contents.length * MAPPED_SHARE;
  // For `import()` of a CommonJS package esbuild exports only `default`, where Node gives the named exports too.
  const wrapsCommonJs = metafile.inputs[metafile.outputs[name]?.entryPoint ?? ""]?.format === "cjs";
  const link = `//# sourceMappingURL=data:application/json;base64,${Buffer.from(sourceMap).toString("base64")}`;
  const { code, map } = await transform(mapped ? `${chunk.text}\n${link}` : chunk.text, {
    format: "cjs",
    platform: "node",
    target: TARGET,
    supported: { "dynamic-import": false },
    banner: '"use strict";',
    footer: wrapsCommonJs ? "module.exports = module.exports.default;" : "",
    minifyWhitespace: true,
    minifySyntax: true,
    sourcemap: mapped,
    sourcesContent: false,
  });
  if (mapped) {
    return [
      [name, code],
      [`${name}.map`, map],
    ];
  }
  // As a script, a library keeps its top-level names, from which the SDKs make their User-Agent.
  return [[name, (await transform(code, { target: TARGET, minify: true })).code]];
}

const packAll = (parts: Part[]): Promise<Packed[]> =>
  Promise.all(parts.map(async ([name, content]): Promise<Packed> => [name, await compress(content)]));

/** For the packages that stand in for pi's, since an ES module has to name its exports. */
function moduleExports({ outputs }: Metafile): string {
  const modules = Object.entries(outputs).filter(([file]) => /-module-.*\.js$/.test(file));
  return JSON.stringify(Object.fromEntries(modules.map(([file, { exports }]) => [basename(file, ".js"), exports])));
}

async function bundle(inputs: Set<string>, cache: BuildCache): Promise<Packed[]> {
  const patched = patchedFiles(ROOT);
  const chunks = namedChunks(ROOT, patched.read);
  const { outputFiles, metafile } = await build({
    absWorkingDir: ROOT,
    entryPoints: { main: "bin/pi-headless.ts", ...chunks.entryPoints },
    outdir: ".",
    assetNames: "[name]-[hash]",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    target: TARGET,
    mainFields: ["module", "main"],
    external: [...OPTIONAL_MODULES, PAC_PROXIES],
    // Touching `performance` makes Node compile nine modules.
    define: { "import.meta.url": "embedded.url", "performance.now": "embedded.now" },
    legalComments: "none",
    sourcemap: "external",
    sourcesContent: false,
    write: false,
    metafile: true,
    logLevel: "warning",
    plugins: [assetsPlugin(ROOT, inputs), chunks.plugin, patched.plugin],
  });
  // A package gets its notice even if all that remains of it is what it passes on from another.
  for (const input of Object.keys(metafile.inputs)) inputs.add(input);
  const files = new Map(outputFiles.map((file) => [file.path, file]));
  const parts = outputFiles
    .filter((file) => !file.path.endsWith(".map"))
    .map((file) => {
      const sourceMap = files.get(`${file.path}.map`);
      return cache.remember([basename(file.path), file.contents, sourceMap?.contents ?? ""], async () =>
        packAll(
          sourceMap ? await toCommonJs(file, sourceMap.text, metafile) : [[`./${basename(file.path)}`, file.contents]],
        ),
      );
    });
  return (await Promise.all([...parts, packAll([[MODULE_EXPORTS, moduleExports(metafile)]])])).flat();
}

async function withLoader(packed: Packed[]): Promise<string> {
  const spans: Record<string, [number, number]> = {};
  // V8 skips a comment faster once it has seen a line break in it.
  let payload = "function payload() {/*\n";
  for (const [name, base64] of packed) {
    const start = payload.length;
    payload += base64;
    spans[name] = [start, payload.length];
  }
  const loader = await build({
    absWorkingDir: ROOT,
    entryPoints: ["scripts/build/loader.ts"],
    format: "cjs",
    target: TARGET,
    define: { CHUNK_SPANS: JSON.stringify(spans) },
    write: false,
  });
  return `${loader.outputFiles[0]?.text}${payload} */}`;
}

const inputs = new Set<string>();
const cache = new BuildCache(
  join(ROOT, ".cache/build"),
  `${QUALITY} ${version} ${readFileSync(fileURLToPath(import.meta.url))}`,
);
const program = await withLoader(await bundle(inputs, cache));
cache.dropUnused();
const destination = join(ROOT, manifest.bin["pi-headless"]);
const draft = `${destination}.${process.pid}`;
mkdirSync(dirname(destination), { recursive: true });
writeFileSync(draft, `#!/usr/bin/env node\n${program}\n${licenceComment(ROOT, inputs)}\n`, { mode: 0o755 });
renameSync(draft, destination);
