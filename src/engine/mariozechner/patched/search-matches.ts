/** Makes pi's grep and find match from the folder that is searched, and keeps what they have matched rightly. */
import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { foldersUpFrom } from "../../../config/paths.ts";
import { scanLines, utf8Chunks } from "../../../util/file-lines.ts";

const HERE = /^(\.\/)+/;
/** More than grep shows of a line, in any script. */
const LINE_BYTES = 4096;

const literally = (path: string): string => path.replace(/[\\*?[\]{}!#]/g, "\\$&");
const below = (folder: string, glob: string): string => `${literally(folder).replace(/\/$/, "")}/${glob}`;
const isInWorkFolder = (path: string): boolean => !/^\.\.(\/|$)/.test(relative(process.cwd(), path));

/** ripgrep matches a glob from the folder that it runs in, which must therefore hold the one that is searched. */
export const ripgrepFolder = (searched: string): string => (isInWorkFolder(searched) ? process.cwd() : "/");

/** A glob with a folder in it counts from the searched folder, besides from ripgrep's. */
export function ripgrepGlobs(given: string, searched: string): string[] {
  const not = given.startsWith("!") ? "!" : "";
  const glob = given.slice(not.length).replace(HERE, "");
  const fromSearched = below(`/${relative(ripgrepFolder(searched), searched)}`, glob.replace(/^\//, ""));
  return (/\/./.test(glob) ? [glob, fromSearched] : [glob]).flatMap((each) => ["--glob", not + each]);
}

/** The lines within `context` of those matched, each at its place in a list that is as long as the file. */
export async function linesAround(path: string, matched: number[], context: number): Promise<ArrayLike<string>> {
  const kept = new Map<number, Buffer>();
  let next = 0;
  const count = await scanLines(utf8Chunks(path), (line, chunk, start, end) => {
    while (line >= (matched[next] ?? Number.POSITIVE_INFINITY) + context) next++;
    if (line + 1 < (matched[next] ?? Number.POSITIVE_INFINITY) - context) return;
    const earlier = kept.get(line) ?? Buffer.alloc(0);
    if (earlier.length < LINE_BYTES) kept.set(line, Buffer.concat([earlier, chunk.subarray(start, end)]));
  });
  const lines: { length: number; [line: number]: string } = { length: count };
  for (const [line, bytes] of kept) lines[line] = bytes.toString("utf8", 0, LINE_BYTES).replace(/\n$/, "");
  return lines;
}

/** fd matches whole paths, so a pattern is kept from reaching into the folders above the work. */
export function fdPattern(given: string, searched: string): string[] {
  const pattern = given.replace(HERE, "");
  if (!pattern.includes("/")) return ["--", pattern];
  if (pattern.startsWith("/")) return ["--full-path", "--", pattern];
  const top = isInWorkFolder(searched) ? process.cwd() : dirname(searched);
  const anchored = HERE.test(given) ? below(searched, pattern) : below(top, `**/${pattern}`);
  // fd would take a capital in the folder's name for a wish to match case.
  return [...(pattern === pattern.toLowerCase() ? ["--ignore-case"] : []), "--full-path", "--", anchored];
}

/** There, fd stops applying a .gitignore at the border of a nested repository, unless told to do without git. */
export const isInRepository = (path: string): boolean =>
  [...foldersUpFrom(path)].some((folder) => existsSync(join(folder, ".git")));
