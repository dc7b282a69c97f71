import { credentialsIn } from "./credentials.ts";
import { KeyFinder, replaceFound } from "./finder.ts";

/** A shorter one would be found by chance. */
const SHORTEST_KEY = 6;
const KEY_VARIABLE =
  /(API_KEY|AUTH_TOKEN|^(HF|GH|GITHUB|COPILOT_GITHUB)_TOKEN|^(OPENAI|ANTHROPIC|AWS)_\w*(KEY|SECRET|TOKEN)|^AWS_BEARER_\w+)$/;
/** Lines of "Name: value", which the SDKs add to their requests. */
const HEADERS_VARIABLE = /^(OPENAI|ANTHROPIC)_CUSTOM_HEADERS$/;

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
