/** The life of a run: set up, ask each prompt, let everything settle, and say how it ended. */

import { setImmediate } from "node:timers/promises";
import type { CommandLine, Prompt } from "../config/command-line.ts";
import { OLDER_PI } from "../config/engines.ts";
import { IS_CHILD_PROCESS } from "../config/task-environment.ts";
import { chooseEngine } from "../engine/choice/choice.ts";
import { loginsSaved } from "../engine/models/logins.ts";
import { beforeExtension, onFirstExtension } from "../engine/patched/extension-calls.ts";
import type { Attachments } from "../engine/port.ts";
import { redact } from "../keys/secrets.ts";
import { Mcp } from "../mcp/mcp.ts";
import { drained, endErrLine, flushNow, say, seal, warn, writeOut } from "../output/streams.ts";
import { Transcript } from "../output/transcript.ts";
import { type AgentSettledEvent, SETTLED_ENTRY } from "../shapes/events.ts";
import { stopCommands } from "../tools/running.ts";
import { unlessAborted } from "../util/async.ts";
import { isBug, MissingKeyError, messageOf, UsageError } from "../util/errors.ts";
import type { Children } from "./children/children.ts";
import { Conversation } from "./conversation.ts";
import { crashed, type Ending, FINISHED, settledEvent } from "./ending.ts";
import type { Job } from "./job/job.ts";
import { newRunState, type RunState, warnIfWindowAssumed } from "./state.ts";
import { watchProcess } from "./stop.ts";

/** Called once pi's settings are known, since they say whether attached images are resized. */
type ReadPrompts = (attachments: Attachments) => Promise<Prompt[]>;

const isJob = ({ options, given }: CommandLine): boolean =>
  Boolean(options.finishCheck || options.outputSchema || options.outputLastMessage) ||
  options.restartable ||
  options.progress ||
  given.has("maxFinishTries");

/** A silent request has to be given up while there is still time to send it again. */
function withStallWithinDeadline(commandLine: CommandLine): CommandLine {
  const { options, given } = commandLine;
  if (options.deadline === 0 || given.has("stallTimeout")) return commandLine;
  const stallTimeout = Math.min(options.stallTimeout, options.deadline / 2);
  return Object.freeze({ ...commandLine, options: Object.freeze({ ...options, stallTimeout }) });
}

/** In place of a prompt, undefined goes on with an unfinished session. Returns why one got no answer. */
async function askEach(conversation: Conversation, prompts: (Prompt | undefined)[]): Promise<Ending | undefined> {
  for (const prompt of prompts) {
    const failure = await conversation.ask(prompt);
    if (failure) return failure;
  }
  return conversation.endCommands();
}

class Run {
  private readonly mcp: Mcp;
  private conversation: Conversation | undefined;
  private engineVersion: string;
  private children: Children | undefined;
  private job: Job | undefined;
  /** False for a job that had completed already, whose session stays as it is. */
  private hasBegun = false;
  private exitCode: number | undefined;

  constructor(
    private readonly state: RunState,
    private readonly readPrompts: ReadPrompts,
  ) {
    this.engineVersion = state.options.engine || OLDER_PI;
    this.mcp = new Mcp(state.emit, state.stop.signal);
  }

  async execute(): Promise<number> {
    const { commandLine, stop, options, meter, answered } = this.state;
    if (options.timeNotice && options.deadline === 0) warn("--time-notice has no effect without --deadline");
    watchProcess(stop, options.deadline, () => this.conversation?.engine.hasExtensions() ?? true);
    const ending = await unlessAborted(this.converse().catch(this.explain), stop.timeUp("settling"));
    // Children say what they have lost as they stop.
    if (this.children && stop.ending?.reason === "deadline")
      await unlessAborted(this.children.dismiss(), stop.timeUp("settling"));
    const blamed = meter.lostTime.blame(stop.ending ?? this.children?.head?.limitMet() ?? ending ?? FINISHED);
    const { ending: decided, answer } = this.job?.end(blamed) ?? {
      ending: blamed,
      answer: blamed.reason === "finished" && redact(this.conversation?.answer ?? ""),
    };
    // The deadline came before the job could open, and the run exits 0 all the same.
    if (decided.reason === "deadline" && !this.job && options.outputLastMessage)
      new (await import("./job/answer-file.ts")).AnswerFile(options.outputLastMessage).setAside();
    for (const [beliefs, model] of answered) warnIfWindowAssumed(model, beliefs);
    await this.conversation?.shutDown();
    if (this.children) await unlessAborted(this.children.dismiss(), stop.timeUp("shutdown"));
    await unlessAborted(Promise.all([this.mcp.close(), loginsSaved()]), stop.timeUp("shutdown"));
    if (answer && commandLine.flags.mode !== "json") writeOut(answer);
    const exitCode = this.conclude(decided);
    // On a busy machine the reader's time can be up before the last event was offered to it.
    await setImmediate();
    await unlessAborted(drained(), stop.timeUp("reader"));
    return exitCode;
  }

  private async converse(): Promise<Ending> {
    const { state } = this;
    const { commandLine, stop } = state;
    if (state.options.rollout)
      state.rollout = new (await import("./rollout.ts")).Rollout(state.options.rollout, stop, state.emit);
    this.engineVersion = await chooseEngine(commandLine);
    onFirstExtension(async () => {
      const { Children } = await import("./children/children.ts");
      this.children = await Children.open(state, this.engineVersion);
    });
    // A run that an extension has started reports to that one's, whether or not it has extensions itself.
    if (IS_CHILD_PROCESS) await beforeExtension();
    const conversation = await Conversation.open(this.engineVersion, state, this.mcp);
    this.conversation = conversation;
    const { config, history } = conversation.host.port;
    const given = await unlessAborted(this.readPrompts(config.attachments), stop.signal);
    const prompts = given && (state.replay?.open(given) ?? given);
    const resumes = prompts?.length === 0 && !state.replay;
    if (resumes && !conversation.host.isUnfinished) {
      const finished = history.messages.length > 0 ? ", and the session's last run finished" : "";
      throw new UsageError(`The prompt is empty${finished}: give one as an argument, or on stdin`);
    }

    if (prompts && isJob(commandLine)) {
      const { Job } = await import("./job/job.ts");
      this.job = await Job.open(conversation, state, prompts);
    }

    if (history.header) state.transcript.print(history.header);
    if (this.job?.hasCompleted) return FINISHED;
    this.hasBegun = true;
    this.mcp.announce();
    process.on("exit", this.onForcedExit);
    await conversation.engine.startExtensions();
    const failure =
      (await conversation.settle()) ??
      (await state.replay?.play((input) => (this.job ?? conversation).ask(input))) ??
      (await (this.job?.carryOut() ?? askEach(conversation, resumes ? [undefined] : (prompts ?? []))));
    return failure ?? FINISHED;
  }

  private readonly explain = (error: unknown): Ending => {
    if (error instanceof UsageError) throw error;
    if (isBug(error)) return crashed(error);
    const cause = messageOf(error);
    return { reason: "setup_error", cause, failure: error instanceof MissingKeyError ? "authentication" : "setup" };
  };

  private readonly onForcedExit = (code: number): void => {
    if (this.exitCode !== undefined) return;
    const reason = code === 0 ? "extension_abort" : "internal_error";
    process.exitCode = this.conclude({ reason, cause: `an extension ended the process with code ${code}` });
    flushNow();
  };

  /** Whether the session's messages alone would not show how the run ended, or all that it used. */
  private hasMoreToSave({ outcome, totals }: Pick<AgentSettledEvent, "outcome" | "totals">): boolean {
    const hasUnseenUsage = totals.estimated || totals.experiments > 0 || totals.children.requests > 0;
    const wasChecked = Boolean(this.state.options.finishCheck) && this.hasBegun;
    return outcome !== "completed" || hasUnseenUsage || wasChecked;
  }

  /** The last event, then the cause: Harbor takes the last error that it reads for the true one. */
  private conclude(ending: Ending): number {
    const { transcript, options } = this.state;
    this.children?.close();
    stopCommands();
    this.conversation?.engine.killCommands();
    transcript.closeOpenEvents();
    this.conversation?.host.saveTime();
    const settled = settledEvent(ending, transcript.totals, options.exitZero);
    const { type, ...data } = { ...settled, engine: this.engineVersion, ...this.job?.summary };
    if (this.hasMoreToSave(data)) this.conversation?.host.port.recordEntry(SETTLED_ENTRY, data);
    endErrLine();
    transcript.emit({ type, ...data });
    if (data.outcome !== "completed") say(data.cause);
    seal();
    this.exitCode = data.exitCode;
    return data.exitCode;
  }
}

export async function run(given: CommandLine, readPrompts: ReadPrompts): Promise<number> {
  const replay = given.options.replay ? new (await import("./replay/replay.ts")).Replay(given) : undefined;
  const commandLine = withStallWithinDeadline(replay?.commandLine ?? given);
  const transcript = new Transcript(commandLine.flags.mode === "json", commandLine.options.updates);
  return new Run({ ...newRunState(commandLine, transcript), replay }, readPrompts).execute();
}
