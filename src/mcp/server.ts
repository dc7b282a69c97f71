/** One configured server over a whole run: connects to it, and again at the next call after it was lost. */
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type CallToolResult,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SseError,
  type Tool,
} from "@modelcontextprotocol/client";
import { expandHome } from "../config/paths.ts";
import { redactError } from "../keys/secrets.ts";
import { warn } from "../output/streams.ts";
import { messageOf } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { isHidden, isStdio, resolveValues, type ServerConfig, STATELESS_PROTOCOL } from "./config.ts";
import { type CallOptions, Connection, type ConnectionSetup } from "./connection.ts";
import { httpTransport } from "./http.ts";
import { StdioTransport } from "./stdio.ts";

const DEFAULT_TIMEOUT_SECONDS = 60;
/** For an HTTP server that is still coming up. */
const CONNECT_DELAYS_MS = [250, 1000];
const LONGEST_ERROR = 1500;
const ADVICE: Record<number, string> = {
  401: 'OAuth log-in is not supported; send a token in "headers"',
  405: '"type" must be "sse" for an SSE server, and only for that',
};

const statusOf = (error: unknown): number | undefined =>
  error instanceof SdkHttpError ? error.status : error instanceof SseError ? error.code : undefined;

function isTransient(error: unknown): boolean {
  const status = statusOf(error);
  if (status === undefined) return error instanceof SseError || (error instanceof TypeError && Boolean(error.cause));
  return status === 408 || status === 429 || status >= 500;
}

/** The protocol says 404. Many servers, the reference one among them, say 400. */
const isUnknownSession = (error: unknown): boolean => [400, 404].includes(statusOf(error) ?? 0);

export class Server {
  private readonly closed = new AbortController();
  /** The latest connection, in whatever state. */
  private latest: Connection | undefined;
  /** The connection that calls go to. Unset once it is lost. */
  private current: Promise<Connection> | undefined;
  private stateless: boolean;
  private toolNames = new Set<string>();

  constructor(
    readonly config: ServerConfig,
    private readonly cwd: string,
    private readonly onChange: (status: "connected" | "disconnected", reason?: string) => void,
  ) {
    this.stateless = config.protocol === STATELESS_PROTOCOL;
  }

  private get timeoutSeconds(): number {
    return this.config.timeout ?? DEFAULT_TIMEOUT_SECONDS;
  }

  /** Returns the tools that are not hidden. */
  async start(): Promise<Tool[]> {
    if (this.config.problem) throw new Error(this.config.problem);
    try {
      this.current = this.connect();
      const tools = await this.visibleTools(await this.current);
      this.toolNames = new Set(tools.map(({ name }) => name));
      return tools;
    } catch (error) {
      void this.close();
      throw new Error(this.explain(error));
    }
  }

  /** A call that may have run is never repeated. One that named a session unknown to the server has not run. */
  async call(tool: Tool, args: Record<string, unknown>, options: CallOptions): Promise<CallToolResult> {
    try {
      const connection = await this.connected();
      return await connection.call(tool, args, options).catch(async (error) => {
        if (!connection.hasSession || !isUnknownSession(error)) throw error;
        connection.watcher.lost("it no longer knows the session");
        return (await this.connected()).call(tool, args, options);
      });
    } catch (error) {
      if (options.signal?.aborted) throw new Error("Operation aborted");
      throw new Error(`MCP server "${this.config.name}" failed: ${this.explain(error)}`);
    }
  }

  async close(): Promise<void> {
    this.closed.abort();
    await this.latest?.close();
  }

  private async visibleTools(connection: Connection): Promise<Tool[]> {
    return (await connection.listTools()).filter(({ name }) => !isHidden(this.config, name));
  }

  private connected(): Promise<Connection> {
    if (!this.current) {
      this.current = this.connect();
      this.current.then(
        () => this.onChange("connected"),
        () => {
          this.current = undefined;
        },
      );
    }
    return this.current;
  }

  private async connect(): Promise<Connection> {
    for (const delay of CONNECT_DELAYS_MS) {
      try {
        return await this.negotiate();
      } catch (error) {
        if (!isTransient(error)) throw error;
        await sleep(delay);
      }
    }
    return this.negotiate();
  }

  /** The older handshake comes first, since some older servers fall silent after a request that they do not know. */
  private async negotiate(): Promise<Connection> {
    try {
      return await this.open(this.stateless);
    } catch (error) {
      if (this.stateless || !(error instanceof ProtocolError || statusOf(error) === 400)) throw error;
      const connection = await this.open(true).catch(() => Promise.reject(error));
      this.stateless = true;
      return connection;
    }
  }

  private async open(stateless: boolean): Promise<Connection> {
    const transportFor = await this.transportFactory();
    // A lost server may hold a port or a lock until it has gone.
    await this.latest?.close();
    this.closed.signal.throwIfAborted();
    const onToolsChanged = (): void => void this.warnOfNewTools(connection).catch(() => {});
    const { cwd, timeoutSeconds } = this;
    const connection: Connection = new Connection({ transportFor, cwd, timeoutSeconds, stateless, onToolsChanged });
    this.latest = connection;
    await connection.open();
    connection.lost.throwIfAborted();
    connection.lost.addEventListener("abort", () => {
      this.current = undefined;
      if (!this.closed.signal.aborted) this.onChange("disconnected", this.explain(connection.lost.reason));
    });
    return connection;
  }

  private async transportFactory(): Promise<ConnectionSetup["transportFor"]> {
    const { name, command = "", args = [], cwd = ".", env, url = "", headers, type } = this.config;
    const values = await resolveValues(name, isStdio(this.config) ? env : headers, this.closed.signal);
    if (!isStdio(this.config)) return (watcher) => httpTransport(new URL(url), values, type === "sse", watcher);
    const program = { command: expandHome(command), args: args.map(expandHome), env: values };
    return (watcher) => new StdioTransport({ ...program, cwd: resolve(this.cwd, expandHome(cwd)) }, watcher);
  }

  private async warnOfNewTools(connection: Connection): Promise<void> {
    const added = (await this.visibleTools(connection)).filter(({ name }) => !this.toolNames.has(name));
    if (added.length === 0) return;
    const names = added.map(({ name }) => name).join(", ");
    warn(`MCP server "${this.config.name}" has new tools, which are not offered in the middle of a run: ${names}`);
  }

  private explain(error: unknown): string {
    if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
      const { maxTotalTimeout } = (error.data ?? {}) as { maxTotalTimeout?: number };
      if (maxTotalTimeout) return `it reported progress for over ${maxTotalTimeout / 1000} s without an answer`;
      return `it did not answer within its timeout of ${this.timeoutSeconds} s`;
    }
    const status = statusOf(error);
    const advice = status && ADVICE[status] ? ` (${ADVICE[status]})` : "";
    const { cause } = error as Error;
    const words = cause
      ? `${messageOf(error)}: ${messageOf(cause) || (cause as NodeJS.ErrnoException).code}`
      : messageOf(error);
    return oneLine(redactError(status ? `HTTP ${status}${advice}: ${words}` : words), LONGEST_ERROR);
  }
}
