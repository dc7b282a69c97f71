/** Shorter keys are placeholders such as "none" or "lm-studio", and hiding them would garble ordinary text. */
const SHORTEST_KEY = 12;
/** A server's error may echo any key, and little is lost by garbling one. */
const SHORTEST_KEY_IN_ERRORS = 6;
const KEY_VARIABLE = /(API_KEY|OAUTH_TOKEN|^(HF|GH|GITHUB|COPILOT_GITHUB)_TOKEN|^AWS_(SECRET|SESSION|BEARER)_\w+)$/;
const KEY_HEADER = /auth|key|token|secret|cookie/i;

const secrets = new Set<string>();

export function keepSecret(value: string | undefined): void {
  if (value && value.length >= SHORTEST_KEY_IN_ERRORS) secrets.add(value).add(JSON.stringify(value).slice(1, -1));
}

export function keepSecretHeaders(headers: Record<string, string> = {}): void {
  for (const [name, value] of Object.entries(headers)) {
    if (KEY_HEADER.test(name)) keepSecret(value.replace(/^(Bearer|Basic) /i, ""));
  }
}

export function keepSecretVariables(env: NodeJS.ProcessEnv): void {
  for (const name of Object.keys(env)) if (KEY_VARIABLE.test(name)) keepSecret(env[name]);
}

export function redact(text: string, shortest = SHORTEST_KEY): string {
  let clean = text;
  for (const secret of secrets) if (secret.length >= shortest) clean = clean.replaceAll(secret, "[redacted]");
  return clean;
}

export const redactError = (text: string): string => redact(text, SHORTEST_KEY_IN_ERRORS);
