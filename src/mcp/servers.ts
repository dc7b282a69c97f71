/** All servers of a run. This module and what it imports, the client library included, are loaded on demand. */

import type { McpServerEvent } from "../shapes/events.ts";
import type { McpHost, ToolDefinition } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import type { ServerConfig } from "./config.ts";
import { Server } from "./server.ts";
import { defineTools } from "./tools.ts";

export class Servers {
  private readonly servers: Server[];
  private readonly offered = new Map<string, string[]>();

  constructor(
    configs: ServerConfig[],
    cwd: string,
    private readonly emit: (event: McpServerEvent) => void,
  ) {
    this.servers = configs.map(
      (config) =>
        new Server(config, cwd, {
          // A loss during the start is told as part of that.
          onLost: (error) => this.offered.has(config.name) && this.report(config, "disconnected", error),
          onReconnected: () => this.report(config, "connected", null),
        }),
    );
  }

  /** They start side by side. Their tools keep the configuration's order, so that every run sends the same prompt. */
  async start(fitImage: McpHost["fitImage"]): Promise<ToolDefinition[]> {
    const starts = this.servers.map((server) => ({ server, listed: server.start() }));
    await Promise.allSettled(starts.map(({ listed }) => listed));
    const all: ToolDefinition[] = [];
    for (const { server, listed } of starts) {
      try {
        const tools = defineTools(server, await listed, new Set([...this.offered.values()].flat()), fitImage);
        all.push(...tools);
        this.offered.set(
          server.config.name,
          tools.map(({ name }) => name),
        );
        this.report(server.config, "connected", null);
      } catch (error) {
        this.report(server.config, "failed", messageOf(error));
      }
    }
    return all;
  }

  async close(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.close()));
  }

  private report({ name, required }: ServerConfig, status: McpServerEvent["status"], error: string | null): void {
    const tools = this.offered.get(name) ?? [];
    this.emit({ type: "mcp_server", server: name, status, required: Boolean(required), tools, error });
  }
}
