/** pi's grammar depends on context in ways that yargs cannot express, so this pass hands it only the known flags. */

import { existsSync } from "node:fs";
import type { CommandLine } from "../config/command-line.ts";
import { OWN_FLAGS, PI_FLAGS, type PiFlag } from "../config/options.ts";
import { expandHome } from "../config/paths.ts";
import { UsageError } from "../util/errors.ts";

interface Words extends Pick<CommandLine, "messages" | "files" | "extensionFlags" | "warnings"> {
  /** Pairs of `--long-name` and value. */
  known: string[];
}

const ALIASES: Record<string, string> = { "-a": "--approve", "-na": "--no-approve" };

interface Spelling {
  name: string;
  kind: PiFlag["kind"];
  /** What a switch without a value means. */
  implied: string;
  /** Our switches also take `=true` and the like. */
  own: boolean;
}

function spellings(): Map<string, Spelling> {
  const table = new Map<string, Spelling>();
  for (const [name, { kind, short }] of Object.entries<PiFlag>(PI_FLAGS)) {
    for (const word of [`--${name}`, short ?? `--${name}`]) table.set(word, { name, kind, implied: "", own: false });
  }
  for (const { flag: name, isSwitch } of OWN_FLAGS) {
    table.set(`--${name}`, { name, kind: isSwitch ? "switch" : "value", implied: "true", own: true });
    if (isSwitch) table.set(`--no-${name}`, { name, kind: "switch", implied: "false", own: false });
  }
  return table;
}

const isBareWord = (word: string | undefined): word is string => word !== undefined && !/^[-@]/.test(word);

/** No option has white space in its name, so "- first step" is text. */
const isOption = (word: string): boolean => word.startsWith("-") && !/^[^=]*\s/.test(word);

const namesExistingFile = (word: string): boolean => /^@./.test(word) && existsSync(expandHome(word.slice(1)));

/** "@alice please look" is prose, while "@my notes.txt" names a file even when that is missing. */
function isFile(word: string): boolean {
  if (!word.startsWith("@")) return false;
  const path = word.slice(1);
  if (!/\s/.test(path) || namesExistingFile(word)) return true;
  return /^(\S+ \S+|[./~].*)\.\w{1,5}$/.test(path);
}

export function sortWords(argv: string[]): Words {
  const table = spellings();
  const words: Words = { known: [], messages: [], files: [], extensionFlags: new Map(), warnings: [] };
  const rest = [...argv];
  const takeBareWord = (): string | undefined => (isBareWord(rest[0]) ? rest.shift() : undefined);

  function valueFor(flag: string, { kind, implied, own }: Spelling, attached: string | undefined): string {
    if (kind === "switch") {
      if (attached !== undefined && !own) throw new UsageError(`${flag} takes no value`);
      return attached ?? implied;
    }
    const value = attached ?? (kind === "optional" ? (takeBareWord() ?? "") : rest.shift());
    if (value === undefined) throw new UsageError(`${flag} needs a value`);
    return value;
  }

  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    if (word === "--") {
      for (const file of rest.filter(namesExistingFile)) {
        words.warnings.push(`${file} is sent as text, since it follows --; put it before -- to attach the file`);
      }
      words.messages.push(...rest.splice(0));
    } else if (isFile(word)) {
      words.files.push(word.slice(1));
    } else if (!isOption(word)) {
      words.messages.push(word);
    } else {
      const [, flag = word, attached] = /^(--[^=]*)=(.*)$/s.exec(word) ?? [];
      const spelling = table.get(ALIASES[flag] ?? flag);
      if (spelling) words.known.push(`--${spelling.name}`, valueFor(flag, spelling, attached));
      else if (flag.startsWith("--")) words.extensionFlags.set(flag.slice(2), attached ?? takeBareWord() ?? true);
      else throw new UsageError(`Unknown option: ${word}. --help lists the options`);
      // Front matter right after --print is a prompt to pi.
      if (spelling?.name === "print" && rest[0]?.startsWith("---")) words.messages.push(...rest.splice(0, 1));
    }
  }
  return words;
}
