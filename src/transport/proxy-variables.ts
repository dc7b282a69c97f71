/** Which proxy the environment names for an address, by curl's rules. */
import { BlockList, isIP } from "node:net";
import { keepSecret } from "../keys/secrets.ts";
import { UsageError } from "../util/errors.ts";

const FOR_HTTP = ["http_proxy", "HTTP_PROXY"];
const FOR_HTTPS = ["https_proxy", "HTTPS_PROXY"];
const FOR_ALL = ["all_proxy", "ALL_PROXY"];
const SCHEMES = ["http:", "https:", "socks:", "socks5:", "socks5h:"];
/** For every kind of proxy but an https one. */
const DEFAULT_PORT = "1080";

type Variables = NodeJS.ProcessEnv;

const firstSet = (names: string[], env: Variables): string | undefined => names.find((name) => env[name]?.trim());

export const namesAnyProxy = (): boolean =>
  firstSet([...FOR_HTTP, ...FOR_HTTPS, ...FOR_ALL], process.env) !== undefined;

/** Without the brackets of an IPv6 address, or the dot that may end a name. */
const bareHost = (host: string): string => host.replace(/^\[|\]$|\.$/g, "");

function isInRange(address: string, range: string): boolean {
  const [, base = "", bits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  const [family, width] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  if (isIP(base) !== isIP(address) || Number(bits) > width) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(bits ?? width), family);
  return list.check(address, family);
}

/** Beyond curl, and as in pi, an entry may have a port or begin with `*.`. */
function covers(entry: string, target: URL): boolean {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (target.port || (target.protocol === "https:" ? "443" : "80"))) return false;
  const host = bareHost(target.hostname);
  if (isIP(host)) return isInRange(host, bareHost(name));
  return `.${host}`.endsWith(`.${bareHost(name).replace(/^\*?\./, "")}`);
}

function isExempt(target: URL, env: Variables): boolean {
  const list = (env.no_proxy || env.NO_PROXY || "").trim().toLowerCase();
  return list === "*" || list.split(/[\s,]+/).some((entry) => covers(entry, target));
}

function proxyIn(variable: string, env: Variables): URL {
  const value = env[variable]?.trim() ?? "";
  const address = value.includes("://") ? value : `http://${value}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  // The value is not repeated, since it may hold a password.
  if (!url?.hostname || !SCHEMES.includes(url.protocol)) {
    throw new UsageError(`$${variable} must name an http, https or socks5 proxy, such as http://proxy:3128`);
  }
  keepSecret(url.password, `$${variable}`);
  // A URL forgets a port that is its scheme's default.
  if (url.protocol !== "https:" && !url.port && !/:80(\/|$)/.test(address)) url.port = DEFAULT_PORT;
  return url;
}

/** The variable whose proxy carries requests to `target`; undefined where they go directly. */
export function proxyVariableFor(target: URL, env: Variables = process.env): string | undefined {
  // curl never reads HTTP_PROXY. pi does, unless http_proxy is set to nothing.
  const forHttp = env.http_proxy === "" ? [] : FOR_HTTP;
  const variable = firstSet([...(target.protocol === "https:" ? FOR_HTTPS : forHttp), ...FOR_ALL], env);
  return variable && !isExempt(target, env) ? variable : undefined;
}

export function proxyFor(target: URL, env: Variables = process.env): URL | undefined {
  const variable = proxyVariableFor(target, env);
  return variable ? proxyIn(variable, env) : undefined;
}
