/** The one door to a pi session. It never hands the session out. */
import type { AgentSession } from "@mariozechner/pi-coding-agent";
import type { Note, Prompt } from "../config/command-line.ts";
import type { Options } from "../config/options.ts";
import type { Attempt, ModelRequest } from "../shapes/attempt.ts";
import type { Emit } from "../shapes/events.ts";
import type { AgentMessage, Message, SessionEntry, SessionHeader } from "../shapes/types.ts";
import { HistoryCache } from "../transport/request-body.ts";
import { type AttemptSetup, startAttempt } from "./attempt.ts";
import { type Compaction, type CompactionJob, compact } from "./compaction.ts";
import { type Hooks, install, type LoopSetup } from "./install.ts";
import { internalsOf } from "./internals.ts";
import { SessionConfig } from "./session-config.ts";
import type { SummaryRequest } from "./summary.ts";

export interface History {
  id: string;
  header: SessionHeader | null;
  /** As the agent has them: from the latest compaction on. */
  messages: AgentMessage[];
  /** The message that the user's latest prompt became. */
  currentPrompt: AgentMessage | undefined;
  /** The whole branch, from the session's start. */
  entries(): SessionEntry[];
}

export class EnginePort {
  readonly config: SessionConfig;
  /** pi's own conversion, which `install` replaces on the agent. */
  readonly toLlm: (messages: AgentMessage[]) => Message[];
  private readonly stream: AttemptSetup["stream"];
  private readonly historyCache = new HistoryCache();
  /** Messages that the agent has and the session's event queue has not saved yet. */
  private readonly unsaved = new Set<AgentMessage>();
  private currentPrompt: AgentMessage | undefined;
  private awaitingPrompt = false;
  private runningLoop: (() => LoopSetup | undefined) | undefined;
  private isReplaced = false;
  /** Set by `install`. */
  private meter!: Hooks["meter"];

  constructor(
    private readonly session: AgentSession,
    private readonly options: Options,
    private readonly print: Emit,
  ) {
    const { agent } = session;
    const { streamFn } = agent;
    this.config = new SessionConfig(session);
    this.toLlm = agent.convertToLlm as EnginePort["toLlm"];
    this.stream = (model, context, options) => {
      const timeoutMs = session.settingsManager.getProviderRetrySettings().timeoutMs ?? options.timeoutMs;
      return streamFn(model, context, { ...options, timeoutMs });
    };
    agent.subscribe((event) => {
      if (event.type !== "message_end") return;
      this.unsaved.add(event.message);
      if (this.awaitingPrompt && event.message.role === "user")
        [this.currentPrompt, this.awaitingPrompt] = [event.message, false];
    });
    session.subscribe((event) => {
      if (event.type === "message_end") this.unsaved.delete(event.message);
      print(event);
    });
  }

  install(hooks: Hooks): void {
    this.runningLoop = install(this.session, hooks);
    this.meter = hooks.meter;
    const completeBranchSummary: SummaryRequest["complete"] = async (model, context, options) =>
      (await this.send({ model, context, options }, "side").result).message;
    // patches/branch-summary.patch calls it.
    Object.assign(this.session, { completeBranchSummary });
  }

  get history(): History {
    const { agent, sessionManager } = this.session;
    return {
      id: sessionManager.getSessionId(),
      header: sessionManager.getHeader(),
      messages: agent.state.messages,
      currentPrompt: this.currentPrompt,
      entries: () => sessionManager.getBranch(),
    };
  }

  /** The model, system prompt and tools of the next request. A running loop keeps those that it started with. */
  get setup(): LoopSetup {
    return this.runningLoop?.() ?? this.session.agent.state;
  }

  /** Starts pi's loop with the user's prompt, or with a note of ours, and resolves when the loop has ended. */
  async prompt(input: Prompt | Note): Promise<void> {
    if ("customType" in input)
      return this.session.sendCustomMessage({ ...input, display: true }, { triggerTurn: true });
    this.awaitingPrompt = true;
    await this.session.prompt(input.text, { images: input.images });
  }

  /** "waiting": the loop has ended, and an extension's message is still queued. */
  get activity(): "running" | "waiting" | "idle" {
    const { agent } = this.session;
    return agent.state.isStreaming ? "running" : agent.hasQueuedMessages() ? "waiting" : "idle";
  }

  deliverWaiting(): Promise<void> {
    return this.session.agent.continue();
  }

  loopEnded(): Promise<void> {
    return this.session.agent.waitForIdle();
  }

  /** Resolves once every event so far has been through the extensions, printed and saved. */
  async eventsHandled(): Promise<void> {
    const internals = internalsOf(this.session);
    for (let seen: Promise<void> | undefined; seen !== internals._agentEventQueue; ) {
      seen = internals._agentEventQueue;
      await seen.catch(() => {});
    }
  }

  /** The extensions' `context` hooks. pi clones the whole history for them even when there are none. */
  runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> | AgentMessage[] {
    return this.session.hasExtensionHandlers("context") ? this.session.extensionRunner.emitContext(messages) : messages;
  }

  /** A "side" request, such as a summary's, leaves the encoded history of the turns as it is. */
  send(request: ModelRequest, purpose: "turn" | "side", promptTokens?: number): Attempt {
    const setup: AttemptSetup = {
      stream: this.stream,
      stallSeconds: this.options.stallTimeout,
      // An extension that sees the payload may change the cached messages in place.
      historyCache: purpose === "turn" && !this.config.rewritesPayload ? this.historyCache : undefined,
      joinDeltas: this.options.updates !== "all" && !this.session.hasExtensionHandlers("message_update"),
    };
    return this.meter({ request, purpose, promptTokens }, (admitted) => startAttempt(admitted, setup));
  }

  /** Never rejects. */
  compact(job: CompactionJob): Promise<Compaction | Error> {
    return compact(this.session, job, this.unsaved);
  }

  /** Adds a message to the history in the middle of a model call, with the events of any other. */
  async record(message: AgentMessage, alreadyStarted = false): Promise<void> {
    const { agent } = internalsOf(this.session);
    if (!alreadyStarted) await agent.processEvents({ type: "message_start", message });
    await agent.processEvents({ type: "message_end", message });
  }

  /** Saves data in the session that the model never sees. */
  recordEntry(customType: string, data: object): void {
    this.session.sessionManager.appendCustomEntry(customType, data);
  }

  /** Emits behind the events that are still waiting for extensions. */
  readonly emit: Emit = (event) => {
    const internals = internalsOf(this.session);
    const deliver = (): void => this.emitNow(event);
    internals._agentEventQueue = internals._agentEventQueue.then(deliver, deliver);
  };

  readonly emitNow: Emit = (event) => {
    if (!this.isReplaced) this.print(event);
  };

  /** Stops the reply, the tools and any summary. */
  abort(): void {
    this.session.abortCompaction();
    this.session.abortBranchSummary();
    this.session.agent.abort();
  }

  /** For a session that is being replaced or shut down: whatever it still has under way is no longer printed. */
  mute(): void {
    this.isReplaced = true;
  }
}
