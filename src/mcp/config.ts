/** Reads `mcp.json`, in the newer pi's format with two additions: `"type": "sse"` and `"required"`. */

import { exec } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { readConfigFile } from "../config/config-file.ts";
import { keepEntrySecret, keepValueSecret } from "../keys/mcp-entries.ts";
import { warn } from "../output/streams.ts";
import { attempt } from "../util/attempt.ts";
import { messageOf } from "../util/errors.ts";

export const STATELESS_PROTOCOL = "2026-07-28";

export interface ServerEntry {
  type?: string;
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  cwd?: string;
  url?: string;
  headers?: Record<string, string>;
  timeout?: number;
  protocol?: string;
  enabled?: boolean;
  required?: boolean;
  exposure?: string;
  toolExposure?: Record<string, string>;
}

export interface ServerConfig extends ServerEntry {
  name: string;
  /** Why the entry cannot be used. Its other fields are then unchecked. */
  problem?: string;
}

type Rule = [expected: string, holds: (value: unknown) => boolean];

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const isText = (value: unknown): value is string => typeof value === "string";

function isHttpUrl(value: unknown): boolean {
  if (!isText(value) || !URL.canParse(value)) return false;
  const { protocol, username, password } = new URL(value);
  return /^https?:$/.test(protocol) && !username && !password;
}

const oneOf = (...words: string[]): Rule => [`one of ${words.join(", ")}`, (value) => words.includes(value as string)];
const mapTo = ([expected, holds]: Rule): Rule => [
  `an object whose values are each ${expected}`,
  (value) => isObject(value) && Object.values(value).every(holds),
];

const TEXT: Rule = ["a string", isText];
const SWITCH: Rule = ["true or false", (value) => typeof value === "boolean"];
const EXPOSURE = oneOf("direct", "hidden", "codemode", "deferred", "codemode-deferred");

const COMMON_FIELDS = {
  type: oneOf("stdio", "http", "streamable-http", "sse"),
  timeout: ["a number of seconds above 0", (value) => typeof value === "number" && value > 0],
  protocol: oneOf("auto", STATELESS_PROTOCOL),
  enabled: SWITCH,
  required: SWITCH,
  description: TEXT,
  exposure: EXPOSURE,
  toolExposure: mapTo(EXPOSURE),
} satisfies Record<string, Rule>;
const STDIO_FIELDS: Record<string, Rule> = {
  ...COMMON_FIELDS,
  command: TEXT,
  args: ["a list of strings", (value) => Array.isArray(value) && value.every(isText)],
  env: mapTo(TEXT),
  cwd: TEXT,
};
const HTTP_FIELDS: Record<string, Rule> = {
  ...COMMON_FIELDS,
  url: ["an http or https URL, without a user name or password", isHttpUrl],
  headers: mapTo(TEXT),
};

/** All that a project may change about one of the user's servers without defining it anew. */
const OVERRIDES = ["enabled", "exposure", "toolExposure"];
const FILE_KEYS = ["mcpServers", "$schema"];

export const isStdio = ({ type, url }: ServerEntry): boolean => (type ? type === "stdio" : url === undefined);

/** Values are never quoted, since they may be keys. */
function problemWith(name: string, entry: ServerEntry): string | undefined {
  if (!/^[\w-]+$/.test(name)) return "its name may hold only letters, digits, _ and -";
  const fields = isStdio(entry) ? STDIO_FIELDS : HTTP_FIELDS;
  for (const [key, value] of Object.entries(entry)) {
    const rule = Object.hasOwn(fields, key) ? fields[key] : undefined;
    if (rule && !rule[1](value)) return `"${key}" must be ${rule[0]}`;
    const advice = key === "oauth" || key === "auth" ? '; send a token in "headers"' : "";
    if (!rule && entry.enabled !== false)
      warn(`MCP server "${name}": "${key}" is not supported and is ignored${advice}`);
  }
  if (isStdio(entry) ? entry.command : entry.url) return undefined;
  return entry.type
    ? `type ${entry.type} needs "${isStdio(entry) ? "command" : "url"}"`
    : 'it needs "command" or "url"';
}

function check(name: string, entry: unknown, path: string): ServerConfig {
  if (!isObject(entry)) return { name, problem: `its entry must be an object, in ${path}` };
  const problem = problemWith(name, entry);
  return { ...entry, name, problem: problem && `${problem}, in ${path}` };
}

function entriesOf(path: string): [name: string, entry: unknown][] {
  try {
    const file: { mcpServers?: unknown } = readConfigFile(path) ?? {};
    const { mcpServers = {} } = file;
    if (!isObject(mcpServers)) throw new Error(`"mcpServers" in ${path} must be an object`);
    for (const key of Object.keys(file)) {
      if (!FILE_KEYS.includes(key)) warn(`"${key}" in ${path} is not supported and is ignored`);
    }
    return Object.entries(mcpServers);
  } catch (error) {
    // A typing error must not turn a required server into an optional one.
    if (/"required"\s*:\s*true/.test(attempt(() => readFileSync(path, "utf8")) ?? "")) throw error;
    warn(`the MCP servers in ${path} are not started: ${messageOf(error)}`);
    return [];
  }
}

const isOverride = (entry: unknown): entry is ServerEntry =>
  isObject(entry) && Object.keys(entry).every((key) => OVERRIDES.includes(key));

/** The model can read the file, whether or not a server is started. */
export function keepFileSecret(path: string): void {
  // A run that uses the file says what is wrong with it.
  const { mcpServers } = Object(attempt(() => readConfigFile(path)));
  for (const [name, entry] of Object.entries(Object(mcpServers))) keepEntrySecret(name, entry);
}

/** The enabled servers, in the order of the files. Those that cannot be used have a `problem`. */
export function readServers(paths: string[]): ServerConfig[] {
  const entries = new Map<string, { entry: unknown; path: string }>();
  for (const path of paths) {
    for (const [name, entry] of entriesOf(path)) {
      const base = entries.get(name)?.entry;
      entries.set(name, { entry: isOverride(entry) && isObject(base) ? { ...base, ...entry } : entry, path });
    }
  }
  const servers = [...entries]
    .map(([name, { entry, path }]) => check(name, entry, path))
    .filter(({ enabled }) => enabled !== false);
  const prefixOf = ({ name }: ServerConfig): string => name.replaceAll("-", "_");
  return servers.map((server) => {
    const first = servers.find((other) => prefixOf(other) === prefixOf(server));
    const problem = `its tools would have the names of "${first?.name}"'s; rename one of the two`;
    return first === server ? server : { ...server, problem };
  });
}

function matches(pattern: string, name: string): boolean {
  const literals = pattern.split("*").map((literal) => literal.replace(/\W/g, "\\$&"));
  return new RegExp(`^${literals.join(".*")}$`).test(name);
}

/** A tool's own name counts before any pattern, the first pattern before the rest, and the server's setting last. */
export function isHidden({ exposure, toolExposure = {} }: ServerEntry, tool: string): boolean {
  const rules = Object.entries(toolExposure);
  const rule = rules.find(([name]) => name === tool) ?? rules.find(([pattern]) => matches(pattern, tool));
  return (rule?.[1] ?? exposure) === "hidden";
}

const COMMAND_TIMEOUT_MS = 10_000;
const REFERENCE = /\$(?:([$!])|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})/g;

async function outputOf(command: string, name: string, signal: AbortSignal): Promise<string> {
  const running = promisify(exec)(command, { timeout: COMMAND_TIMEOUT_MS, killSignal: "SIGKILL", signal });
  running.child.stdin?.end();
  const output = await running.then(
    ({ stdout }) => stdout.trim(),
    () => "",
  );
  if (!output) throw new Error(`the command for ${name} failed or printed nothing`);
  return output;
}

const withVariables = (template: string, name: string): string =>
  template.replace(REFERENCE, (_reference, escaped?: string, bare?: string, braced?: string) => {
    if (escaped) return escaped;
    const variable = bare ?? braced ?? "";
    const value = process.env[variable];
    if (!value) throw new Error(`${name} needs the variable ${variable}, which is not set`);
    keepValueSecret(variable, value, "the environment");
    return value;
  });

/** A value is `!command`, or a text with `$NAME` and `${NAME}` in it, where `$$` and `$!` stand for `$` and `!`. */
export async function resolveValues(
  server: string,
  templates: Record<string, string> = {},
  signal: AbortSignal,
): Promise<Record<string, string>> {
  const values: Record<string, string> = {};
  for (const [name, template] of Object.entries(templates)) {
    const value = template.startsWith("!")
      ? await outputOf(template.slice(1), name, signal)
      : withVariables(template, name);
    keepValueSecret(name, value, `MCP server ${server}`);
    values[name] = value;
  }
  return values;
}
