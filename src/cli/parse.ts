import { Parser } from "yargs/helpers";
import type { CommandLine, PiFlags } from "../config/command-line.ts";
import {
  flagName,
  type Options,
  OWN_OPTIONS,
  type OwnOption,
  PI_FLAGS,
  type PiFlag,
  SWITCH,
  VARIABLE_ALIASES,
  variableName,
} from "../config/options.ts";
import { UsageError } from "../util/errors.ts";
import { sortWords } from "./words.ts";

const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const MODES = ["text", "json", "rpc"];

/** Every value stays the string that was typed, even one that looks like an option. */
function parseKnown(known: string[]): Record<string, string[] | undefined> {
  const names = [...Object.keys(PI_FLAGS), ...Object.keys(OWN_OPTIONS).map(flagName)];
  const parsed = Parser(known, {
    string: names,
    narg: Object.fromEntries(names.map((name) => [name, 1])),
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

const negationOf = (flag: string, option: OwnOption<unknown>): string | undefined =>
  option.type === SWITCH ? variableName(`no-${flag}`) : undefined;

const variablesOf = (flag: string, option: OwnOption<unknown>): string[] =>
  [variableName(flag), negationOf(flag, option), VARIABLE_ALIASES[flag]].filter((name) => name !== undefined);

const variableFor = (flag: string, option: OwnOption<unknown>, env: NodeJS.ProcessEnv): string | undefined =>
  variablesOf(flag, option).find((name) => env[name]);

/** Mostly a value that a script failed to fill in, such as the command of a finish check. */
const emptyVariables = (env: NodeJS.ProcessEnv): string[] =>
  Object.entries<OwnOption<unknown>>(OWN_OPTIONS)
    .flatMap(([name, option]) => variablesOf(flagName(name), option))
    .filter((name) => env[name] === "");

function readOption(
  flag: string,
  option: OwnOption<unknown>,
  typed: string | undefined,
  env: NodeJS.ProcessEnv,
): unknown {
  const variable = variableFor(flag, option, env);
  const [source, text] = typed === undefined ? [variable, env[variable ?? ""]] : [`--${flag}`, typed];
  if (source === undefined || text === undefined) return option.default;
  const value = option.type.parse(text);
  if (value === undefined) {
    const name = typed === undefined ? `${source} (--${flag})` : source;
    throw new UsageError(`${name} must be ${option.type.expected}, not ${JSON.stringify(text)}`);
  }
  return source === negationOf(flag, option) ? !value : value;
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
    Object.entries<PiFlag>(PI_FLAGS).flatMap(([name, { kind }]) => {
      const values = given[name] ?? [];
      return values.length === 0 ? [] : [[name, kind === "switch" || (kind === "list" ? values : values.at(-1))]];
    }),
  );
  const options = Object.fromEntries(
    Object.entries<OwnOption<unknown>>(OWN_OPTIONS).map(([name, option]) => [
      name,
      readOption(flagName(name), option, given[flagName(name)]?.at(-1), env),
    ]),
  ) as Options;
  const set = Object.entries<OwnOption<unknown>>(OWN_OPTIONS)
    .filter(([name, option]) => given[flagName(name)] || variableFor(flagName(name), option, env))
    .map(([name]) => name as keyof Options);
  warnings.push(...emptyVariables(env).map((name) => `${name} is empty, so it has no effect`));
  const { freeze } = Object;
  return freeze({ ...words, flags: freeze(flags), options: freeze(options), given: new Set(set), warnings });
}
