/** Gives the sessions, requests and tools that extensions make in this process the guards and the limits of the run. */
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import { readParentRun } from "../../config/parent-run.ts";
import { PARENT_KEY_VARIABLE, PARENT_VARIABLE } from "../../config/task-environment.ts";
import { LIBRARY_KEY } from "../../engine/bundling.ts";
import { piModule } from "../../engine/extensions/pi-package.ts";
import { serveExtensions } from "../../engine/extensions/serve.ts";
import type { EnginePort, ExtensionHost } from "../../engine/port.ts";
import type { Emit } from "../../shapes/events.ts";
import { safeOperations } from "../../tools/bash.ts";
import { makeBuiltinSafe } from "../../tools/builtins.ts";
import { Host } from "../host.ts";
import { newRunState, type RunState } from "../state.ts";
import type { Stop } from "../stop.ts";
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

  static async open(run: RunState, engine: string): Promise<Children> {
    const folder = process.env[PARENT_VARIABLE];
    const parent = folder ? readParentRun(folder) : undefined;
    const inherited = { model: parent?.model, apiKey: process.env[PARENT_KEY_VARIABLE] };
    const family = folder && parent ? new Member(run, folder, parent) : new Head(run, engine);
    const children = new Children(run, family);
    await serveExtensions(engine, run.commandLine, children.asHost(inherited));
    Reflect.set(globalThis, LIBRARY_KEY, (name: string) => piModule(engine, name));
    if (family.folder) leadExtensionsTo(family.folder, engine);
    return children;
  }

  /** Only in the user's own run, which answers for grandchildren too. */
  get head(): Head | undefined {
    return this.family instanceof Head ? this.family : undefined;
  }

  /** Stops whatever is still at work, and resolves when it has ended. */
  async dismiss(): Promise<void> {
    this.dismissed.abort();
    await this.head?.dismiss();
    await nextTurnOfLoop();
  }

  close(): void {
    this.dismissed.abort();
    this.head?.close();
  }

  private asHost(inherited: ExtensionHost["inherited"]): ExtensionHost {
    const { run, closed } = this;
    const { bashTimeout } = run.options;
    const { emit } = run;
    const { meter, stop } = this.childState(emit);
    this.sessions.add(stop);
    return {
      inherited,
      onModel: (model, thinkingLevel) => this.head?.offerModel(model, thinkingLevel),
      adopt: (sessionId, openPort) => this.adopt(sessionId, openPort),
      meter({ request, ...sent }, start) {
        const signal = AbortSignal.any([closed, request.options.signal ?? closed]);
        const stoppable = { ...request, options: { ...request.options, signal } };
        const attempt = meter.send({ ...sent, request: stoppable }, start);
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
    const { commandLine, beliefs, answered } = this.run;
    const options = { ...commandLine.options, maxTurns: 0, maxBudgetUsd: 0, maxTotalTokens: 0, timeNotice: false };
    const state = newRunState({ ...commandLine, options });
    state.meter.shared = childAccount(this.family);
    return { ...state, commandLine, beliefs, answered, emit, isChild: true };
  }
}
