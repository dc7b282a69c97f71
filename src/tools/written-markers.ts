/** Tells a call that would write one of our markers into a file from one that looks for it, or takes it out. */
import { statSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { basename, dirname, resolve } from "node:path";
import { attempt } from "../util/attempt.ts";
import { isFileName, type SimpleCommand, simpleCommandsOf } from "./shell-syntax.ts";

export interface Marker {
  text: string;
  index: number;
  path: string;
}

/** The shape of a cut's marker, whatever its figures and noun. */
const MARKER = /\[[^[\]\n]{0,80}\belided:? ([^[\]\n]{1,1024})\]/g;
const FOLDER = /^(\/.*)?\/pi-[A-Za-z0-9]{6}(?=\/|$)/;
const TEMPORARY_FOLDER = /\/(tmp|temp|shm|T)$/;

/** An earlier run's folder may be gone, or lie under another TMPDIR, where only its private mode tells it apart. */
function isOurs(folder: string): boolean {
  const parent = dirname(folder);
  if (TEMPORARY_FOLDER.test(parent) || [resolve(tmpdir()), homedir()].includes(parent)) return true;
  return attempt(() => statSync(folder).mode & 0o777) === 0o700;
}

const markersIn = (text: string): Marker[] =>
  [...text.matchAll(MARKER)].flatMap(({ 0: marker, 1: named = "", index }) => {
    const path = named.trim();
    const folder = FOLDER.exec(path)?.[0];
    return folder && isOurs(folder) ? { text: marker, index, path } : [];
  });

/** What pi's tools, and the usual ones of extensions and MCP servers, call the text that they put in a file. */
const NEW_TEXT = /^(contents?|(new|file|insert)_?(text|str|string|content))$/i;
const OLD_TEXT = /^old_?(text|str|string|content)$/i;

const ASSIGNMENT = /^(\w+)=(.*)$/s;
const WRAPPER = /^(sudo|env|command|exec|nohup|export|local)$/;
const SHELL = /^(ba|da|a|z|k)?sh$/;
const INTERPRETER = /^(python[\d.]*|node|perl|ruby|php)$/;
/** Programs whose output holds the text that they are given. */
const COPIES = /^(echo|printf|cat|tee|dd|sponge|head|tail|tr|sort|uniq)$/;
const WRITES_IN_CODE = /write|file_put_contents|appendFile|file ?=/i;
const SEARCHES_IN_CODE = /replace|sub!?\(|\.(find|index|includes|split|startswith)|[!=]=| not in /i;
/** The end of the code before a string that is being written, or that replaces something. */
const BEFORE_WRITTEN_STRING = /(write\w*\(([^()]*,)?|(replace\w*|sub)\([^()]*,)\s*\w?["'`]+[^"'`]*$/i;
/** The end of a sed script before text that it puts in: the second half of an `s`, or an `a`, `i` or `c`. */
const BEFORE_SED_TEXT = /(^|[\s;{\d$/])(s([/|#@,:!%~])((?!\3).)*\3((?!\3).)*|[aic][\\ ]\s*[^\n;]*)$/;
const LOOK_BACK = 400;

const firstMarker = (texts: string[]): Marker | undefined => texts.flatMap(markersIn)[0];

const markerAfter = (before: RegExp, text: string): Marker | undefined =>
  markersIn(text).find(({ index }) => before.test(text.slice(Math.max(0, index - LOOK_BACK), index)));

function writtenByCode(code: string, outputIsSaved: boolean): Marker | undefined {
  if (!outputIsSaved && !WRITES_IN_CODE.test(code)) return undefined;
  return SEARCHES_IN_CODE.test(code) ? markerAfter(BEFORE_WRITTEN_STRING, code) : firstMarker([code]);
}

function savesOutput(program: string, args: string[]): boolean {
  if (program === "dd") return args.some((arg) => arg.startsWith("of=") && isFileName(arg.slice("of=".length)));
  return /^(tee|sponge)$/.test(program) && args.some((arg) => !arg.startsWith("-") && isFileName(arg));
}

/** `input` is all the text that is known to reach its stdin. */
function writtenByProgram(program: string, args: string[], input: string[], saved: boolean): Marker | undefined {
  if (COPIES.test(program)) return saved ? firstMarker([args.join(" "), ...input]) : undefined;
  if (SHELL.test(program)) return [...args, ...input].map(writtenByCommand).find(Boolean);
  if (/^(patch|apply_patch)$/.test(program) || (program === "git" && args.includes("apply"))) {
    return firstMarker(input.flatMap((diff) => diff.match(/^\+.*/gm) ?? []));
  }
  const inPlace = args.some((arg) => /^(-[a-zA-Z]*i|--in-place)/.test(arg));
  if ((program === "sed" && (saved || inPlace)) || (program === "perl" && inPlace)) {
    const scripts = args.map((arg) => arg.replace(/\\([[\]/.])/g, "$1"));
    return scripts.map((script) => markerAfter(BEFORE_SED_TEXT, script)).find(Boolean);
  }
  return INTERPRETER.test(program) ? writtenByCode([...args, ...input].join("\n"), saved) : undefined;
}

function writtenByCommand(source: string): Marker | undefined {
  if (!source.includes("elided")) return undefined;
  /** Only those that hold a marker, and of their values only that. */
  const variables = new Map<string, string>();
  const expand = (text: string): string =>
    text.replace(/\$\{?(\w+)\}?/g, (reference, name: string) => variables.get(name) ?? reference);
  let fromPipe: string[] = [];

  const check = ({ words, input, toFile, piped }: SimpleCommand): Marker | undefined => {
    const start = words.findIndex((word) => !ASSIGNMENT.test(word) && !WRAPPER.test(word));
    for (const word of start < 0 ? words : words.slice(0, start)) {
      const [, name = "", value = ""] = ASSIGNMENT.exec(word) ?? [];
      const marker = firstMarker([value]);
      if (marker) variables.set(name, marker.text);
      else variables.delete(name);
    }
    const [path = "", ...args] = start < 0 ? [] : words.slice(start).map(expand);
    const [program, stdin] = [basename(path), [...input.map(expand), ...fromPipe]];
    fromPipe =
      piped && COPIES.test(program) ? [args.join(" "), ...stdin].filter((text) => text.includes("elided")) : [];
    return writtenByProgram(program, args, stdin, toFile || savesOutput(program, args));
  };
  return simpleCommandsOf(source).map(check).find(Boolean);
}

function writtenBy(args: unknown): Marker | undefined {
  const entries = typeof args === "object" && args !== null ? Object.entries(args) : [];
  const old = entries.find(([name]) => OLD_TEXT.test(name))?.[1];
  // An edit beside a marker that is in the file already has it on both sides.
  const isNew = ({ text }: Marker): boolean => typeof old !== "string" || !old.includes(text);
  return entries
    .map(([name, value]) => {
      if (typeof value !== "string") return writtenBy(value);
      if (name === "command") return writtenByCommand(value);
      return NEW_TEXT.test(name) ? markersIn(value).find(isNew) : undefined;
    })
    .find(Boolean);
}

/** The path in a marker that a call with these arguments would write, as far as can be told without running it. */
export const writtenMarkerPath = (args: unknown): string | undefined => writtenBy(args)?.path;
