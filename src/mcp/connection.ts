/** One session with one server, from the handshake until it is lost or closed. */

import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import {
  type CallToolResult,
  Client,
  type Progress,
  ProtocolError,
  type StandardSchemaV1,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import manifest from "../../package.json" with { type: "json" };
import { toTimerMs, unlessAborted, within } from "../util/async.ts";
import { MEGABYTE } from "../util/text.ts";
import { isObject, STATELESS_PROTOCOL } from "./config.ts";

/** Twice what the newer pi takes in one message. */
const FLOOD_LIMIT = 32 * MEGABYTE;

/** What a transport tells about its server, beside the messages: how much it sends, and that it is gone. */
export class Watcher {
  private readonly controller = new AbortController();
  /** Aborts once the connection is of no more use. Its reason is an Error that says why. */
  readonly signal = this.controller.signal;
  private bytesSinceAnswer = 0;

  /** The first reason stands. */
  lost(reason: string): void {
    this.controller.abort(new Error(reason));
  }

  /** False once the server floods: with one endless message, or with many that answer nothing. */
  admits(bytes: number): boolean {
    this.bytesSinceAnswer += bytes;
    if (this.bytesSinceAnswer <= FLOOD_LIMIT) return true;
    this.lost(`it sent over ${FLOOD_LIMIT / MEGABYTE} MB without a whole answer`);
    return false;
  }

  answered(): void {
    this.bytesSinceAnswer = 0;
  }
}

export interface ConnectionSetup {
  transportFor(watcher: Watcher): Transport;
  cwd: string;
  timeoutSeconds: number;
  stateless: boolean;
  onToolsChanged(): void;
}

export interface CallOptions {
  signal: AbortSignal | undefined;
  onprogress(progress: Progress): void;
}

/** Progress restarts the time-out, but a call that only ever reports progress ends after this many of them. */
const TIMEOUTS_WITH_PROGRESS = 30;
const MOST_PAGES = 1000;

/** The library refuses a whole list for one tool whose schema leaves out `type`, which pi accepts. */
const UNCHECKED_PAGE: StandardSchemaV1<unknown, { tools?: unknown; nextCursor?: string | null }> = {
  "~standard": { version: 1, vendor: manifest.name, validate: (page) => ({ value: page as object }) },
};

const isTool = (tool: unknown): tool is Tool => isObject(tool) && typeof tool.name === "string";

export class Connection {
  readonly watcher = new Watcher();
  readonly lost = this.watcher.signal;
  private readonly client: Client;
  private readonly transport: Transport;
  private closing: Promise<void> | undefined;

  constructor(private readonly setup: ConnectionSetup) {
    const { cwd, stateless, onToolsChanged } = setup;
    this.transport = setup.transportFor(this.watcher);
    this.client = new Client(
      { name: manifest.name, version: manifest.version },
      {
        capabilities: { roots: {} },
        versionNegotiation: { mode: stateless ? { pin: STATELESS_PROTOCOL } : "legacy" },
        listChanged: { tools: { autoRefresh: false, onChanged: onToolsChanged } },
        logger: {},
      },
    );
    const roots = [{ uri: pathToFileURL(cwd).href, name: basename(cwd) }];
    this.client.setRequestHandler("roots/list", () => ({ roots }));
    this.lost.addEventListener("abort", () => void this.close());
  }

  get hasSession(): boolean {
    return this.transport.sessionId !== undefined;
  }

  private get timeout(): number {
    return toTimerMs(this.setup.timeoutSeconds);
  }

  private async answerTo<T extends object>(request: Promise<T>): Promise<T> {
    const answer = await unlessAborted(request, this.lost).finally(() => this.watcher.answered());
    if (!answer) throw this.lost.reason;
    return answer;
  }

  async open(): Promise<void> {
    const { client, transport, timeout } = this;
    // The library's time-out does not cover the wait for an SSE server's first event.
    const handshake = this.answerTo(client.connect(transport, { timeout }).then(() => client));
    if (!(await within(timeout, handshake))) throw new Error(`it did not answer within ${this.setup.timeoutSeconds} s`);
  }

  async listTools(): Promise<Tool[]> {
    if (!this.client.getServerCapabilities()?.tools) return [];
    const tools = new Map<string, Tool>();
    const followed = new Set<string>();
    let cursor: string | undefined;
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      const request = { method: "tools/list", params: cursor === undefined ? {} : { cursor } };
      const asked = this.answerTo(this.client.request(request, UNCHECKED_PAGE, { timeout: this.timeout }));
      // An empty cursor is a cursor, but some servers end their list with one, and refuse it.
      const page = await asked.catch((error) => {
        if (cursor === "" && error instanceof ProtocolError) return { tools: [], nextCursor: undefined };
        throw error;
      });
      if (!Array.isArray(page.tools) || !page.tools.every(isTool)) throw new Error("its list of tools is malformed");
      for (const tool of page.tools) tools.set(tool.name, tool);
      if (page.nextCursor == null || followed.has(page.nextCursor)) return [...tools.values()];
      cursor = page.nextCursor;
      followed.add(cursor);
    }
    throw new Error(`its list of tools has over ${MOST_PAGES} pages`);
  }

  call(tool: Tool, args: Record<string, unknown>, options: CallOptions): Promise<CallToolResult> {
    const { timeout, setup } = this;
    return this.answerTo(
      this.client.callTool(
        { name: tool.name, arguments: args },
        {
          ...options,
          timeout,
          resetTimeoutOnProgress: true,
          maxTotalTimeout: toTimerMs(setup.timeoutSeconds * TIMEOUTS_WITH_PROGRESS),
          // The model can use a result that breaks the server's own schema.
          toolDefinition: { ...tool, outputSchema: undefined },
        },
      ),
    );
  }

  close(): Promise<void> {
    this.closing ??= this.transport.close().catch(() => {});
    return this.closing;
  }
}
