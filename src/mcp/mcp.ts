/** The run's handle on MCP, and the only module of this folder that every run loads. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { warn } from "../output/streams.ts";
import type { Emit, McpServerEvent } from "../shapes/events.ts";
import type { McpHost, ToolDefinition } from "../shapes/types.ts";
import { unlessAborted } from "../util/async.ts";
import type { Servers } from "./servers.ts";

export class Mcp {
  private servers: Servers | undefined;
  private started: Promise<ToolDefinition[]> | undefined;
  /** Events wait here until the transcript has its header. */
  private held: McpServerEvent[] | undefined = [];

  constructor(
    private readonly emit: Emit,
    private readonly stopped: AbortSignal,
  ) {}

  /** Starts the servers for the run's first session. Sessions that replace it get the same tools. */
  async tools(host: McpHost): Promise<ToolDefinition[]> {
    this.started ??= this.start(host);
    return (await unlessAborted(this.started, this.stopped)) ?? [];
  }

  /** Tells how the servers started, and throws if a required one did not. */
  announce(): void {
    const events = this.held ?? [];
    this.held = undefined;
    events.forEach(this.report);
    const missing = events.find(({ status, required }) => status === "failed" && required);
    if (missing) throw new Error(`the required MCP server "${missing.server}" did not start: ${missing.error}`);
  }

  async close(): Promise<void> {
    await this.servers?.close();
  }

  private readonly report = (event: McpServerEvent): void => {
    if (this.stopped.aborted) return;
    if (this.held) return void this.held.push(event);
    this.emit(event);
    const { server, status, error } = event;
    if (status === "failed") warn(`MCP server "${server}" did not start: ${error}`);
    if (status === "disconnected")
      warn(`MCP server "${server}" was lost, and is tried again when the model next calls it: ${error}`);
  };

  private async start(host: McpHost): Promise<ToolDefinition[]> {
    const { agentDir, cwd, approve, isOn } = host;
    const user = join(agentDir, "mcp.json");
    const inProject = join(cwd, ".pi", "mcp.json");
    const hasProjectFile = inProject !== user && existsSync(inProject);
    if (isOn && hasProjectFile && approve === undefined) {
      warn(`${inProject} is ignored; pass --approve to start its servers`);
    }
    const files = [user, ...(hasProjectFile && approve ? [inProject] : [])].filter(existsSync);
    if (files.length === 0) return [];

    const { keepFileSecret, readServers } = await import("./config.ts");
    files.forEach(keepFileSecret);
    const configs = isOn ? readServers(files) : [];
    if (configs.length === 0) return [];
    this.servers = (await import("./servers.ts")).startServers(configs, host, this.report);
    return this.servers.tools;
  }
}
