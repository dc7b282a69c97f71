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
  now: () => process.uptime() * 1000,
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

/** For what would break the chunks as they load, before any of them could say what is wrong. */
function refuse(reason: string): never {
  process.stderr.write(`pi-headless: ${reason}\n`);
  process.exit(1);
}

const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
if (major < 20 || (major === 20 && minor < 3)) refuse(`Node ${major}.${minor} is too old; 20.3 or newer is needed`);
try {
  process.cwd();
} catch {
  refuse("the work folder is gone; start in one that exists");
}

host.load("main");
