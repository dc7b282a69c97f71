import type { CommandLine, Note, Prompt } from "../config/command-line.ts";
import { type Engine, startEngine } from "../engine/engine.ts";
import type { Mcp } from "../mcp/mcp.ts";
import { warn } from "../output/streams.ts";
import type { AgentMessage, OwnTools } from "../shapes/types.ts";
import { compressTool } from "../tools/compress-history.ts";
import { toTimerMs, within } from "../util/async.ts";
import { Host, type RunState } from "./host.ts";

/** The text of the last message, with the earlier pieces of an answer that was cut off and continued. */
function answerEnding(history: AgentMessage[]): string {
  const hasFailed = (message: AgentMessage): boolean =>
    message.role === "assistant" && ["error", "aborted"].includes(message.stopReason);
  const isPiece = (message: AgentMessage): boolean =>
    message.role === "assistant"
      ? message.stopReason === "length"
      : message.role === "custom" && ["nudge", "resume"].includes(message.customType);
  const messages = history.filter((message) => !hasFailed(message));
  const start = messages.slice(0, -1).findLastIndex((message) => !isPiece(message)) + 1;
  const texts = messages
    .slice(start)
    .map((message) =>
      message.role === "assistant" ? message.content.flatMap((block) => (block.type === "text" ? block.text : [])) : [],
    );
  const last = texts.pop() ?? [];
  return last.length === 0 ? "" : `${texts.flat().join("")}${last.join("\n")}\n`;
}

/** The engine with a host for its current session, which an extension may replace with another at any time. */
export class Conversation {
  /** Both are set by `open`. */
  host!: Host;
  engine!: Engine;

  private constructor(private readonly run: RunState) {}

  static async open(commandLine: CommandLine, run: RunState, mcp: Mcp): Promise<Conversation> {
    const conversation = new Conversation(run);
    const tools = commandLine.options.compressTool ? [compressTool(() => conversation.host.queueCompaction())] : [];
    const ownTools: OwnTools = async (host) => [...tools, ...(await mcp.tools(host))];
    conversation.engine = await startEngine(commandLine, ownTools, {
      emit: run.emit,
      idle: () => conversation.host.idle(),
      onStart(port) {
        conversation.host = new Host(port, run);
      },
      onEnd() {
        conversation.host.close();
        run.onSessionEnd();
      },
    });
    return conversation;
  }

  async ask(prompt: Prompt | Note | undefined): Promise<void> {
    await this.host.start(prompt);
    await this.settle();
  }

  async settle(): Promise<void> {
    for (let settled: Host | undefined; settled !== this.host; ) {
      settled = this.host;
      await settled.settle();
    }
  }

  async shutDown(): Promise<void> {
    const seconds = this.run.options.shutdownTimeout;
    const disposed = this.engine.shutDown().then(() => true);
    if (await (seconds > 0 ? within(toTimerMs(seconds), disposed) : disposed)) return;
    warn(`an extension's session_shutdown handler has not ended after ${seconds} s, and is left`);
  }

  /** As in pi, there is none where anything follows the model's last reply. */
  get answer(): string {
    return answerEnding(this.host.port.history.messages);
  }

  /** Passes over what an extension has added since. */
  get lastAnswer(): string {
    const { messages } = this.host.port.history;
    return answerEnding(messages.slice(0, messages.findLastIndex(({ role }) => role === "assistant") + 1));
  }
}
