/** Hosts one session: joins pi's loop to the transform, the model call and the tools, and knows when it is at rest. */

import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { Note, Prompt } from "../config/command-line.ts";
import { IS_CHILD_PROCESS } from "../config/task-environment.ts";
import type { Compaction, EnginePort } from "../engine/port.ts";
import { drained, isBackedUp } from "../output/streams.ts";
import { hasFailed } from "../shapes/replies.ts";
import { OWNER_ENTRY, savedData, TIME_ENTRY } from "../shapes/saved.ts";
import { makeBuiltinSafe } from "../tools/builtins.ts";
import { keepingOrder } from "../tools/call-order.ts";
import { guardCalls } from "../tools/guarded-calls.ts";
import { LoopGuard } from "../tools/loop-guard.ts";
import { CallLog } from "../turn/call-log.ts";
import { type CallEnd, callModel } from "../turn/call-model.ts";
import { createTurnParts, type TurnParts } from "../turn/parts.ts";
import { SetupLog } from "../turn/setup-log.ts";
import { ALREADY_RUNNING } from "../turn/transform/compaction-slot.ts";
import { unlessAborted } from "../util/async.ts";
import { crashed, type Ending } from "./ending.ts";
import { keepHeapSmall } from "./heap.ts";
import type { Replay } from "./replay/replay.ts";
import { type RunState, warnIfWindowAssumed } from "./state.ts";
import { TimeNotice } from "./time-notice.ts";

const RESUME_NOTE = "The run was interrupted here. Go on with the task.";

/** So that `--continue` can tell the user's task from a child's errand. */
function noteOwner(port: EnginePort, isChild: boolean): void {
  const owners = port.history.entries().flatMap((entry) => savedData<{ isChild: boolean }>(entry, OWNER_ENTRY) ?? []);
  if (port.history.file && (owners.at(-1)?.isChild ?? false) !== isChild) port.recordEntry(OWNER_ENTRY, { isChild });
}

export class Host {
  readonly turn: TurnParts;
  private readonly setupLog: SetupLog;
  private readonly replay: Replay | undefined;
  private readonly replaced = new AbortController();
  /** Aborts when the run stops or the session is replaced. */
  private readonly closed: AbortSignal;
  /** Why the latest model call brought no reply. A later call that does clears it. */
  private failure: Ending | undefined;
  private readonly work = new Set<Promise<unknown>>();

  constructor(
    readonly port: EnginePort,
    private readonly run: RunState,
  ) {
    const { options, stop, rollout } = run;
    const closed = AbortSignal.any([stop.signal, this.replaced.signal]);
    closed.addEventListener("abort", () => port.abort());
    const turn = createTurnParts(port, options, run.beliefs, closed);
    [this.closed, this.turn] = [closed, turn];
    const { emit } = port;
    const stopWaiting = stop.timeUp("extensions");
    const inOrder = keepingOrder();
    const loops = new LoopGuard(options, emit, (cause) => stop.request({ reason: "max_repeats", cause }));
    const timeNotice = options.timeNotice && options.deadline > 0 ? new TimeNotice(port, options.deadline) : undefined;

    const setupLog = new SetupLog(turn, run.commandLine);
    const replay = run.replay?.claim(turn, stop);
    [this.setupLog, this.replay] = [setupLog, replay];
    const callLog = new CallLog(port, closed, replay?.admit);
    noteOwner(port, IS_CHILD_PROCESS || run.isChild === true);

    port.install({
      stopWaiting,
      callModel: async (callOptions) => {
        this.enforceLimits();
        if (!closed.aborted) await timeNotice?.giveIfDue(run.meter.secondsLeft);
        setupLog.begin();
        if (replay && !closed.aborted) await replay.beforeTransform();
        return callModel(turn, {
          options: rollout?.asking(callOptions) ?? callOptions,
          firstReview: (result) => rollout?.review(result),
          onMeasured(measured) {
            setupLog.noteHooks(measured);
            replay?.afterTransform(measured);
          },
          onEnd: (end) => this.noteCall(end),
        });
      },
      meter(sent, start) {
        if (sent.purpose === "turn") setupLog.save(sent.request);
        return replay?.answer(sent) ?? run.meter.send(sent, start);
      },
      systemNote: () => run.systemNote,
      afterTurn: (calledTools) => this.afterTurn(calledTools),
      onCrash: (error) => {
        this.failure = crashed(error);
      },
      guardTool: (tool) => {
        const guarded = guardCalls(callLog.watch(tool), { strict: options.strictCalls, emit, stopWaiting });
        return options.safeTools ? inOrder(guarded) : guarded;
      },
      beforeEvent(event) {
        run.meter.clock.observe(event);
        loops.observe(event);
        callLog.observe(event);
        rollout?.observe(event);
        replay?.observe(event);
      },
      adaptBuiltin(tool) {
        if (options.safeTools) makeBuiltinSafe(tool, { ...port.config.tools, bashTimeout: options.bashTimeout, emit });
        callLog.watchBuiltin(tool);
      },
      compact: (instructions) => this.compact(instructions),
      contextWindow: () => turn.models.of(port.setup.model).beliefs.window.working.value,
      abort: run.isChild
        ? undefined
        : () => stop.request({ reason: "extension_abort", cause: "an extension stopped the run" }),
      start: (work) => (closed.aborted ? Promise.resolve() : this.track(work())),
    });
  }

  /** Without a prompt, goes on from where a resumed history stopped. */
  async start(prompt: Prompt | Note | undefined): Promise<void> {
    this.setupLog.givenPrompt = prompt && "text" in prompt ? prompt.text : undefined;
    this.replay?.noteAsked(prompt);
    if (!this.enforceLimits()) await this.port.prompt(prompt ?? { customType: "resume", content: RESUME_NOTE });
  }

  /** False where asking for another turn would end the run at a limit. */
  get mayTakeTurn(): boolean {
    return !this.replay?.isOver && !this.closed.aborted && !this.hasUsedAllTurns && !this.run.meter.budgetReached();
  }

  /** Whether the history ends before the model's last word. */
  get isUnfinished(): boolean {
    const last = this.port.history.messages.at(-1);
    if (last?.role !== "assistant") return last !== undefined;
    return last.stopReason !== "stop" || last.content.some(({ type }) => type === "toolCall");
  }

  /**
   * Resolves when nothing is left: no turn, no event, no compaction, and nothing that an extension started or queued.
   * Returns why the model has no answer, if it has none.
   */
  async settle(): Promise<Ending | undefined> {
    const { port } = this;
    const mayDeliver = (): boolean => port.activity === "waiting" && !this.closed.aborted && !this.failure;
    do {
      await Promise.allSettled(this.work);
      await this.idle();
      await nextTurnOfLoop();
      if (mayDeliver()) await port.deliverWaiting();
      await port.loopEnded();
    } while (this.work.size > 0 || port.activity === "running" || mayDeliver());
    this.run.meter.lostTime.endFault();
    return this.failure;
  }

  /** For an extension's command, which is itself part of the work that `settle` waits for. */
  async idle(): Promise<void> {
    await this.port.loopEnded();
    await this.turn.transform.compactIfAsked();
  }

  /** For the model's compress_history. */
  queueCompaction(): void {
    if (this.turn.slot.isBusy) throw new Error(ALREADY_RUNNING);
    // How it went is in the events.
    this.compact(undefined).catch(() => {});
  }

  /** Saves in the session where the time has gone since the last turn. */
  saveTime(): void {
    const time = this.run.meter.clock.endTurn();
    if (time) this.port.recordEntry(TIME_ENTRY, time);
  }

  /** For a session that is being replaced. Whatever it still has under way touches only itself. */
  close(): void {
    this.replaced.abort();
  }

  private track<T>(work: Promise<T>): Promise<T> {
    const forget = (): boolean => this.work.delete(work);
    this.work.add(work);
    work.then(forget, forget);
    return work;
  }

  /** In mid-run the request waits for the end of the turn; an idle session has no turn to wait for. */
  private compact(instructions: string | undefined): Promise<Compaction> {
    const outcome = this.track(this.turn.slot.enqueue(instructions));
    void this.track(this.idle());
    return outcome;
  }

  /** A turn counts as soon as it has its reply, though its tools may still be running. */
  private noteCall({ reply, giveUp }: CallEnd): void {
    const { meter, transcript, options, answered } = this.run;
    meter.lostTime.endFault();
    if (!this.closed.aborted) this.failure = giveUp;
    if (hasFailed(reply)) return;
    keepHeapSmall(++transcript.totals.turns);
    const { model } = this.port.setup;
    const { beliefs } = this.turn.models.of(model);
    // The first answer is too early: some servers name a window only when asked again, with the model loaded.
    if (answered.has(beliefs)) warnIfWindowAssumed(model, beliefs);
    else if (options.contextGuard) answered.set(beliefs, model);
  }

  private async afterTurn(calledTools: boolean): Promise<boolean> {
    this.saveTime();
    if (calledTools && this.enforceLimits()) return true;
    await unlessAborted(this.turn.transform.compactIfAsked(), this.closed);
    if (isBackedUp()) await unlessAborted(drained(), this.closed);
    return this.closed.aborted;
  }

  private get hasUsedAllTurns(): boolean {
    const { options, transcript, meter } = this.run;
    return options.maxTurns > 0 && meter.earlier.turns + transcript.totals.turns >= options.maxTurns;
  }

  /** Called where another turn is due, so that a model which finishes on its last turn has still finished. */
  private enforceLimits(): boolean {
    const { options, stop, meter } = this.run;
    const reached = this.hasUsedAllTurns;
    if (reached) stop.request({ reason: "max_turns", cause: `the limit of ${options.maxTurns} turns was reached` });
    if (reached || this.replay?.next) return reached;
    return this.replay?.endsHere() || meter.enforceBudgets(this.port.setup.model);
  }
}
