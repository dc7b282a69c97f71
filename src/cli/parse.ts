import { Parser } from "yargs/helpers";
import type { CommandLine, PiFlags } from "../config/command-line.ts";
import { FLAG_NAMES, type Options, OWN_FLAGS, type OwnFlag, PI_FLAGS, THINKING_LEVELS } from "../config/options.ts";
import { UsageError } from "../util/errors.ts";
import { sortWords } from "./words.ts";

const MODES = ["text", "json", "rpc"];

/** Every value stays the string that was typed, even one that looks like an option. */
function parseKnown(known: string[]): Record<string, string[] | undefined> {
  const parsed = Parser(known, {
    string: FLAG_NAMES,
    narg: Object.fromEntries(FLAG_NAMES.map((name) => [name, 1])),
    configuration: {
      "boolean-negation": false,
      "camel-case-expansion": false,
      "dot-notation": false,
      "nargs-eats-options": true,
      "parse-numbers": false,
    },
  });
  return Object.fromEntries(Object.entries(parsed).map(([name, values]) => [name, [values].flat()]));
}

const variableName = (flag: string): string => `PI_HEADLESS_${flag.replaceAll("-", "_").toUpperCase()}`;

const variablesOf = ({ flag, isSwitch }: OwnFlag): string[] => [
  variableName(flag),
  ...(isSwitch ? [variableName(`no-${flag}`)] : []),
  ...(flag === "compact-at-tokens" ? ["COMPACT_AT_TOKENS"] : []),
];

/** From its flag, or else from one of its variables. Undefined where neither is set. */
function readOption(option: OwnFlag, typed: string | undefined, env: NodeJS.ProcessEnv): unknown {
  const { flag, type } = option;
  const variable = typed === undefined ? variablesOf(option).find((name) => env[name]) : undefined;
  const text = variable ? env[variable] : typed;
  if (text === undefined) return undefined;
  const value = type.parse(text);
  if (value === undefined) {
    const source = variable ? `${variable} (--${flag})` : `--${flag}`;
    throw new UsageError(`${source} must be ${type.expected}, not ${JSON.stringify(text)}`);
  }
  return variable === variableName(`no-${flag}`) ? !value : value;
}

export function parseCommandLine(argv: string[], env: NodeJS.ProcessEnv): CommandLine {
  const { known, warnings, ...words } = sortWords(argv);
  // Passing over either would run another pi than the one that it names.
  if (words.extensionFlags.has("catalogue") || env.PI_HEADLESS_CATALOGUE) {
    throw new UsageError("--catalogue and PI_HEADLESS_CATALOGUE are gone: use --engine or PI_HEADLESS_ENGINE");
  }
  const given = parseKnown(known);
  // As in pi, a bad one of these is passed over.
  for (const [flag, allowed] of Object.entries({ thinking: THINKING_LEVELS, mode: MODES })) {
    for (const value of given[flag] ?? []) {
      if (!allowed.includes(value)) warnings.push(`ignoring --${flag} "${value}"; it takes ${allowed.join(", ")}`);
    }
    given[flag] = given[flag]?.filter((value) => allowed.includes(value));
  }

  const flags: PiFlags = Object.fromEntries(
    Object.entries(PI_FLAGS).flatMap(([name, { kind }]) => {
      const values = given[name] ?? [];
      return values.length === 0 ? [] : [[name, kind === "switch" || (kind === "list" ? values : values.at(-1))]];
    }),
  );
  const read = new Map(OWN_FLAGS.map((option) => [option.name, readOption(option, given[option.flag]?.at(-1), env)]));
  const options = Object.fromEntries(OWN_FLAGS.map((own) => [own.name, read.get(own.name) ?? own.default])) as Options;
  const set = [...read.keys()].filter((name) => read.get(name) !== undefined);
  // Mostly a value that a script failed to fill in, such as the command of a finish check.
  const empty = OWN_FLAGS.flatMap(variablesOf).filter((name) => env[name] === "");
  warnings.push(...empty.map((name) => `${name} is empty, so it has no effect`));
  const { freeze } = Object;
  return freeze({ ...words, flags: freeze(flags), options: freeze(options), given: new Set(set), warnings });
}
