import { existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { applyPatch, parsePatch, type StructuredPatch } from "diff";
import type { Plugin } from "esbuild";
import { lightened } from "./lighter-sdks.ts";

export interface FilePatch {
  /** The patch file's path in its folder, without its ending. */
  name: string;
  /** The patched file, from the project's root. */
  target: string;
  changes: StructuredPatch;
}

const REASON = /^(seam|fix|speed|build|back-port from \d+\.\d+\.\d+): \S/;

/** Each line before the first change gives a kind and a reason. */
function withReasons(file: string, text: string): string {
  const reasons = text.slice(0, text.search(/^--- /m)).trim().split("\n");
  if (reasons.every((line) => REASON.test(line))) return text;
  throw new Error(
    `${file} must begin with its kind and its reason, such as "fix: why". ` +
      'The kinds are seam, fix, speed, build and "back-port from VERSION".',
  );
}

export const readPatches = (folder: string): FilePatch[] =>
  readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((file) => file.endsWith(".patch"))
    .sort()
    .flatMap((file) =>
      parsePatch(withReasons(file, readFileSync(join(folder, file), "utf8"))).map((changes) => ({
        name: file.replace(/\.patch$/, ""),
        target: changes.newFileName?.replace(/^b\//, "") ?? "",
        changes,
      })),
    );

const ENGINE_FOLDER = fileURLToPath(new URL("../../src/engine", import.meta.url));

/**
 * In `ENGINE/some-name.patch`, `someName.x` is an export of `patched/some-name.ts`: the one in that engine's folder, or
 * else the one that both engines share. The import moves no line.
 */
function helperImport({ name, changes }: FilePatch, source: string): string {
  const stem = basename(name);
  const namespace = stem.replace(/-(\w)/g, (_dash, letter: string) => letter.toUpperCase());
  const isUsed = changes.hunks.some(({ lines }) =>
    lines.some((line) => line[0] === "+" && line.includes(`${namespace}.`)),
  );
  const own = `${dirname(name)}/patched/${stem}`;
  const helper = existsSync(join(ENGINE_FOLDER, `${own}.ts`)) ? own : `patched/${stem}`;
  const line = `\nimport * as ${namespace} from "pi-headless/${helper}";`;
  return isUsed && namespace !== stem && !source.includes(line) ? line : "";
}

/** Applies each patch in turn. One that does not apply is an error. */
export function applyPatches(source: string, patches: FilePatch[]): string {
  return patches.reduce((text, patch) => {
    const patched = applyPatch(text, patch.changes);
    if (patched === false) throw new Error(`${patch.name}.patch does not apply to ${patch.target}`);
    return patched + helperImport(patch, patched);
  }, source);
}

/** Applies patches/ in memory, so that node_modules stays stock pi for the tests to compare with. */
export function patchedFiles(root: string): { read(path: string): string; plugin: Plugin } {
  const patches = readPatches(join(root, "patches"));
  const unused = new Set(patches.map(({ target }) => target));
  function read(path: string): string {
    const file = relative(root, path);
    return applyPatches(
      readFileSync(path, "utf8"),
      patches.filter(({ target }) => target === file),
    );
  }
  const plugin: Plugin = {
    name: "patches",
    setup(build) {
      build.onLoad({ filter: /node_modules\/.*\.[cm]?js$/, namespace: "file" }, ({ path }) => {
        unused.delete(relative(root, path));
        // Stack traces should name the files that are installed, not sources that were never published.
        return { contents: lightened(path, read(path)).replace(/^\/\/# sourceMappingURL=.*$/m, "") };
      });
      build.onEnd(({ errors }) => ({
        errors: errors.length > 0 ? [] : [...unused].map((name) => ({ text: `${name} is patched but not bundled` })),
      }));
    },
  };
  return { read, plugin };
}
