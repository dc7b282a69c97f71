/** The keys that this process knows: where it learns them, and how it hides them in text. */

import { readConfigFile } from "../config/config-file.ts";
import { inAgentDir } from "../config/paths.ts";
import { credentialsIn, looksRandom } from "./credentials.ts";
import { KeyFinder, replaceFound } from "./finder.ts";

/** A shorter one would be found by chance. */
const SHORTEST_KEY = 6;
const KEY_VARIABLE =
  /(API_KEY|AUTH_TOKEN|^(HF|GH|GITHUB|COPILOT_GITHUB)_TOKEN|^(OPENAI|ANTHROPIC|AWS)_\w*(KEY|SECRET|TOKEN)|^AWS_BEARER_\w+)$/;
/** Lines of "Name: value", which the SDKs add to their requests. */
const HEADERS_VARIABLE = /^(OPENAI|ANTHROPIC)_CUSTOM_HEADERS$/;

/** A vendor's prefix, or what follows the name of an API key. Code has both, so the value must also look random. */
const KEY_SHAPE =
  /(?:(?<![\w-])|(?<=\\[nrt]))(?:sk-|(?<![+/])AIza|hf_|gsk_|xai-)[\w-]{16,}|(?<=[Bb]earer |(?:api|API|Api).?(?:key|KEY|Key)[=:] ?|[?&]key=)[\w.~+/-]{16,}/g;

export const REDACTED = "[redacted]";

/** Every key that this process has come to know. */
export const secrets = new KeyFinder();

/** `source` says where the key came from, as in "--api-key". A session names it in the key's place. */
export function keepSecret(value: string | undefined, source = "the configuration"): void {
  if (!value || value.length < SHORTEST_KEY) return;
  secrets.add({ value, source });
  secrets.add({ value: JSON.stringify(value).slice(1, -1), source });
}

/** Keeps the credentials among headers or variables. `owner` says whose they are, as in "provider openai". */
export function keepSecretHeaders(headers: Record<string, string> = {}, owner = "the configuration"): void {
  for (const [name, value] of Object.entries(headers)) {
    for (const credential of credentialsIn(name, value)) keepSecret(credential, `${name} of ${owner}`);
  }
}

export function keepSecretVariables(env: NodeJS.ProcessEnv): void {
  for (const name of Object.keys(env)) {
    if (KEY_VARIABLE.test(name)) keepSecret(env[name], `$${name}`);
    if (!HEADERS_VARIABLE.test(name)) continue;
    for (const [, header = "", value = ""] of env[name]?.matchAll(/^([^:\n]+):(.*)/gm) ?? []) {
      keepSecretHeaders({ [header]: value.trim() }, `$${name}`);
    }
  }
}

export const redact = (text: string): string => replaceFound(text, secrets.find(text), () => REDACTED);

/** Also hides keys that look like placeholders: an error may echo any key, and little is lost by garbling one. */
export const redactError = (text: string): string =>
  replaceFound(text, secrets.find(text, secrets.keys), () => REDACTED);

/** For a log that another run wrote, whose keys this process may not know. Stock pi hides none. */
export const redactLog = (text: string): string =>
  redact(text).replace(KEY_SHAPE, (shaped) => (looksRandom(shaped) ? REDACTED : shaped));

/** `redactLog` for every text in a value. Returns the value itself where it holds no key. */
export function hideKeysIn<Value>(value: Value): Value {
  if (typeof value === "string") return redactLog(value) as Value;
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value);
  const hidden = fields.map(([name, field]) => [redact(name), hideKeysIn(field)]);
  if (hidden.every(([name, field], at) => name === fields[at]?.[0] && field === fields[at]?.[1])) return value;
  return Array.isArray(value) ? (hidden.map(([, field]) => field) as Value) : Object.fromEntries(hidden);
}

const FILES = ["auth.json", "models.json", "mcp-auth.json"];
/** pi's names for the two tokens of a login. */
const LOGIN_TOKENS = ["access", "refresh"];
const VARIABLE = /^(?:Bearer )?(?:\$\{?(\w+)\}?|([A-Z][A-Z\d]*(?:_[A-Z\d]+)+))$/;

/** A command is not run for this, so its output is known only once it is the key in use. */
function keepValue(name: string, written: string, file: string): void {
  const [, referenced, bare] = VARIABLE.exec(written) ?? [];
  const variable = referenced ?? bare;
  const value = variable ? process.env[variable] : (process.env[written] ?? written);
  if (!value || written.startsWith("!")) return;
  for (const credential of credentialsIn(LOGIN_TOKENS.includes(name) ? "token" : name, value)) {
    keepSecret(credential, variable ? `$${variable}` : `${name} in ${file}`);
  }
}

function keepAllIn(value: unknown, name: string, file: string): void {
  if (typeof value === "string") keepValue(name, value, file);
  else if (value && typeof value === "object") {
    for (const [key, inner] of Object.entries(value)) keepAllIn(inner, Array.isArray(value) ? name : key, file);
  }
}

/** The model can read every key in the agent folder, and not only the one in use. */
export function keepConfiguredKeys(): void {
  for (const file of FILES) {
    try {
      keepAllIn(readConfigFile(inAgentDir(file)), "", file);
    } catch {
      // A run that uses the file says what is wrong with it.
    }
  }
}
