import { OWN_FLAGS, type OwnFlag, PI_FLAGS, type PiFlag } from "../config/options.ts";
import type { ExtensionFlag } from "../shapes/types.ts";

type Row = [usage: string, help: string];

const USAGE_COLUMN = 36;

const section = (title: string, rows: Row[]): string =>
  rows.length === 0
    ? ""
    : `\n${title}\n${rows.map(([usage, help]) => `  ${usage.padEnd(USAGE_COLUMN)} ${help}\n`).join("")}`;

const ownRow = ({ flag, isSwitch, type, default: initial, help }: OwnFlag): Row =>
  isSwitch
    ? [`--${initial ? "no-" : ""}${flag}`, help]
    : [`--${flag} ${type.label}`, initial ? `${help} (default ${initial})` : help];

const piRow = ([name, { short, value, help }]: [string, PiFlag]): Row => [
  `--${name}${short ? `, ${short}` : ""} ${value ?? ""}`,
  help,
];

const extensionRow = ({ name, type, description }: ExtensionFlag): Row => [
  `--${name}${type === "string" ? " VALUE" : ""}`,
  description ?? "",
];

export const helpText = (extensionFlags: ExtensionFlag[]): string =>
  [
    "Usage: pi-headless --print [--mode json] [options] [@FILE...] [--] PROMPT...\n",
    "       pi-headless --report [--html FILE] PATH...\n",
    "       pi-headless install|remove|update|list [SOURCE]\n",
    section("Options shared with pi:", Object.entries<PiFlag>(PI_FLAGS).map(piRow)),
    section(
      "Options of pi-headless. Each can also be set as a variable, such as PI_HEADLESS_MAX_TURNS. A limit of 0 is off:",
      OWN_FLAGS.map(ownRow),
    ),
    section("Options of the loaded extensions:", extensionFlags.map(extensionRow)),
  ].join("");
