/**
 * What a restartable job has done and used, kept in its session as custom entries. Each holds the whole state, and is
 * written before the step that it allows for, so the latest one is right whenever the process is killed.
 */

import { dirname, relative, resolve } from "node:path";
import type { Prompt } from "../../config/command-line.ts";
import type { EnginePort } from "../../engine/port.ts";
import { emptyJobTotals, spend, sumTotals } from "../../output/totals.ts";
import { whyUnsaved } from "../../session/writer.ts";
import type { AttemptResult, MeteredRequest } from "../../shapes/attempt.ts";
import { JOB_ENTRY, type JobTotals, type Totals } from "../../shapes/events.ts";
import { hasFailed } from "../../shapes/replies.ts";
import { savedData } from "../../shapes/saved.ts";
import type { SessionEntry } from "../../shapes/types.ts";
import { estimatedUsage } from "../../shapes/usage.ts";
import { toTimerMs } from "../../util/async.ts";
import { UsageError } from "../../util/errors.ts";
import type { Conversation } from "../conversation.ts";
import type { Ending } from "../ending.ts";
import type { Losses } from "../lost-time.ts";
import type { RequestWatcher } from "../meter.ts";
import { estimatePrompt } from "../request-usage.ts";
import type { RunState } from "../state.ts";
import { stopUnfinishedCommands } from "../unfinished-commands.ts";
import { adoptCommands, type Shell, watchCommands } from "./left-behind.ts";
import { attachedFiles, isSameTask, type Task, taskOf } from "./task.ts";

interface JobState {
  task: Task;
  /** The index of the prompt that is being worked on. */
  prompt: number;
  totals: JobTotals;
  /** Earlier releases kept none. */
  losses?: Losses;
  /** The attached files, as a start that ended in order left them. */
  filesAsLeft?: string;
  /** The --max-repeats that ended the latest start. */
  repeats?: number;
  /** The session that an extension has gone on in, from this one's folder, and the prompt that led there. */
  moved?: { file: string; prompt: number };
  /** The commands that were running when one was last seen to start. */
  shells?: Shell[];
  /** Set once the job has completed. */
  answer?: string;
}

/** Under a deadline the time is saved this often in all, since a kill may come in the middle of a long command. */
const CLOCK_ENTRIES = 100;
const SHORTEST_CLOCK_STEP_S = 1;

const stateIn = (entry: SessionEntry): JobState | undefined => savedData(entry, JOB_ENTRY);

const isConversation = (entry: SessionEntry): boolean => entry.type === "message";

export class Ledger implements RequestWatcher {
  /** The session that the job's id names. It gets every entry, whichever session the conversation is in. */
  private readonly home: EnginePort;
  private readonly state: Omit<JobState, "totals">;
  /** Of the starts that are over. */
  private earlier: JobTotals;
  private readonly inFlight = new Map<MeteredRequest, number>();
  private readonly timers: NodeJS.Timeout[] = [];

  constructor(
    private readonly conversation: Conversation,
    private readonly run: RunState,
    private readonly prompts: Prompt[],
  ) {
    const { port } = conversation.host;
    this.home = port;
    const entries = port.history.entries();
    const saved = entries.map(stateIn).findLast(Boolean);
    const task = taskOf(prompts);
    const hasBegun = entries.some(isConversation) || saved?.answer !== undefined || saved?.moved !== undefined;
    if (hasBegun && !(saved && isSameTask(saved.task, task, saved.filesAsLeft))) {
      const why = saved ? "is a job with other prompts or attached files" : "was not started with --restartable";
      throw new UsageError(`The session '${port.history.id}' ${why}; give this job another --session-id`);
    }
    const { task: first = task, prompt = 0, repeats, answer, moved, shells } = hasBegun && saved ? saved : {};
    this.state = { task: first, prompt, repeats, answer, moved, shells, losses: saved?.losses ?? {} };
    this.earlier = { ...emptyJobTotals(), ...saved?.totals };
  }

  /** Of a job that has completed. */
  get answer(): string | undefined {
    return this.state.answer;
  }

  /** A start that only repeats the answer is not counted. */
  get totals(): JobTotals {
    return this.run.meter.watcher === this ? this.withEarlier(this.run.transcript.totals) : this.earlier;
  }

  /** Holds this start to what the earlier ones have left of each limit, and keeps the account from here on. */
  open(): void {
    const { meter, options, stop } = this.run;
    [meter.earlier, meter.watcher] = [this.earlier, this];
    const { repeats, losses = {} } = this.state;
    meter.lostTime.losses = losses;
    if (repeats && options.maxRepeats > 0 && options.maxRepeats <= repeats) {
      stop.request({ reason: "max_repeats", cause: `an earlier start reached the limit of ${repeats} repeats` });
    } else this.state.repeats = undefined;
    if (options.deadline > 0) this.keepDeadline(options.deadline);
    this.save();
    const problem = whyUnsaved(this.home.history.file ?? "");
    if (problem) throw new UsageError(`--restartable needs a session that can be written: ${problem}`);
  }

  /** Goes back to where the last start was. Returns the prompt to go on from, and whether the session has it already. */
  async resume(): Promise<{ prompt: number; wasSent: boolean }> {
    const { conversation, state } = this;
    const { prompt, moved } = state;
    adoptCommands(state.shells ?? []);
    await stopUnfinishedCommands(this.run.emit, "an earlier start was killed");
    this.timers.push(
      watchCommands((shells) => {
        state.shells = shells;
        this.save();
      }),
    );
    if (moved) await conversation.engine.switchSession(resolve(this.folder, moved.file));
    const entries = conversation.host.port.history.entries();
    const askedAt = moved?.prompt === prompt ? 0 : entries.findIndex((entry) => stateIn(entry)?.prompt === prompt);
    return { prompt, wasSent: entries.slice(askedAt).some(isConversation) };
  }

  /** Call it before the prompt is sent. */
  advanceTo(prompt: number): void {
    if (prompt === this.state.prompt) return;
    this.noteMove();
    this.state.prompt = prompt;
    this.save();
  }

  started(sent: MeteredRequest): void {
    this.inFlight.set(sent, estimatePrompt(sent));
    this.save();
  }

  changed(): void {
    this.save();
  }

  ended(sent: MeteredRequest, result: AttemptResult): void {
    this.inFlight.delete(sent);
    this.save(sent.purpose === "turn" && !hasFailed(result.message));
  }

  close({ reason }: Ending, answer: string | undefined): void {
    this.timers.forEach(clearInterval);
    if (reason === "max_repeats") this.state.repeats ??= this.run.options.maxRepeats;
    Object.assign(this.state, { answer, filesAsLeft: attachedFiles(this.prompts) });
    this.earlier = this.save();
    this.run.meter.watcher = undefined;
  }

  private keepDeadline(deadline: number): void {
    const { meter, stop } = this.run;
    if (meter.secondsLeft > 0) stop.atDeadline(deadline, meter.secondsLeft);
    else stop.reachDeadline(deadline);
    const step = Math.max(SHORTEST_CLOCK_STEP_S, deadline / CLOCK_ENTRIES);
    this.timers.push(setInterval(() => this.save(), toTimerMs(step)).unref());
  }

  private get folder(): string {
    return dirname(this.home.history.file ?? "");
  }

  private noteMove(): void {
    const { port } = this.conversation.host;
    if (port === this.home) return;
    const file = relative(this.folder, port.history.file ?? "");
    if (file !== this.state.moved?.file) this.state.moved = { file, prompt: this.state.prompt };
  }

  private withEarlier(own: Totals): JobTotals {
    const { starts, seconds } = this.earlier;
    const elapsed = Math.ceil((seconds + process.uptime()) * 1000) / 1000;
    return { ...sumTotals(this.earlier, own), starts: starts + 1, seconds: elapsed };
  }

  /**
   * A request that is under way is paid for, whether or not we live to see its end. A reply that has just come is a
   * turn, which the totals count only a moment later.
   */
  private save(hasNewReply = false): JobTotals {
    this.run.meter.lostTime.bookWait();
    this.run.meter.clock.bookTools();
    const own = structuredClone(this.run.transcript.totals);
    if (hasNewReply) own.turns++;
    for (const [{ request }, tokens] of this.inFlight) spend(own, estimatedUsage(request.model, tokens, 0), true);
    const totals = this.withEarlier(own);
    this.noteMove();
    for (const port of new Set([this.conversation.host.port, this.home])) {
      port.recordEntry(JOB_ENTRY, { ...this.state, totals } satisfies JobState);
    }
    return totals;
  }
}
