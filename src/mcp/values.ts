/** Fills in a server's `env` and `headers`, and has the credentials among them redacted. */
import { exec } from "node:child_process";
import { promisify } from "node:util";
import { keepValueSecret } from "../keys/mcp-entries.ts";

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
