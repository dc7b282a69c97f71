/** What the user asked for, once `cli` has parsed it. */

import type { ImageContent } from "../shapes/types.ts";
import type { Options, PI_FLAGS } from "./options.ts";

type FlagValue<Kind> = Kind extends "switch" ? true : Kind extends "list" ? string[] : string;
export type PiFlags = { readonly [Name in keyof typeof PI_FLAGS]?: FlagValue<(typeof PI_FLAGS)[Name]["kind"]> };

export interface CommandLine {
  flags: PiFlags;
  options: Options;
  messages: string[];
  files: string[];
  /** Flags that we do not know, for extensions to claim. */
  extensionFlags: Map<string, string | boolean>;
  /** The options that a flag or a variable set. */
  given: ReadonlySet<keyof Options>;
  warnings: string[];
}

export interface Prompt {
  text: string;
  images?: ImageContent[];
  /** What the first prompt was made of: the text that was typed or piped in, and the attached files' paths. */
  source?: { words: string; files: string[] };
}

/** Words of ours that start a turn. */
export interface Note {
  customType: string;
  content: string;
}

/** A replay that never hands over, and so has no server. */
export const isWholeReplay = ({ options }: CommandLine): boolean =>
  options.replay !== "" && options.replayTurns === undefined;

export const commaList = (text: string | undefined): string[] | undefined =>
  text
    ?.split(",")
    .map((item) => item.trim())
    .filter(Boolean);

/** `+name` adds a tool to the default ones, and `-name` takes one away. */
export const isToolModifier = (entry: string): boolean => /^[+-]/.test(entry);
