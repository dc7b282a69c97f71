/** This pi awaits each event in order, and builds every request from the session's log. */
import type { StreamFn } from "@earendil-works/pi-agent-core";
import type { AgentSession } from "@earendil-works/pi-coding-agent";
import { generateSummary } from "earendil-dist/core/compaction/compaction.js";
import * as compaction from "earendil-dist/core/compaction/utils.js";
import type { ModelRequest } from "../../shapes/attempt.ts";
import type { AgentMessage, Api, AssistantMessage, Model, SessionEntry } from "../../shapes/types.ts";
import { sharedLength } from "../../util/prefix.ts";
import { jobForPi } from "../loop/compaction.ts";
import { adaptBuiltins, installInExtensionCalls, installInLoop } from "../loop/install.ts";
import { internalsOf, wrap } from "../loop/internals.ts";
import { SessionPort } from "../loop/session-port.ts";
import type { PortSetup } from "../pi.ts";
import type { CompactionJob, Hooks, RequestSetup, SummaryOrder } from "../port.ts";
import type { AttemptSetup } from "../requests/attempt.ts";
import { editedEntries } from "./edited-entries.ts";
import { printable } from "./events.ts";
import { throughPi } from "./stream.ts";
import { openingOf, type Preamble, Preambles, toPortContext, withoutOpening } from "./system-messages.ts";

interface OwnInternals {
  _exceedsCompactionThreshold(): boolean;
  _dispatchTurnEndBoundary(...turn: unknown[]): Promise<boolean | undefined>;
  _extensionAbortHandler(): void;
}

type Complete = (request: ModelRequest) => Promise<AssistantMessage>;

const asStreamFunction =
  (complete: Complete): StreamFn =>
  (model, context, options = {}) =>
    // Unchecked: of a summary's stream, pi reads only the result.
    ({ result: () => complete({ model, context: toPortContext(context), options }) }) as never;

export class EarendilPort extends SessionPort<AgentSession> {
  protected readonly stream: AttemptSetup["stream"] = throughPi(
    this.session.agent.streamFunction,
    () => this.setup.model,
  );
  /** pi's own transform: the extensions' hooks, then the tools that they hide and a prompt that they force. */
  private readonly transform = this.session.agent.transformContext;
  private readonly preambles = new Preambles();
  /** What the hooks made of the preamble for the request that is under way. */
  private hooked: Preamble | undefined;
  /** The model of the request that is under way. For a virtual model, it is the one that pi routed it to. */
  private routed: Model<Api> | undefined;
  private projected: { leaf: string | null; messages: AgentMessage[] } | undefined;

  constructor(setup: PortSetup<AgentSession>) {
    super(setup);
    this.session.subscribe((event) => {
      const printed = printable(event);
      if (printed) setup.print(printed);
    });
  }

  protected installHooks(hooks: Hooks): void {
    const { session } = this;
    const internals = internalsOf<OwnInternals>(session);
    const callModel = installInLoop(session, hooks);
    installInExtensionCalls(session, { ...hooks, compact: (instructions) => this.compactForExtension(instructions) });
    if (hooks.abort) internals._extensionAbortHandler = hooks.abort;
    // In mid-run pi would compact by its own count, past `_checkCompaction`.
    wrap(internals, "_exceedsCompactionThreshold", () => () => false);

    const forBranch = asStreamFunction((request) => this.complete(request));
    session.agent.streamFunction = (model, context, options) => {
      if (!session.agent.state.isStreaming) return forBranch(model, context, options);
      return callModel(options);
    };
    wrap(session.agent, "prepareRequest", (prepare) => async (request, signal) => {
      adaptBuiltins(session, hooks);
      const prepared = (await prepare?.(request, signal)) || {};
      const { context = request.context, model = request.model } = prepared;
      [this.routed, this.hooked] = [model, undefined];
      const tools = context.tools?.map((tool) => hooks.guardTool(tool));
      return { ...prepared, context: { ...context, tools: tools } };
    });
    wrap(internals, "_emitExtensionEvent", (emit) => (event) => {
      if (session.hasExtensionHandlers(event.type)) return this.awaitHandlers(emit(event));
      return event.type === "message_update" ? Promise.resolve() : emit(event);
    });
    wrap(
      internals,
      "_dispatchTurnEndBoundary",
      (dispatch) =>
        (...turn) =>
          this.awaitHandlers(dispatch(...turn)),
    );
  }

  get setup(): RequestSetup {
    const { isStreaming, model } = this.session.agent.state;
    const preamble = (isStreaming && this.hooked) || this.preambles.of(this.projection(), this.hooks?.systemNote());
    return { ...preamble, model: (isStreaming && this.routed) || model };
  }

  /** Entries are only ever added, so the newest one names the whole branch. */
  private projection(): AgentMessage[] {
    const { sessionManager } = this.session;
    const leaf = sessionManager.getLeafId();
    if (this.projected?.leaf !== leaf) {
      this.projected = { leaf, messages: sessionManager.buildSessionProjection().messages };
    }
    return this.projected.messages;
  }

  protected messages(): AgentMessage[] {
    return withoutOpening(this.projection());
  }

  protected entries(): SessionEntry[] {
    return editedEntries(this.session.sessionManager.getBranch());
  }

  protected override savedPreamble(): Preamble {
    return new Preambles().of(this.projection());
  }

  loopEnded(): Promise<void> {
    return this.session.isStreaming ? this.session.waitForIdle() : this.session.agent.waitForIdle();
  }

  async runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> {
    const opening = openingOf(this.projection());
    const given = opening ? [opening, ...messages] : messages;
    const whole = (await this.transform?.(given)) ?? given;
    this.hooked = this.preambles.of(whole, this.hooks.systemNote());
    const rest = withoutOpening(whole);
    return rest.length === messages.length && sharedLength(rest, messages) === rest.length ? messages : rest;
  }

  protected compactionJob(job: CompactionJob): object {
    const entryIdOf = (firstKept: AgentMessage | undefined): string | undefined =>
      this.session.sessionManager
        .buildSessionProjection()
        .entries.findLast(({ messages }) => firstKept && messages.includes(firstKept))?.sourceEntry.id;
    return jobForPi(job, compaction, entryIdOf);
  }

  conversationText(messages: AgentMessage[]): string {
    return compaction.serializeConversation(this.toLlm(messages));
  }

  /** summary-hooks.patch reads `fit`. */
  protected summarise(order: SummaryOrder, complete: Complete): Promise<unknown> {
    const { messages, model, thinkingLevel, previousSummary, instructions, fit } = order;
    const stream = Object.assign(asStreamFunction(complete), { fit });
    const none = undefined;
    return generateSummary(messages, model, 0, none, none, none, instructions, previousSummary, thinkingLevel, stream);
  }

  abort(): void {
    void this.session.abort();
  }
}
