import type { Note, Prompt } from "../config/command-line.ts";
import { isSystemUpdate } from "../context/own-words.ts";
import { type RunningEngine, startEngine } from "../engine/runtime.ts";
import type { Mcp } from "../mcp/mcp.ts";
import { warn } from "../output/streams.ts";
import { contentText } from "../shapes/content.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AssistantMessage, OwnTools, SessionEntry } from "../shapes/types.ts";
import { compressTool } from "../tools/compress-history.ts";
import { toTimerMs, unlessAborted, within } from "../util/async.ts";
import type { Ending } from "./ending.ts";
import { Host } from "./host.ts";
import type { RunState } from "./state.ts";
import { announceUnfinishedCommands, stopUnfinishedCommands } from "./unfinished-commands.ts";

/** The notes of ours that can stand between the pieces of an answer. */
const NOTES_WITHIN_ANSWER = ["nudge", "resume", "time_notice"];

const replyIn = (entry: SessionEntry | undefined): AssistantMessage | undefined =>
  entry?.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;

const isSaid = (entry: SessionEntry): boolean =>
  entry.type === "message"
    ? !hasFailed(entry.message) && !isSystemUpdate(entry.message)
    : entry.type === "custom_message" || entry.type === "branch_summary";

const isContinued = (entry: SessionEntry): boolean =>
  entry.type === "custom_message"
    ? NOTES_WITHIN_ANSWER.includes(entry.customType)
    : replyIn(entry)?.stopReason === "length";

/** A shorter text may come twice by chance. */
const SHORTEST_RESTART = 200;

/** A model that is told to go on may start again instead. */
const joined = (soFar: string, next: string): string =>
  soFar.length >= SHORTEST_RESTART && next.length > soFar.length && next.startsWith(soFar) ? next : soFar + next;

/**
 * The text of the reply that ends the branch, after the earlier pieces of an answer that was cut off and continued.
 * It is read from the entries, since a compaction may have taken it out of the history.
 */
function answerEnding(branch: SessionEntry[]): string {
  const said = branch.filter(isSaid);
  const last = contentText(replyIn(said.pop())?.content ?? [], "\n");
  const pieces = said.slice(said.findLastIndex((entry) => !isContinued(entry)) + 1);
  const texts = pieces.map((entry) => contentText(replyIn(entry)?.content ?? [], ""));
  return last && `${[...texts, last].reduce(joined)}\n`;
}

/** The engine with a host for its current session, which an extension may replace with another at any time. */
export class Conversation {
  /** Both are set by `open`. */
  host!: Host;
  engine!: RunningEngine;

  private constructor(private readonly run: RunState) {}

  static async open(engine: string, run: RunState, mcp: Mcp): Promise<Conversation> {
    const conversation = new Conversation(run);
    const tools = run.options.compressTool ? [compressTool(() => conversation.host.queueCompaction())] : [];
    const ownTools: OwnTools = async (host) => [...tools, ...(await mcp.tools(host))];
    conversation.engine = await startEngine(engine, run.commandLine, ownTools, {
      emit: run.emit,
      idle: () => conversation.host.idle(),
      onStart(port) {
        conversation.host = new Host(port, run);
      },
      onEnd() {
        conversation.host.close();
        run.transcript.closeOpenEvents();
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
    warn(`an extension's session_shutdown handler has not ended ${when}, so the run exits without it`);
  }

  /** As in pi, there is none where anything follows the model's last reply. */
  get answer(): string {
    return answerEnding(this.host.port.history.entries());
  }

  /** Passes over what an extension has added since. */
  get lastAnswer(): string {
    const branch = this.host.port.history.entries();
    return answerEnding(branch.slice(0, branch.findLastIndex(replyIn) + 1));
  }
}
