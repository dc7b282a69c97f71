/** Has the credentials in a server's entry redacted like keys. */
import { existsSync } from "node:fs";
import { delimiter, dirname, isAbsolute } from "node:path";
import { credentialsIn, credentialsInAddress } from "./credentials.ts";
import { keepSecret } from "./secrets.ts";

/** Also a list of paths, and a file that is yet to be written. A key in base64 may start with a slash too. */
function isPath(value: string): boolean {
  const [first = ""] = value.split(delimiter);
  if (/^(~|\.\.?)\//.test(first)) return true;
  return isAbsolute(first) && (existsSync(first) || (dirname(first) !== "/" && existsSync(dirname(first))));
}

export function keepValueSecret(name: string, value: string, owner: string): void {
  if (isPath(value)) return;
  for (const credential of credentialsIn(name, value)) keepSecret(credential, `${name || "argument"} of ${owner}`);
}

function keepArgumentsSecret(args: string[], owner: string): void {
  for (const [index, argument] of args.entries()) {
    const [, flag = "", attached] = /^--?([\w-]+)(?:=(.*))?$/s.exec(argument) ?? [];
    const flagBefore = /^--?([\w-]+)$/.exec(args[index - 1] ?? "")?.[1] ?? "";
    if (!flag) keepValueSecret(flagBefore, argument, owner);
    else if (attached) keepValueSecret(flag, attached, owner);
  }
}

const textsOf = (value: unknown): [string, string][] =>
  Object.entries(Object(value)).filter((entry): entry is [string, string] => typeof entry[1] === "string");

/** What is written in the entry, which may be unchecked. Values from a variable or a command are kept as they are read. */
export function keepEntrySecret(server: string, entry: unknown): void {
  const { args, env, headers, url, oauth } = Object(entry);
  const owner = `MCP server ${server}`;
  keepArgumentsSecret(
    textsOf(args).map(([, argument]) => argument),
    owner,
  );
  for (const [name, value] of [env, headers, oauth].flatMap(textsOf)) {
    if (!/^!|\$[{A-Za-z_]/.test(value)) keepValueSecret(name, value, owner);
  }
  for (const credential of typeof url === "string" ? credentialsInAddress(url) : []) {
    keepSecret(credential, `url of ${owner}`);
  }
}
