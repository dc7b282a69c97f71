/** Loaded only where a proxy is named, since it brings a second copy of undici. */
import { type Dispatcher, Pool, ProxyAgent } from "undici";
import { CONNECT_TIMEOUT_MS } from "./http.ts";

const agents = new Map<string, Dispatcher>();

export function agentOf({ href, username, password }: URL): Dispatcher {
  const login = `${decodeURIComponent(username)}:${decodeURIComponent(password)}`;
  const agent =
    agents.get(href) ??
    new ProxyAgent({
      // undici always lets a SOCKS proxy resolve the name, and has one scheme for it.
      uri: href.replace(/^socks5h:/, "socks5:"),
      // undici itself sends no name that lacks a password.
      token: username ? `Basic ${Buffer.from(login).toString("base64")}` : undefined,
      // As curl does, only https is tunnelled: many proxies refuse CONNECT to other ports.
      proxyTunnel: false,
      // This client only opens tunnels, which is a part of connecting.
      clientFactory: (origin, options) => new Pool(origin, { ...options, headersTimeout: CONNECT_TIMEOUT_MS }),
    });
  agents.set(href, agent);
  return agent;
}
