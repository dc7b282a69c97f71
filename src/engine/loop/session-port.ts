/** The part of the port that is the same over both releases of pi. */

import type { Note, Prompt } from "../../config/command-line.ts";
import type { Attempt, ModelRequest } from "../../shapes/attempt.ts";
import type { Emit } from "../../shapes/events.ts";
import { blankReply } from "../../shapes/replies.ts";
import type { AgentEvent, AgentMessage, AssistantMessage, SessionEntry } from "../../shapes/types.ts";
import { HistoryCache } from "../../transport/request-body.ts";
import { MissingKeyError, messageOf } from "../../util/errors.ts";
import type { Send } from "../patched/extension-calls.ts";
import type { PortSetup, Session } from "../pi.ts";
import {
  CANCELLED,
  type Compaction,
  type CompactionJob,
  type EnginePort,
  type History,
  type Hooks,
  type RequestSetup,
  type SessionConfig,
  type SummaryOrder,
} from "../port.ts";
import { type AttemptSetup, startAttempt } from "../requests/attempt.ts";
import { withSampling } from "../requests/sampling.ts";
import { internalsOf } from "./internals.ts";
import { sessionConfig } from "./session-config.ts";

/** Takes the provider's place for a request that pi makes itself. */
export type Complete = (...request: Parameters<Send>) => Promise<AssistantMessage>;

export abstract class SessionPort<OwnSession extends Session> implements EnginePort {
  readonly config: SessionConfig;
  readonly toLlm: EnginePort["toLlm"];
  protected readonly session: OwnSession;
  private readonly historyCache = new HistoryCache();
  private currentPrompt: AgentMessage | undefined;
  private awaitingPrompt = false;
  private isReplaced = false;
  /** Set by `install`. */
  protected hooks!: Hooks;

  constructor(private readonly given: PortSetup<OwnSession>) {
    const { session } = given;
    this.session = session;
    this.config = sessionConfig(given);
    this.toLlm = session.agent.convertToLlm as EnginePort["toLlm"];
    session.agent.subscribe((event: AgentEvent) => {
      if (this.awaitingPrompt && event.type === "message_end" && event.message.role === "user") {
        [this.currentPrompt, this.awaitingPrompt] = [event.message, false];
      }
    });
  }

  abstract readonly setup: RequestSetup;
  abstract install(hooks: Hooks): void;
  abstract loopEnded(): Promise<void>;
  abstract runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> | AgentMessage[];
  abstract conversationText(messages: AgentMessage[]): string;
  abstract abort(): void;
  protected abstract messages(): AgentMessage[];
  protected abstract entries(): SessionEntry[];
  /** pi's own way to the provider, with keys and headers. */
  protected abstract readonly stream: AttemptSetup["stream"];
  protected abstract compactionJob(job: CompactionJob): object;
  /** Has pi write a summary, with `complete` in the provider's place. */
  protected abstract summarise(order: SummaryOrder, complete: Complete): Promise<unknown>;

  protected savedPreamble(): ReturnType<History["savedPreamble"]> {
    return undefined;
  }

  get history(): History {
    const { sessionManager } = this.session;
    const messages = (): AgentMessage[] => this.messages();
    return {
      id: sessionManager.getSessionId(),
      header: sessionManager.getHeader(),
      file: sessionManager.getSessionFile(),
      get messages() {
        return messages();
      },
      currentPrompt: this.currentPrompt,
      entries: () => this.entries(),
      savedPreamble: () => this.savedPreamble(),
    };
  }

  get activity(): EnginePort["activity"] {
    return this.session.isStreaming ? "running" : this.session.agent.hasQueuedMessages() ? "waiting" : "idle";
  }

  async prompt(input: Prompt | Note): Promise<void> {
    const { session } = this;
    if ("customType" in input) return session.sendCustomMessage({ ...input, display: true }, { triggerTurn: true });
    this.awaitingPrompt = true;
    await session.prompt(input.text, { images: input.images }).catch((error) => {
      throw session.model && !this.given.models.hasKey(session.model) ? new MissingKeyError(messageOf(error)) : error;
    });
  }

  deliverWaiting(): Promise<void> {
    return this.session.agent.continue();
  }

  send(request: ModelRequest, purpose: "turn" | "side", promptTokens?: number): Attempt {
    const { pi, session, models, commandLine } = this.given;
    const own = commandLine.options;
    const setup: AttemptSetup = {
      stream: (model, context, options) => {
        const timeoutMs = session.settingsManager.getProviderRetrySettings().timeoutMs ?? options.timeoutMs;
        return this.stream(model, context, { ...withSampling(model, options, own.sampling), timeoutMs });
      },
      createEventStream: pi.createEventStream,
      hasKey: () => models.hasKey(request.model),
      stallSeconds: own.stallTimeout,
      // An extension that sees the payload may change the cached messages in place.
      historyCache: purpose === "turn" && !this.config.rewritesPayload ? this.historyCache : undefined,
      joinDeltas: own.updates !== "all" && !session.hasExtensionHandlers("message_update"),
    };
    return this.hooks.meter({ request, purpose, promptTokens }, (admitted) => startAttempt(admitted, setup));
  }

  /** For the summary of a branch, which pi asks for itself. It then counts in the totals. */
  protected readonly complete: Complete = async (model, context, options = {}) =>
    (await this.send({ model, context, options }, "side").result).message;

  async compact(job: CompactionJob): Promise<Compaction | Error> {
    const outcome = await internalsOf(this.session)._checkCompaction(undefined, false, this.compactionJob(job));
    return outcome ?? new Error(CANCELLED);
  }

  /** pi builds the request and sends it in one call, so it gets a blank reply, and the caller gets the request. */
  async summaryRequest(order: SummaryOrder): Promise<ModelRequest> {
    let built!: ModelRequest;
    await this.summarise(order, async (model, context, options = {}) => {
      built = { model, context, options };
      return blankReply(model);
    });
    return built;
  }

  async record(message: AgentMessage, alreadyStarted = false): Promise<void> {
    const { agent } = internalsOf(this.session);
    if (!alreadyStarted) await agent.processEvents({ type: "message_start", message });
    await agent.processEvents({ type: "message_end", message });
  }

  recordEntry(customType: string, data: object): void {
    this.session.sessionManager.appendCustomEntry(customType, data);
  }

  readonly emit: Emit = (event) => {
    if (!this.isReplaced) this.given.print(event);
  };

  mute(): void {
    this.isReplaced = true;
  }
}
