/** Compiles the user's JSON Schema into a condition on the answer. */
import { statSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { Ajv, type ErrorObject, type Options, type SchemaObject, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import Ajv04 from "ajv-draft-04";
import addFormats from "ajv-formats";
import { readConfigFile } from "../../config/config-file.ts";
import { warn } from "../../output/streams.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import { MEGABYTE, oneLine } from "../../util/text.ts";
import type { Condition } from "./finish-check.ts";
import { jsonIn } from "./json-answer.ts";

/** The fields that lead to the schema, in the structured outputs and the tools of OpenAI and Anthropic. */
const INNER_FIELDS = [
  "schema",
  "json_schema",
  "format",
  "response_format",
  "text",
  "output_config",
  "function",
  "parameters",
  "input_schema",
];
const WRAPPER_TYPES: unknown[] = ["json_schema", "function"];

const isObject = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Takes a schema out of the object that an API's request puts it in. Read as a schema, that object allows anything. */
function unwrapped(outer: object, ajv = new Ajv2020({ meta: false })): object {
  const fields = Object.entries(outer);
  const constrains = ([name, value]: [string, unknown]): boolean => {
    if (name === "type") return !WRAPPER_TYPES.includes(value);
    if (name === "format") return !isObject(value);
    return name !== "$comment" && name !== "id" && ajv.getKeyword(name) !== false;
  };
  if (fields.some(constrains)) return outer;
  const [, inner] = fields.find(([name, value]) => INNER_FIELDS.includes(name) && isObject(value)) ?? [];
  if (inner) return unwrapped(inner, ajv);
  const unknown = fields.flatMap(([name]) => (ajv.RULES.keywords[name] ? [] : JSON.stringify(name)));
  if (unknown.length === 0) return outer;
  throw new Error(`it would allow any answer, since JSON Schema has no keyword ${unknown.slice(0, 5).join(", ")}`);
}

/**
 * Runs synchronous work, such as a pattern that backtracks. Undefined where it runs out of time or of stack. Work that
 * a busy machine gave less than half of the time starts again, so that load alone fails nothing.
 */
function withinCpuTime<Result>(ms: number, work: () => Result): Result | undefined {
  const start = process.cpuUsage();
  do {
    try {
      return runInNewContext("work()", { work }, { timeout: ms });
    } catch (error) {
      if (error instanceof RangeError) return undefined;
      if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    }
  } while (process.cpuUsage(start).user / 1000 < ms / 2);
  return undefined;
}

type Validator = new (options: Options) => Ajv;

/** The model gets the schema with every request. */
const SIZE_LIMIT = MEGABYTE;
const MOST_ERRORS = 20;
const LONGEST_ERROR = 300;
/** Nothing else runs meanwhile, not even a signal's handler. A megabyte of JSON takes a few milliseconds. */
const VALIDATION_MS = 1000;

const TOO_HARD =
  "the answer could not be validated: most likely a long text in it does not match its pattern, or it is nested too deeply";

/** Draft 7 only added to draft 6. */
const DRAFTS: Record<string, Validator> = {
  "draft/2020-12": Ajv2020,
  "draft/2019-09": Ajv2019,
  "draft-07": Ajv,
  "draft-06": Ajv,
  "draft-04": Ajv04,
};

/** Patterns are often written for a looser engine, with escapes such as `\_` that the Unicode flag forbids. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const AJV_OPTIONS: Options = {
  strict: false,
  allErrors: true,
  ownProperties: true,
  // Or else the compiler itself tries the patterns on the names of properties.
  allowMatchingProperties: true,
  // Without it, 19.99 is no multiple of 0.01.
  multipleOfPrecision: 6,
  code: { regExp: Object.assign(regExp, { code: "regExp" }) },
};

/** A schema that names no draft is read by the newest one in which it is valid. */
function validatorsFor(uri: unknown): Validator[] {
  const named = /^https?:\/\/json-schema\.org\/(?:(.+)\/)?schema#?$/.exec(String(uri));
  if (uri === undefined || (named && !named[1])) return [...new Set(Object.values(DRAFTS))];
  const validator = DRAFTS[named?.[1] ?? ""];
  if (validator) return [validator];
  throw new Error(`its $schema is ${JSON.stringify(uri)}, not one of the drafts 4, 6, 7, 2019-09 and 2020-12`);
}

function compileWith(Draft: Validator, schema: SchemaObject, path: string): ValidateFunction {
  const notes: string[] = [];
  const note = (message: unknown): void => void notes.push(String(message).replace("strict mode: ", ""));
  const options = { ...AJV_OPTIONS, logger: { log: note, warn: note, error: note } };
  const validate = addFormats(new Draft(options)).compile(schema);
  // Ajv names an unknown keyword only in a mode in which an unknown format is an error.
  new Draft({ ...options, strictSchema: "log", validateFormats: false, validateSchema: false }).compile(schema);
  for (const text of notes) warn(`--output-schema ${path}: ${text}`);
  return validate;
}

function compile({ $schema, ...schema }: SchemaObject, path: string): ValidateFunction {
  if (schema.$async) throw new Error("$async is not JSON Schema");
  const errors: unknown[] = [];
  for (const Draft of validatorsFor($schema)) {
    try {
      return compileWith(Draft, schema, path);
    } catch (error) {
      errors.push(error);
    }
  }
  throw errors[0];
}

function read(path: string): SchemaObject {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new Error("there is no such file");
  if (stats.size > SIZE_LIMIT) throw new Error(`it is over the limit of ${SIZE_LIMIT / MEGABYTE} MB`);
  const schema = readConfigFile(path);
  if (!schema) throw new Error("it is empty");
  return unwrapped(schema);
}

/** Ajv's message leaves out which property is one too many, and which values are allowed. */
function describe({ instancePath, message, params }: ErrorObject): string {
  const { additionalProperty, unevaluatedProperty, allowedValues, allowedValue } = params;
  const detail = additionalProperty ?? unevaluatedProperty ?? allowedValues ?? allowedValue;
  const line = `${instancePath || "the answer"} ${message}${detail === undefined ? "" : `: ${JSON.stringify(detail)}`}`;
  return oneLine(line, LONGEST_ERROR);
}

function errorsIn(answer: string, validate: ValidateFunction): string[] {
  const json = jsonIn(answer);
  if ("error" in json) return [`the answer is not JSON: ${json.error}`];
  const isValid = withinCpuTime(VALIDATION_MS, () => validate(json.value));
  if (isValid) return [];
  if (isValid === undefined) return [TOO_HARD];
  const errors = validate.errors ?? [];
  const more = errors.length > MOST_ERRORS ? [`and ${errors.length - MOST_ERRORS} more`] : [];
  return [...errors.slice(0, MOST_ERRORS).map(describe), ...more];
}

/** `instruction` is for the system prompt. */
export function outputSchema(path: string): Condition & { instruction: string } {
  try {
    const schema = read(path);
    const validate = compile(schema, path);
    return {
      name: "schema",
      instruction: `When the task is done, your final answer must be only a JSON value that satisfies this JSON Schema:\n${JSON.stringify(schema)}`,
      advice: "Give your final answer again, as only JSON that satisfies the schema.",
      test(answer) {
        const errors = errorsIn(answer, validate);
        const problem = "the answer does not satisfy the JSON Schema";
        return { passed: errors.length === 0, output: errors.join("\n"), problem };
      },
    };
  } catch (error) {
    throw new UsageError(`--output-schema ${path} cannot be used: ${messageOf(error)}`);
  }
}
