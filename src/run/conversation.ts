import type { CommandLine, Note, Prompt } from "../config/command-line.ts";
import { isSystemUpdate } from "../context/own-words.ts";
import type { Engine, RunningEngine } from "../engine/port.ts";
import type { Mcp } from "../mcp/mcp.ts";
import { warn } from "../output/streams.ts";
import { contentText } from "../shapes/content.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AgentMessage, OwnTools } from "../shapes/types.ts";
import { compressTool } from "../tools/compress-history.ts";
import { toTimerMs, within } from "../util/async.ts";
import type { Ending } from "./ending.ts";
import { Host, type RunState } from "./host.ts";

/** The text of the last message, with the earlier pieces of an answer that was cut off and continued. */
function answerEnding(history: AgentMessage[]): string {
  const isPiece = (message: AgentMessage): boolean =>
    message.role === "assistant"
      ? message.stopReason === "length"
      : message.role === "custom" && ["nudge", "resume"].includes(message.customType);
  const messages = history.filter((message) => !hasFailed(message) && !isSystemUpdate(message));
  const start = messages.slice(0, -1).findLastIndex((message) => !isPiece(message)) + 1;
  const textOf = (message: AgentMessage | undefined, separator: string): string =>
    message?.role === "assistant" ? contentText(message.content, separator) : "";
  const pieces = messages.slice(start, -1).map((message) => textOf(message, ""));
  const last = textOf(messages.at(-1), "\n");
  return last && `${pieces.join("")}${last}\n`;
}

/** The engine with a host for its current session, which an extension may replace with another at any time. */
export class Conversation {
  /** Both are set by `open`. */
  host!: Host;
  engine!: RunningEngine;

  private constructor(private readonly run: RunState) {}

  static async open(engine: Engine, commandLine: CommandLine, run: RunState, mcp: Mcp): Promise<Conversation> {
    const conversation = new Conversation(run);
    const tools = commandLine.options.compressTool ? [compressTool(() => conversation.host.queueCompaction())] : [];
    const ownTools: OwnTools = async (host) => [...tools, ...(await mcp.tools(host))];
    conversation.engine = await engine.start(commandLine, ownTools, {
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

  /** Returns why the model gave no answer, if it gave none. Without a prompt, goes on from where the history stopped. */
  async ask(prompt: Prompt | Note | undefined): Promise<Ending | undefined> {
    if (this.run.stop.ending) return undefined;
    await this.host.start(prompt);
    return this.settle();
  }

  async settle(): Promise<Ending | undefined> {
    for (;;) {
      const { host } = this;
      const failure = await host.settle();
      if (host === this.host) return failure;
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
