/** All servers of a run. This module and what it imports, the client library included, are loaded on demand. */

import type { McpServerEvent } from "../shapes/events.ts";
import type { McpHost, ToolDefinition } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import type { ServerConfig } from "./config.ts";
import { Server } from "./server.ts";
import { defineTools, namesOf } from "./tools.ts";

export interface Servers {
  tools: Promise<ToolDefinition[]>;
  close(): Promise<unknown>;
}

/** They start side by side. Their tools keep the configuration's order, so that every run sends the same prompt. */
export function startServers(
  configs: ServerConfig[],
  { cwd, fitImage }: McpHost,
  emit: (event: McpServerEvent) => void,
): Servers {
  const offered = new Map<string, string[]>();
  function report(
    { name, required }: ServerConfig,
    status: McpServerEvent["status"],
    error: string | null = null,
  ): void {
    // A loss during the start is told as part of that.
    if (status === "disconnected" && !offered.has(name)) return;
    const tools = offered.get(name) ?? [];
    emit({ type: "mcp_server", server: name, status, required: Boolean(required), tools, error });
  }
  const servers = configs.map((config) => new Server(config, cwd, (status, error) => report(config, status, error)));

  async function listTools(): Promise<ToolDefinition[]> {
    const starts = servers.map((server) => ({ server, listed: server.start() }));
    await Promise.allSettled(starts.map(({ listed }) => listed));
    const all: ToolDefinition[] = [];
    for (const { server, listed } of starts) {
      try {
        const tools = defineTools(server, await listed, new Set(namesOf(all)), fitImage);
        all.push(...tools);
        offered.set(server.config.name, namesOf(tools));
        report(server.config, "connected");
      } catch (error) {
        report(server.config, "failed", messageOf(error));
      }
    }
    return all;
  }
  return { tools: listTools(), close: () => Promise.all(servers.map((server) => server.close())) };
}
