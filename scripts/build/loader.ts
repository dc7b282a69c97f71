/** All that Node compiles at start-up. It unpacks and evaluates chunks as they are asked for. */
import { pathToFileURL } from "node:url";
import { compileFunction } from "node:vm";
import { brotliDecompressSync } from "node:zlib";

/** Its body is one comment, holding every chunk in base64. Node keeps the source anyway; a string would be a copy. */
declare function payload(): void;
/** Where each chunk lies in the text of `payload`. */
declare const CHUNK_SPANS: Record<string, [start: number, end: number]>;

const spans = CHUNK_SPANS;
const modules = new Map<string, { exports: Record<string, unknown> }>();

const host: typeof embedded = {
  url: pathToFileURL(__filename).href,
  import: (specifier) => import(specifier),
  has: (name) => Object.hasOwn(spans, name),
  read: (name) => brotliDecompressSync(Buffer.from(String(payload).slice(...(spans[name] ?? [0, 0])), "base64")),
  load(name) {
    let module = modules.get(name);
    if (!module) {
      module = { exports: {} };
      modules.set(name, module);
      const scope = { module, exports: module.exports, require: requireChunk, embedded: host, __filename, __dirname };
      const code = host.read(`${name}.js`).toString();
      compileFunction(code, Object.keys(scope), { filename: `pi-headless:${name}` })(...Object.values(scope));
    }
    return module.exports;
  },
};

function requireChunk(specifier: string): unknown {
  const chunk = /^\.\/(.+)\.js$/.exec(specifier)?.[1];
  return chunk === undefined ? require(specifier) : host.load(chunk);
}

// Libraries ask for the work folder as they load, before any code of ours could say what is wrong.
try {
  process.cwd();
} catch {
  process.stderr.write("pi-headless: the work folder is gone; start in one that exists\n");
  process.exit(1);
}

host.load("main");
