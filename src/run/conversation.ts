import type { CommandLine, Note, Prompt } from "../config/command-line.ts";
import type { Engine, RunningEngine } from "../engine/port.ts";
import type { Mcp } from "../mcp/mcp.ts";
import { warn } from "../output/streams.ts";
import type { OwnTools } from "../shapes/types.ts";
import { compressTool } from "../tools/compress-history.ts";
import { toTimerMs, unlessAborted, within } from "../util/async.ts";
import { answerEnding, lastAnswerIn } from "./answer.ts";
import type { Ending } from "./ending.ts";
import { Host, type RunState } from "./host.ts";
import { announceUnfinishedCommands, stopUnfinishedCommands } from "./unfinished-commands.ts";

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

  /** For a model that has finished: tells it once of the commands that still run, and then stops those that do. */
  async endCommands(): Promise<Ending | undefined> {
    const { options, emit, stop } = this.run;
    const note = options.maxNudges > 0 && this.host.mayTakeTurn ? announceUnfinishedCommands(emit) : undefined;
    const failure = note && (await this.ask(note));
    if (!failure && !stop.ending) await stopUnfinishedCommands(emit, "the model has finished");
    return failure;
  }

  async settle(): Promise<Ending | undefined> {
    for (;;) {
      const { host } = this;
      const failure = await host.settle();
      if (host === this.host) return failure;
    }
  }

  async shutDown(): Promise<void> {
    const { options, stop } = this.run;
    const [seconds, hurried] = [options.shutdownTimeout, stop.timeUp("shutdown")];
    const disposed = unlessAborted(
      this.engine.shutDown().then(() => true),
      hurried,
    );
    if (await (seconds > 0 ? within(toTimerMs(seconds), disposed) : disposed)) return;
    if (!this.engine.hasExtensions()) return;
    const when = hurried.aborted ? "in the moment that this stop allows" : `after ${seconds} s`;
    warn(`an extension's session_shutdown handler has not ended ${when}, and is left`);
  }

  /** As in pi, there is none where anything follows the model's last reply. */
  get answer(): string {
    return answerEnding(this.host.port.history.entries());
  }

  /** Passes over what an extension has added since. */
  get lastAnswer(): string {
    return lastAnswerIn(this.host.port.history.entries());
  }
}
