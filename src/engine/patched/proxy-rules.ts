/** Bedrock's SDK has an HTTP client of its own, which gets the same proxy as every other request. */
import { proxyFor } from "../../transport/proxy-variables.ts";

export { namesAnyProxy } from "../../transport/proxy-variables.ts";

/** Empty for a direct connection. `scoped` holds one provider's own variables, which come first in either case. */
export function addressFor(target: string | URL, scoped: Record<string, string> = {}): string {
  if (!URL.canParse(target)) return "";
  const own = Object.entries(scoped).flatMap(([name, value]) => (value ? [[name.toLowerCase(), value]] : []));
  const proxy = proxyFor(new URL(target), { ...process.env, ...Object.fromEntries(own) });
  return proxy?.href ?? "";
}
