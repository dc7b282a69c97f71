/** What two jobs were run with, where it differs. Values are compared whole, and shown only where that is safe. */
import type { Setting, Trial } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { excerpt, type Fields, fieldsOf } from "../read/fields.ts";
import type { Setup } from "../read/harbor.ts";

const NOT_SHOWN = "(not shown)";
/** A job's trials usually agree, but a resumed job may not. */
const MOST_VALUES = 3;
const DEEPEST_OPTION = 6;

/** In a name or a value. `max_tokens` and `tokenizer` are no secrets. */
const SECRET =
  /key|secret|token(?!s|iz|.?budget|.?limit)|passw|pwd|(?<![a-z])(?:pass|pw|pat|pin)(?![a-z])|credential|auth|bearer|cookie|header/i;
/** A name, number, path or address, or a list of them. Prompts and commands have spaces. */
const PLAIN = /^[\w.,:/+~-]{1,100}$/;
/** Model names and versions break into short words; keys do not. */
const RANDOM = /(?=[a-z]*\d)[a-z\d]{16}|[a-z]{24}|[\da-f]{8}-[\da-f]{4}-/i;
/** Any other variable may hold a password under any name. */
const OPTION_VARIABLE = /^env\.(?:PI_\w+|\w+_BASE_URL)$/;
const SWITCH_OR_SMALL_NUMBER = /^(?:true|false|\d{1,3}|\d\.\d{1,3})$/i;

/** What `agent_info` says better, and what cannot change a result. */
const IGNORED = new Set([
  "name",
  "import_path",
  "model_name",
  "n_concurrent",
  "concurrency_group",
  "include_logs",
  "exclude_logs",
  "kwargs.version",
]);
const JOB_SETTING = /timeout_multiplier$|^extra_instruction/;
const SANDBOX_SETTING = /^(?:type|import_path|override_\w+)$/;

type Entry = [name: string, value: string];

function flatten(name: string, value: unknown, depth = 0): Entry[] {
  if (value === null || value === undefined || value === "" || IGNORED.has(name)) return [];
  if (typeof value !== "object") return [[name, String(value)]];
  // A list of words stays whole: in ["--api-key", "x"] only the first says what the second is.
  if (Array.isArray(value) && value.every((item) => typeof item !== "object")) return flatten(name, value.join(","));
  if (depth === DEEPEST_OPTION) return [];
  return Object.entries(value).flatMap(([key, inner]) => flatten(name ? `${name}.${key}` : key, inner, depth + 1));
}

const matching = (fields: Fields, names: RegExp): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => names.test(name)));

function entriesOf({ config }: Setup): Entry[] {
  const options = flatten("", fieldsOf(config.agent)).map(
    ([name, value]): Entry => [name.replace(/^kwargs\./, ""), value],
  );
  const rest = {
    ...matching(config, JOB_SETTING),
    environment: matching(fieldsOf(config.environment), SANDBOX_SETTING),
  };
  return [...options, ...flatten("", rest)].filter(([name]) => !SECRET.test(name));
}

/** An address loses its user, password and query. */
function withoutLogin(value: string): string {
  if (!/^https?:/.test(value) || !URL.canParse(value)) return value;
  const { origin, pathname } = new URL(value);
  return origin + pathname;
}

function shown(name: string, value: string): string {
  if (name.startsWith("env.") && !OPTION_VARIABLE.test(name) && !SWITCH_OR_SMALL_NUMBER.test(value)) return NOT_SHOWN;
  const text = withoutLogin(value);
  return PLAIN.test(text) && !SECRET.test(text) && !RANDOM.test(text) ? excerpt(text) : NOT_SHOWN;
}

function differing(a: Entry[], b: Entry[], show: (name: string, value: string) => string): Setting[] {
  const [inA, inB] = [groupBy(a, ([name]) => name), groupBy(b, ([name]) => name)];
  const valuesOf = (entries: Entry[] = []): string[] => [...new Set(entries.map(([, value]) => value))].sort();
  return [...new Set([...inA.keys(), ...inB.keys()])].flatMap((name) => {
    const [before, after] = [valuesOf(inA.get(name)), valuesOf(inB.get(name))];
    if (JSON.stringify(before) === JSON.stringify(after)) return [];
    const listed = (values: string[]): string | null => {
      const texts = [...new Set(values.map((value) => show(name, value)))];
      return texts.length > MOST_VALUES ? "(various)" : texts.join(" or ") || null;
    };
    return [{ name: excerpt(name), a: listed(before), b: listed(after) }];
  });
}

const identityOf = ({ agent: { name, version, provider, model } }: Setup): Entry[] =>
  flatten("", { agent: name, version, provider, model });

/** Each pi has its own prompt and tools, so scores on two engines do not measure the same thing. */
export function differingEngines(a: Trial[], b: Trial[]): Setting[] {
  const engines = (trials: Trial[]): Entry[] => trials.flatMap(({ engine }) => flatten("engine", engine));
  const [inA, inB] = [engines(a), engines(b)];
  return inA.length > 0 && inB.length > 0 ? differing(inA, inB, (_name, value) => value) : [];
}

export function differingSettings(a: Setup[], b: Setup[]): Setting[] {
  // A job that Harbor did not record is not known to differ.
  if (a.length === 0 || b.length === 0) return [];
  return [
    ...differing(a.flatMap(identityOf), b.flatMap(identityOf), (_name, value) => value),
    ...differing(a.flatMap(entriesOf), b.flatMap(entriesOf), shown),
  ];
}
