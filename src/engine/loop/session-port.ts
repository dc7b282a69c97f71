/** The part of the port that is the same over both releases of pi. */

import type { Note, Prompt } from "../../config/command-line.ts";
import type { Options } from "../../config/options.ts";
import type { Attempt, ModelRequest } from "../../shapes/attempt.ts";
import type { Emit } from "../../shapes/events.ts";
import { blankReply } from "../../shapes/replies.ts";
import type { AgentEvent, AgentMessage, AssistantMessage, Message, SessionEntry } from "../../shapes/types.ts";
import { HistoryCache } from "../../transport/request-body.ts";
import { unlessAborted } from "../../util/async.ts";
import { MissingKeyError, messageOf } from "../../util/errors.ts";
import type { Models, Pi, PortSetup, Session } from "../pi.ts";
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
import { PiSessionConfig } from "./session-config.ts";

/** An extension may be awaiting, inside its event handler, the very compaction that waits for its handler. */
const HANDLER_WAIT_MS = 1000;

export abstract class SessionPort<OwnSession extends Session> implements EnginePort {
  readonly config: SessionConfig;
  readonly toLlm: (messages: AgentMessage[]) => Message[];
  protected readonly session: OwnSession;
  private readonly pi: Pi;
  private readonly models: Models;
  private readonly options: Options;
  private readonly print: Emit;
  private readonly historyCache = new HistoryCache();
  private currentPrompt: AgentMessage | undefined;
  private awaitingPrompt = false;
  private isReplaced = false;
  private handlerPatience = new AbortController();
  /** Set by `install`. */
  protected hooks!: Hooks;

  constructor(setup: PortSetup<OwnSession>) {
    const { session, models, commandLine, print } = setup;
    [this.session, this.models, this.options, this.print] = [session, models, commandLine.options, print];
    this.pi = setup.pi;
    this.config = new PiSessionConfig(setup);
    this.toLlm = session.agent.convertToLlm as EnginePort["toLlm"];
    session.agent.subscribe((event: AgentEvent) => {
      if (this.awaitingPrompt && event.type === "message_end" && event.message.role === "user") {
        [this.currentPrompt, this.awaitingPrompt] = [event.message, false];
      }
    });
  }

  abstract readonly setup: RequestSetup;
  abstract loopEnded(): Promise<void>;
  abstract runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> | AgentMessage[];
  abstract conversationText(messages: AgentMessage[]): string;
  abstract abort(): void;
  protected abstract installHooks(hooks: Hooks): void;
  protected abstract messages(): AgentMessage[];
  protected abstract entries(): SessionEntry[];
  /** pi's own way to the provider, with keys and headers. */
  protected abstract readonly stream: AttemptSetup["stream"];
  protected abstract compactionJob(job: CompactionJob): object;
  /** Has pi write a summary, with `complete` in the provider's place. */
  protected abstract summarise(
    order: SummaryOrder,
    complete: (request: ModelRequest) => Promise<AssistantMessage>,
  ): Promise<unknown>;

  protected savedPreamble(): ReturnType<History["savedPreamble"]> {
    return undefined;
  }

  install(hooks: Hooks): void {
    this.hooks = hooks;
    this.installHooks(hooks);
  }

  /** The loop waits for a handler, but not for one that outlasts a stop, or that waits for a compaction in its turn. */
  protected awaitHandlers<Result>(handled: Promise<Result>): Promise<Result | undefined> {
    return unlessAborted(unlessAborted(handled, this.handlerPatience.signal), this.hooks.stopWaiting);
  }

  protected compactForExtension(instructions: string | undefined): ReturnType<Hooks["compact"]> {
    const timer = setTimeout(() => {
      this.handlerPatience.abort();
      this.handlerPatience = new AbortController();
    }, HANDLER_WAIT_MS);
    return this.hooks.compact(instructions).finally(() => clearTimeout(timer));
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
      throw session.model && !this.models.hasKey(session.model) ? new MissingKeyError(messageOf(error)) : error;
    });
  }

  deliverWaiting(): Promise<void> {
    return this.session.agent.continue();
  }

  send(request: ModelRequest, purpose: "turn" | "side", promptTokens?: number): Attempt {
    const { session, options: own } = this;
    const setup: AttemptSetup = {
      stream: (model, context, options) => {
        const timeoutMs = session.settingsManager.getProviderRetrySettings().timeoutMs ?? options.timeoutMs;
        return this.stream(model, context, { ...withSampling(model, options, own.sampling), timeoutMs });
      },
      createEventStream: this.pi.createEventStream,
      hasKey: () => this.models.hasKey(request.model),
      stallSeconds: own.stallTimeout,
      // An extension that sees the payload may change the cached messages in place.
      historyCache: purpose === "turn" && !this.config.rewritesPayload ? this.historyCache : undefined,
      joinDeltas: own.updates !== "all" && !session.hasExtensionHandlers("message_update"),
    };
    return this.hooks.meter({ request, purpose, promptTokens }, (admitted) => startAttempt(admitted, setup));
  }

  /** For the summary of a branch, which pi asks for itself. It then counts in the totals. */
  protected async complete(request: ModelRequest): Promise<AssistantMessage> {
    return (await this.send(request, "side").result).message;
  }

  async compact(job: CompactionJob): Promise<Compaction | Error> {
    const outcome = await internalsOf(this.session)._checkCompaction(undefined, false, this.compactionJob(job));
    return outcome ?? new Error(CANCELLED);
  }

  /** pi builds the request and sends it in one call, so it gets a blank reply, and the caller gets the request. */
  async summaryRequest(order: SummaryOrder): Promise<ModelRequest> {
    let built!: ModelRequest;
    await this.summarise(order, async (request) => {
      built = request;
      return blankReply(request.model);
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
    if (!this.isReplaced) this.print(event);
  };

  mute(): void {
    this.isReplaced = true;
  }
}
