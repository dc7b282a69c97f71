/** This pi awaits each event in order, and builds every request from the session's log. */

import type { StreamFn } from "@earendil-works/pi-agent-core";
import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { generateSummary } from "earendil-dist/core/compaction/compaction.js";
import * as compaction from "earendil-dist/core/compaction/utils.js";
import { toJsonEvent } from "earendil-dist/modes/json-event.js";
import type { RunEvent } from "../../shapes/events.ts";
import type { AgentMessage, Api, Model, SessionEntry } from "../../shapes/types.ts";
import { Memo } from "../../util/memo.ts";
import { sharedLength } from "../../util/prefix.ts";
import { jobForPi } from "../loop/compaction.ts";
import { adaptBuiltins, installForExtensions, installInLoop } from "../loop/install.ts";
import { internalsOf, wrap } from "../loop/internals.ts";
import { type Complete, SessionPort } from "../loop/session-port.ts";
import type { PortSetup } from "../pi.ts";
import type { CompactionJob, Hooks, RequestSetup, SummaryOrder } from "../port.ts";
import type { AttemptSetup } from "../requests/attempt.ts";
import {
  editedEntries,
  isSystem,
  openingOf,
  type Preamble,
  preambleOf,
  toPortContext,
  withoutOpening,
} from "./history.ts";
import { throughPi } from "./stream.ts";

/**
 * What pi's JSON mode prints, with the snapshots that the other engine's updates have. Undefined for pi's own
 * `agent_settled`, which comes after each prompt: ours is the last event of a run.
 */
function printable(event: AgentSessionEvent): RunEvent | undefined {
  if (event.type === "agent_settled") return undefined;
  if (event.type !== "message_update") return event;
  const printed: { assistantMessageEvent: object } = toJsonEvent(event);
  const assistantMessageEvent = { ...event.assistantMessageEvent, ...printed.assistantMessageEvent };
  return { ...event, ...printed, assistantMessageEvent };
}

interface OwnInternals {
  _exceedsCompactionThreshold(): boolean;
  _dispatchTurnEndBoundary(...turn: unknown[]): Promise<boolean | undefined>;
  _extensionAbortHandler(): void;
}

const asStreamFunction =
  (complete: Complete): StreamFn =>
  (model, context, options) =>
    // Unchecked: of a summary's stream, pi reads only the result.
    ({ result: () => complete(model, toPortContext(context), options) }) as never;

export class EarendilPort extends SessionPort<AgentSession> {
  protected readonly stream: AttemptSetup["stream"] = throughPi(
    this.session.agent.streamFunction,
    () => this.setup.model,
  );
  /** pi's own transform: the extensions' hooks, then the tools that they hide and a prompt that they force. */
  private readonly transform = this.session.agent.transformContext;
  private readonly preambles = new Memo<Preamble>();
  /** What the hooks made of the preamble for the request that is under way. */
  private hooked: Preamble | undefined;
  /** The model of the request that is under way. For a virtual model, it is the one that pi routed it to. */
  private routed: Model<Api> | undefined;
  private readonly projected = new Memo<AgentMessage[]>();

  constructor(setup: PortSetup<AgentSession>) {
    super(setup);
    this.session.subscribe((event) => {
      const printed = printable(event);
      if (printed) setup.print(printed);
    });
  }

  install(hooks: Hooks): void {
    this.hooks = hooks;
    const { session } = this;
    const internals = internalsOf<OwnInternals>(session);
    const callModel = installInLoop(session, hooks);
    const awaitHandlers = installForExtensions(session, hooks);
    if (hooks.abort) internals._extensionAbortHandler = hooks.abort;
    // In mid-run pi would compact by its own count, past `_checkCompaction`.
    wrap(internals, "_exceedsCompactionThreshold", () => () => false);

    const forBranch = asStreamFunction(this.complete);
    session.agent.streamFunction = (model, context, options) =>
      session.agent.state.isStreaming ? callModel(options) : forBranch(model, context, options);
    wrap(session.agent, "prepareRequest", (prepare) => async (request, signal) => {
      adaptBuiltins(session, hooks);
      const prepared = (await prepare?.(request, signal)) || {};
      const { context = request.context, model = request.model } = prepared;
      [this.routed, this.hooked] = [model, undefined];
      const tools = context.tools?.map(hooks.guardTool);
      return { ...prepared, context: { ...context, tools } };
    });
    wrap(
      internals,
      "_dispatchTurnEndBoundary",
      (dispatch) =>
        (...turn) =>
          awaitHandlers(dispatch(...turn)),
    );
  }

  get setup(): RequestSetup {
    const { isStreaming, model } = this.session.agent.state;
    const preamble = (isStreaming && this.hooked) || this.preambleIn(this.projection());
    return { ...preamble, model: (isStreaming && this.routed) || model };
  }

  private preambleIn(messages: AgentMessage[]): Preamble {
    const note = this.hooks?.systemNote();
    return this.preambles.of([note, ...messages.filter(isSystem)], () => preambleOf(messages, note));
  }

  /** Entries are only ever added, so the newest one names the whole branch. */
  private projection(): AgentMessage[] {
    const { sessionManager } = this.session;
    return this.projected.of([sessionManager.getLeafId()], () => sessionManager.buildSessionProjection().messages);
  }

  protected messages(): AgentMessage[] {
    return withoutOpening(this.projection());
  }

  protected entries(): SessionEntry[] {
    return editedEntries(this.session.sessionManager.getBranch());
  }

  protected override savedPreamble(): Preamble {
    return preambleOf(this.projection());
  }

  loopEnded(): Promise<void> {
    return this.session.isStreaming ? this.session.waitForIdle() : this.session.agent.waitForIdle();
  }

  async runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> {
    const opening = openingOf(this.projection());
    const given = opening ? [opening, ...messages] : messages;
    const whole = (await this.transform?.(given)) ?? given;
    this.hooked = this.preambleIn(whole);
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
