/** The model can read every key in the agent folder, and not only the one in use. */
import { readConfigFile } from "../config/config-file.ts";
import { inAgentDir } from "../config/paths.ts";
import { credentialsIn } from "./credentials.ts";
import { keepSecret } from "./secrets.ts";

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

export function keepConfiguredKeys(): void {
  for (const file of FILES) {
    try {
      keepAllIn(readConfigFile(inAgentDir(file)), "", file);
    } catch {
      // A run that uses the file says what is wrong with it.
    }
  }
}
