/** Moves a recording from the folder that it was made in to this one, and keeps its calls out of the original. */
import { existsSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expandHome, foldersUpFrom } from "../../config/paths.ts";
import type { SavedFolder } from "../../shapes/saved.ts";
import { UsageError } from "../../util/errors.ts";

/** A path may follow file://, a flag such as -I, or an escape. After another path or a variable, it is only an end. */
const PATH_START = String.raw`(?:(?<![\p{L}\p{N}_.~)}*/-])|(?<=//|:-|\s-\w|\\[nt]))(?<!\$\w+"|[)}]")`;
const PATH_END = String.raw`(?![\p{L}\p{N}_-]|\.\w)`;
const NEEDS_QUOTES = /[^\p{L}\p{N}_@%+=:,./-]/gu;
const WORD = /(?:\\.|[^\s;&|<>()=,:`])+/g;
const QUOTED_WORD = /(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|<>])+/g;
const ABSOLUTE_PATH = /(?<![\w./])\/[\w./-]+/g;
const CHANGE_OF_FOLDER = /(?:\bcd|\bpushd|\s-C)\s+([^\s;&|)]+)/g;
const HOME = /^\$(HOME|\{HOME\})/;

const isWithin = (folder: string, path: string): boolean => `${path}/`.startsWith(join(folder, "/"));

/** Through every link in the part of it that exists. */
const real = (path: string): string =>
  existsSync(path) ? realpathSync.native(path) : join(real(dirname(path)), basename(path));

const placeOf = (base: string, word: string): string =>
  real(resolve(base, expandHome(word.replace(/["'\\]/g, "").replace(HOME, "~")).slice(0, 4096)));

function spellingsOf(path: string): string[] {
  const home = homedir();
  const fromHome = path.startsWith(`${home}/`)
    ? ["~", "$HOME", `$\{HOME}`].map((name) => path.replace(home, name))
    : [];
  return [path, path.replace(NEEDS_QUOTES, "\\$&"), ...fromHome];
}

function* linksIn(folder: string): Generator<string> {
  try {
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (entry.isSymbolicLink()) yield join(folder, entry.name);
      if (entry.isDirectory()) yield* linksIn(join(folder, entry.name));
    }
  } catch {
    // A folder that cannot be listed, such as lost+found.
  }
}

export function mapStrings<Value>(value: Value, change: (text: string) => string): Value {
  return value && JSON.parse(JSON.stringify(value), (_name, leaf) => (typeof leaf === "string" ? change(leaf) : leaf));
}

export class Paths {
  private readonly here = process.cwd();
  /** The recorded folders that exist beside this one. */
  private readonly originals: string[];
  private readonly pattern: RegExp | undefined;

  constructor(private readonly folders: SavedFolder[]) {
    const others = folders.flatMap(({ paths }) => (paths[0] === this.here || paths[0] === "/" ? [] : paths));
    this.originals = [...new Set(others.filter(existsSync).map(real))];
    // This folder is among them so that a path is moved once, even where it begins with the other.
    const spellings = [this.here, ...others.flatMap(spellingsOf)].sort((a, b) => b.length - a.length);
    const any = spellings.map((path) => path.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")).join("|");
    if (others.length > 0) this.pattern = new RegExp(`(?=[/~$])${PATH_START}(?:${any})${PATH_END}`, "gu");
  }

  /** Throws where work in this folder would change the original. `endedAt` is the time of the session's last entry. */
  checkFolder(endedAt: number): void {
    const { here, folders, originals } = this;
    // A folder that is made anew at the same path often gets the same inode too, but it is younger.
    const original = [...foldersUpFrom(here), ...originals.filter((path) => isWithin(here, path))].find((path) => {
      const { dev, ino, birthtimeMs } = statSync(path);
      const isSame = ({ paths, device, inode = ino }: SavedFolder): boolean =>
        inode === ino && (paths.includes(path) || device === dev);
      return !(birthtimeMs > endedAt) && folders.some(isSame);
    });
    if (original) {
      throw new UsageError(
        `--replay would change ${original}, the folder that the session was recorded in. Start it in a fresh copy ` +
          "outside that folder, or pass --replay-in-place if this one holds nothing that you need",
      );
    }
    for (const link of originals.length > 0 ? linksIn(here) : []) {
      if (!this.isOriginal(real(resolve(dirname(link), readlinkSync(link))))) continue;
      throw new UsageError(`--replay: ${link} is a link into the recorded run's folder; point it into this one`);
    }
  }

  /** With this folder wherever a string names the recorded one. */
  moved<Value>(value: Value): Value {
    const { pattern, here } = this;
    return pattern ? mapStrings(value, (text) => text.replace(pattern, () => here)) : value;
  }

  /** Why a call with these arguments, once they are moved, could still do harm outside this folder. */
  dangerIn(args: unknown): string | undefined {
    const { here, pattern } = this;
    const moved = this.moved(args);
    const { path, command, ...rest } = Object(moved);
    if (pattern && here.search(NEEDS_QUOTES) >= 0 && !isDeepStrictEqual(moved, args)) {
      return `a shell would misread ${here} in the recorded folder's place; give the copy a plainer path`;
    }
    if (this.originals.length === 0) return undefined;
    const script = typeof command === "string" ? command : "";
    const bases = [here];
    for (const [, word = ""] of script.matchAll(CHANGE_OF_FOLDER)) bases.push(placeOf(bases.at(-1) ?? here, word));
    // What is written may be a script.
    const found = [script.match(WORD), script.match(QUOTED_WORD), JSON.stringify(rest).match(ABSOLUTE_PATH)];
    const words = new Set([String(path ?? "."), ...found.flatMap((some) => some ?? [])]);
    const way = [...words].find((word) => bases.some((base) => this.isOriginal(placeOf(base, word))));
    return way && `${way} leads into the recorded run's folder; replay where that path leads to the copy, or nowhere`;
  }

  private isOriginal(path: string): boolean {
    return !isWithin(this.here, path) && this.originals.some((folder) => isWithin(folder, path));
  }
}
