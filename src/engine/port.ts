/** All that the rest of the runner knows of pi. Each engine implements it, and none hands its session out. */
import type { Note, Prompt } from "../config/command-line.ts";
import type { Attempt, MeteredRequest, ModelRequest, RetryPolicy } from "../shapes/attempt.ts";
import type { ModelFacts } from "../shapes/beliefs.ts";
import type { Emit } from "../shapes/events.ts";
import type {
  AgentEvent,
  AgentMessage,
  AgentTool,
  Api,
  AssistantMessageEvent,
  BashOperations,
  CompactionReason,
  CompactionResult,
  Context,
  FileLists,
  Message,
  Model,
  PiTools,
  SessionEntry,
  SessionHeader,
  ThinkingLevel,
  ToolDefinition,
  ToolSettings,
  Usage,
} from "../shapes/types.ts";

export interface SessionListener {
  /** Takes each session as it starts, before its extensions do. */
  onStart(port: EnginePort): void;
  /** The session is being replaced or shut down, and emits nothing more. */
  onEnd(): void;
  /** For an extension's command: resolves when the session has nothing under way. */
  idle(): Promise<void>;
  emit: Emit;
}

/** One session. */
export interface EnginePort {
  readonly config: SessionConfig;
  readonly history: History;
  /** The model, system prompt and tools of the next request. */
  readonly setup: RequestSetup;
  /** "waiting": the loop has ended, and an extension's message is still queued. */
  readonly activity: "running" | "waiting" | "idle";
  install(hooks: Hooks): void;
  /** Starts pi's loop with the user's prompt, or with a note of ours, and resolves when the loop has ended. */
  prompt(input: Prompt | Note): Promise<void>;
  deliverWaiting(): Promise<void>;
  /** Resolves once the loop's last event has been through the extensions, printed and saved. */
  loopEnded(): Promise<void>;
  /** What the extensions make of the messages before a request; the same list where they change nothing. */
  runContextHooks(messages: AgentMessage[]): Promise<AgentMessage[]> | AgentMessage[];
  /** pi's own conversion to what a provider takes. */
  readonly toLlm: (messages: AgentMessage[]) => Message[];
  /** A "side" request, such as a summary's, leaves the encoded history of the turns as it is. */
  send(request: ModelRequest, purpose: "turn" | "side", promptTokens?: number): Attempt;
  /** Runs pi's `_checkCompaction` on our measurements, cut and summariser. Never rejects. */
  compact(job: CompactionJob): Promise<Compaction | Error>;
  /** The messages as pi's own request for a summary holds them. */
  conversationText(messages: AgentMessage[]): string;
  /** pi's own request for a summary, not yet sent. */
  summaryRequest(order: SummaryOrder): Promise<Omit<ModelRequest, "model">>;
  /** Adds a message to the history in the middle of a model call, with the events of any other. */
  record(message: AgentMessage, alreadyStarted?: boolean): Promise<void>;
  /** Saves data in the session that the model never sees. */
  recordEntry(customType: string, data: object): void;
  readonly emit: Emit;
  /** Stops the reply, the tools and any summary. */
  abort(): void;
}

export interface History {
  id: string;
  header: SessionHeader | null;
  /** Undefined under --no-session. */
  file: string | undefined;
  /** From the latest compaction on, without the system prompt that opens them. Each stays the same object. */
  readonly messages: AgentMessage[];
  /** The message that the user's latest prompt became. */
  currentPrompt: AgentMessage | undefined;
  /** The whole branch, from the session's start. */
  entries(): SessionEntry[];
  /** The system prompt and the tools, where the session's own messages hold them. */
  savedPreamble(): Pick<Context, "systemPrompt" | "tools"> | undefined;
}

export interface RequestSetup extends Pick<Context, "systemPrompt" | "tools"> {
  model: Model<Api>;
}

/** What the user's settings, models and extensions say about a session. */
export interface SessionConfig {
  readonly thinkingLevel: ThinkingLevel;
  readonly compactsAtThreshold: boolean;
  /** Whether an extension sees each payload, and so may change it. */
  readonly rewritesPayload: boolean;
  readonly attachments: Attachments;
  readonly tools: ToolSettings;
  retryPolicy(budgetSeconds: number): RetryPolicy;
  factsAbout(model: Model<Api>): ModelFacts;
  /** For asking the model's server something else. Undefined where its key cannot be had. */
  headersFor(model: Model<Api>): Promise<Record<string, string> | undefined>;
}

/** How pi treats an `@file` on the command line. */
export interface Attachments {
  locate(argument: string): string;
  /** Undefined for a file that is no image. */
  readImage(path: string): Promise<Prompt | undefined>;
}

/** The options of a model call. Its model, system prompt and tools are the port's `setup`. */
export type CallOptions = ModelRequest["options"] & { signal: AbortSignal };

/** What the runner puts in pi's loop, and in place of those session calls that end, orphan or hold up a run. */
export interface Hooks {
  /** Answers a turn, and transforms the port's history for each attempt: a compaction leaves the loop's copy stale. */
  callModel(options: CallOptions): Promise<AsyncIterable<AssistantMessageEvent>>;
  /** Every request goes through this, which may start it already aborted. */
  meter(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt;
  /** Words that end the system prompt, whatever the extensions have made of it. */
  systemNote(): string | undefined;
  /** Runs after each whole turn. True ends pi's loop there. */
  afterTurn(calledTools: boolean): Promise<boolean>;
  /** An exception ended pi's loop, which then returns as if all were well. */
  onCrash(error: unknown): void;
  guardTool(tool: AgentTool): AgentTool;
  /** Sees each event of the loop first. A tool's result can still be changed, even that of a call that never ran. */
  beforeEvent(event: AgentEvent): void;
  /** Changes one of pi's own tools in place, again after each reload. */
  adaptBuiltin(tool: ToolDefinition): void;
  /** `ctx.compact()`. pi's own aborts the run first. */
  compact(instructions?: string): Promise<Compaction>;
  /** The window that is in use, for `ctx.getContextUsage()`. */
  contextWindow(): number;
  /** `ctx.abort()`. Undefined leaves it to pi. */
  abort: (() => void) | undefined;
  /** Starts work that an extension asked for and nobody awaits, unless the run is ending. */
  start(work: () => Promise<void>): Promise<void>;
  /** Aborts once a stopping run no longer waits for extensions' event handlers. */
  stopWaiting: AbortSignal;
}

export type Compaction = CompactionResult & { usage?: Usage };
export type Summary = Pick<Compaction, "summary" | "details" | "usage">;

export const CANCELLED = "Compaction cancelled";

export interface CompactionJob {
  reason: CompactionReason;
  tokens: number;
  ceiling: number;
  instructions: string | undefined;
  /** False passes over the `session_before_compact` handlers, and so over their veto. */
  askExtensions: boolean;
  messagesToSummarize: AgentMessage[];
  previousSummary: string | undefined;
  firstKept: AgentMessage | undefined;
  summarise(files: FileLists, signal: AbortSignal): Promise<Summary>;
}

export interface SummaryOrder {
  messages: AgentMessage[];
  model: Model<Api>;
  thinkingLevel: ThinkingLevel;
  previousSummary: string | undefined;
  instructions: string | undefined;
  /** Shortens the serialised conversation. */
  fit(conversation: string): string;
}

/** What the runner does for extensions that go past its session: to sessions, requests and tools of their own. */
export interface ExtensionHost {
  /** The parent's model, and its --api-key, in a process that an extension started. */
  inherited: { model: Model<Api> | undefined; apiKey: string | undefined };
  /** Called as the run's own session starts, and before each of its turns. */
  onModel(model: Model<Api>, thinkingLevel: ThinkingLevel): void;
  /** Takes a session that an extension has made. Returns what to call once it is disposed of. */
  adopt(sessionId: string, openPort: (print: Emit) => EnginePort): () => void;
  /** For a request outside any session. */
  meter(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt;
  /** Changes a tool from one of pi's factories in place. */
  adaptTool(tool: ToolDefinition, settings: ToolSettings): void;
  bashOperations(pi: PiTools, shellPath: string | undefined): BashOperations;
}
