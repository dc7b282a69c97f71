/** Gives the sessions, requests and tools that extensions make in this process the guards and the limits of the run. */
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { CommandLine } from "../../config/command-line.ts";
import { readParentRun } from "../../config/parent-run.ts";
import { PARENT_KEY_VARIABLE, PARENT_VARIABLE } from "../../config/task-environment.ts";
import { LIBRARY_KEY } from "../../engine/bundling.ts";
import { piLibrary } from "../../engine/extensions/pi-package.ts";
import { serveExtensions } from "../../engine/extensions/serve.ts";
import type { EnginePort, ExtensionHost } from "../../engine/port.ts";
import { Transcript } from "../../output/transcript.ts";
import type { Emit } from "../../shapes/events.ts";
import { safeOperations } from "../../tools/bash.ts";
import { makeBuiltinSafe } from "../../tools/builtins.ts";
import type { Ending } from "../ending.ts";
import { Host, type RunState } from "../host.ts";
import { Meter } from "../meter.ts";
import { Stop } from "../stop.ts";
import { childAccount, type Family, reportEvent } from "./family.ts";
import { Head } from "./head.ts";
import { Member, PARENT_ENDED } from "./member.ts";
import { leadExtensionsTo } from "./shared-folder.ts";

export class Children {
  private readonly dismissed = new AbortController();
  /** Aborts when the run stops or ends. */
  private readonly closed: AbortSignal;
  private readonly sessions = new Set<Stop>();

  private constructor(
    private readonly run: RunState,
    private readonly family: Family,
  ) {
    this.closed = AbortSignal.any([run.stop.signal, this.dismissed.signal]);
    this.closed.addEventListener("abort", () => {
      for (const stop of this.sessions) stop.request(PARENT_ENDED);
    });
  }

  static async open(run: RunState, commandLine: CommandLine, engine: string): Promise<Children> {
    const folder = process.env[PARENT_VARIABLE];
    const parent = folder ? readParentRun(folder) : undefined;
    const inherited = { model: parent?.model, apiKey: process.env[PARENT_KEY_VARIABLE] };
    const family = folder && parent ? new Member(run, folder, parent) : new Head(run, commandLine, engine);
    const children = new Children(run, family);
    await serveExtensions(engine, commandLine, children.asHost(inherited));
    Reflect.set(globalThis, LIBRARY_KEY, piLibrary(engine));
    if (family.folder) leadExtensionsTo(family.folder, engine);
    return children;
  }

  /** The budget that has kept a child from its work, if one has. The run has then not simply finished. */
  limitMet(): Ending | undefined {
    return this.family.limitMet();
  }

  /** Stops whatever is still at work, and resolves when it has ended. */
  async dismiss(): Promise<void> {
    this.dismissed.abort();
    await this.family.dismiss();
    await nextTurnOfLoop();
  }

  close(): void {
    this.dismissed.abort();
    this.family.close();
  }

  private asHost(inherited: ExtensionHost["inherited"]): ExtensionHost {
    const { run, family, closed } = this;
    const { bashTimeout } = run.options;
    const { emit } = run;
    const { meter, stop } = this.childState(emit);
    this.sessions.add(stop);
    return {
      inherited,
      onModel: (model, thinkingLevel) => family.offerModel(model, thinkingLevel),
      adopt: (sessionId, openPort) => this.adopt(sessionId, openPort),
      meter({ request, ...sent }, start) {
        const signal = AbortSignal.any([closed, request.options.signal ?? closed]);
        const attempt = meter.send(
          { ...sent, request: { ...request, options: { ...request.options, signal } } },
          start,
        );
        // Nothing of ours sends it again, so no wait follows a failure.
        void attempt.result.then(() => meter.lostTime.endFault());
        return attempt;
      },
      adaptTool: (tool, settings) => makeBuiltinSafe(tool, { ...settings, bashTimeout, emit }),
      bashOperations: (pi, shellPath) => safeOperations({ pi, shellPath, leaveAfter: bashTimeout, emit }),
    };
  }

  private adopt(sessionId: string, openPort: (print: Emit) => EnginePort): () => void {
    const state = this.childState((event) => reportEvent(this.family, `session ${sessionId}`, event));
    const host = new Host(openPort(state.emit), state);
    this.sessions.add(state.stop);
    if (this.closed.aborted) state.stop.request(PARENT_ENDED);
    return () => {
      this.sessions.delete(state.stop);
      host.close();
    };
  }

  /** A child counts its own turns, and a limit stops it alone: the others' requests are paid for, and may finish. */
  private childState(emit: Emit): RunState {
    const options = { ...this.run.options, maxTurns: 0, maxBudgetUsd: 0, maxTotalTokens: 0, timeNotice: false };
    const [stop, transcript] = [new Stop(options.shutdownTimeout), new Transcript(false, "none")];
    const meter = new Meter(options, transcript.totals, stop);
    meter.shared = childAccount(this.family);
    return { ...this.run, options, stop, emit, transcript, meter, systemNote: undefined, isChild: true };
  }
}
