/** This pi hands out its events from a queue. Its loop is made to wait for that, as the newer pi's does. */
import { randomUUID } from "node:crypto";
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AgentContext, AgentMessage as OwnMessage, ThinkingLevel } from "@mariozechner/pi-agent-core";
import type { Context, Message, SimpleStreamOptions } from "@mariozechner/pi-ai";
import type { AgentSession } from "@mariozechner/pi-coding-agent";
import { generateSummary } from "mariozechner-dist/core/compaction/compaction.js";
import * as compaction from "mariozechner-dist/core/compaction/utils.js";
import type { AgentMessage, SessionEntry } from "../../shapes/types.ts";
import { jobForPi } from "../loop/compaction.ts";
import { adaptBuiltins, installForExtensions, installInLoop } from "../loop/install.ts";
import { internalsOf, wrap } from "../loop/internals.ts";
import { type Complete, SessionPort } from "../loop/session-port.ts";
import type { PortSetup } from "../pi.ts";
import type { CompactionJob, Hooks, RequestSetup, SummaryOrder } from "../port.ts";
import type { AttemptSetup, ProviderOptions } from "../requests/attempt.ts";

interface OwnInternals {
  _agentEventQueue: Promise<void>;
  agent: { createContextSnapshot(): AgentContext };
}

type OwnOrder = SummaryOrder & { messages: OwnMessage[]; thinkingLevel: ThinkingLevel };

/** summary-hooks.patch adds the last parameter. */
const summariseWith: (...args: [...Parameters<typeof generateSummary>, hooks?: object]) => Promise<string> =
  generateSummary;

export class MariozechnerPort extends SessionPort<AgentSession> {
  private readonly streamFn = this.session.agent.streamFn;
  protected readonly stream: AttemptSetup["stream"] = (
    model,
    context: Context,
    options: SimpleStreamOptions & ProviderOptions,
  ) => this.streamFn(model, context, options);
  private readonly internals = internalsOf<OwnInternals>(this.session);
  /** A running loop keeps the model, system prompt and tools that it started with. */
  private loopSetup: RequestSetup | undefined;

  constructor(setup: PortSetup<AgentSession>) {
    super(setup);
    // The handlers of `agent_end` run once the agent is idle.
    this.session.agent.subscribe(({ type }) => (type === "agent_end" ? undefined : this.queueDrained()));
    this.session.subscribe(setup.print);
  }

  install(hooks: Hooks): void {
    this.hooks = hooks;
    const { session, internals } = this;
    const callModel = installInLoop(session, hooks);
    installForExtensions(session, hooks);
    session.agent.streamFn = (_model, _context, options) => callModel(options);
    if (hooks.abort) session.abort = async () => hooks.abort?.();
    // summary-hooks.patch reads it.
    Object.assign(session, { completeBranchSummary: this.complete });

    wrap(internals.agent, "createContextSnapshot", (create) => () => {
      adaptBuiltins(session, hooks);
      const snapshot = create();
      const tools = snapshot.tools?.map(hooks.guardTool);
      const note = hooks.systemNote();
      const systemPrompt = note ? `${snapshot.systemPrompt}\n\n${note}` : snapshot.systemPrompt;
      this.loopSetup = { model: session.agent.state.model, systemPrompt, tools };
      return { ...snapshot, systemPrompt, tools };
    });
    // Lets the agent become idle, so that a prompt sent from the handler starts a run instead of being refused.
    wrap(
      internals,
      "_emitExtensionEvent",
      (emit) => (event) =>
        event.type === "agent_end" && session.hasExtensionHandlers(event.type)
          ? nextTurnOfLoop(event).then(emit)
          : emit(event),
    );
  }

  get setup(): RequestSetup {
    const { state } = this.session.agent;
    return (state.isStreaming && this.loopSetup) || state;
  }

  protected messages(): AgentMessage[] {
    return this.session.agent.state.messages;
  }

  protected entries(): SessionEntry[] {
    return this.session.sessionManager.getBranch();
  }

  async loopEnded(): Promise<void> {
    await this.session.agent.waitForIdle();
    await this.queueDrained();
  }

  private queueDrained(): Promise<void> {
    return this.internals._agentEventQueue.catch(() => {});
  }

  /** pi clones the whole history for the hooks even when there are none. */
  runContextHooks(messages: OwnMessage[]): Promise<AgentMessage[]> | AgentMessage[] {
    return this.session.hasExtensionHandlers("context") ? this.session.extensionRunner.emitContext(messages) : messages;
  }

  protected compactionJob(job: CompactionJob): object {
    // With no message to keep, the entry names itself.
    const entryId = randomUUID().slice(0, 8);
    const entryIdOf = (firstKept: AgentMessage | undefined): string =>
      this.entries().findLast((entry) => entry.type === "message" && entry.message === firstKept)?.id ?? entryId;
    return { ...jobForPi(job, compaction, entryIdOf), entryId };
  }

  conversationText(messages: AgentMessage[]): string {
    return compaction.serializeConversation(this.toLlm(messages) as Message[]);
  }

  protected summarise(order: OwnOrder, complete: Complete): Promise<string> {
    const { messages, model, thinkingLevel, previousSummary, instructions, fit } = order;
    const [none, hooks] = [undefined, { fit, complete }];
    return summariseWith(messages, model, 0, "", none, none, instructions, previousSummary, thinkingLevel, hooks);
  }

  abort(): void {
    this.session.abortCompaction();
    this.session.abortBranchSummary();
    this.session.agent.abort();
  }
}
