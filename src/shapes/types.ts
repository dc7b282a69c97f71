/**
 * The runner's own shapes for what it shares with pi. They name only what it reads or has to supply, and a value may
 * hold more. The compiler checks both engines against them, where src/engine hands values over.
 */
import type { Stats } from "node:fs";

export type Api = string;
export type ThinkingLevel = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

type ByTokenKind = Record<"input" | "output" | "cacheRead" | "cacheWrite", number>;
export type Usage = ByTokenKind & {
  totalTokens: number;
  cost: ByTokenKind & { total: number; totalFromProvider?: boolean };
};

export interface Model<Kind extends Api> {
  id: string;
  name: string;
  api: Kind;
  provider: string;
  baseUrl: string;
  reasoning: boolean;
  thinkingLevelMap?: Partial<Record<ThinkingLevel, string | null>>;
  input: ("text" | "image")[];
  /** In dollars for a million tokens. */
  cost: ByTokenKind;
  contextWindow: number;
  maxTokens: number;
  headers?: Record<string, string>;
  compat?: object;
}

/** JSON whose form only its writer knows, such as a call's arguments. */
// biome-ignore lint/suspicious/noExplicitAny: both pis type these so, and `unknown` would fit neither.
type Unstated = any;

export type TextContent = { type: "text"; text: string; textSignature?: string };
export type ImageContent = { type: "image"; data: string; mimeType: string };
export type ThinkingContent = { type: "thinking"; thinking: string; thinkingSignature?: string; redacted?: boolean };
type Content = (TextContent | ImageContent)[];

export interface ToolCall {
  type: "toolCall";
  id: string;
  name: string;
  arguments: Record<string, Unstated>;
  thoughtSignature?: string;
}

export interface AssistantMessage {
  role: "assistant";
  content: (TextContent | ThinkingContent | ToolCall)[];
  api: Api;
  provider: string;
  model: string;
  usage: Usage;
  /** Only the newer pi has "pending", while a reply streams, and "deferred", which the runner never asks for. */
  stopReason: "stop" | "length" | "toolUse" | "error" | "aborted" | "pending" | "deferred";
  errorMessage?: string;
  timestamp: number;
}

type CallName = { toolCallId: string; toolName: string };
type MessageOf<Role, Fields> = { role: Role; timestamp: number } & Fields;
type CustomContent = { customType: string; content: string | Content; display: boolean; details?: unknown };

export type ToolResultMessage = MessageOf<
  "toolResult",
  CallName & { content: Content; details?: Unstated; isError: boolean }
>;

/** What a provider takes. Only the newer pi has system messages. */
export type Message =
  | MessageOf<"system", { content: string | TextContent[] }>
  | MessageOf<"user", { content: string | Content }>
  | AssistantMessage
  | ToolResultMessage;

type CommandRun = {
  command: string;
  output: string;
  exitCode: number | undefined;
  cancelled: boolean;
  truncated: boolean;
};

/** What a history holds. */
export type AgentMessage =
  | Message
  | MessageOf<"custom", CustomContent>
  | MessageOf<"compactionSummary", { summary: string; tokensBefore: number }>
  | MessageOf<"branchSummary", { summary: string; fromId: string | null }>
  | MessageOf<"bashExecution", CommandRun & { excludeFromContext?: boolean }>;

export interface Context {
  systemPrompt?: string;
  messages: Message[];
  tools?: Tool[];
}

export interface SimpleStreamOptions {
  signal?: AbortSignal;
  apiKey?: string;
  maxTokens?: number;
  reasoning?: Exclude<ThinkingLevel, "off">;
  thinkingBudgets?: Partial<Record<"minimal" | "low" | "medium" | "high", number>>;
  cacheRetention?: "none" | "short" | "long";
  sessionId?: string;
  timeoutMs?: number;
  maxRetries?: number;
  onPayload?(payload: unknown, model: Model<Api>): unknown;
  onResponse?(response: { status: number; headers: Record<string, string> }, model: Model<Api>): void | Promise<void>;
}

type InBlock = { contentIndex: number; partial: AssistantMessage };

export type AssistantMessageEvent =
  | { type: "start"; partial: AssistantMessage }
  | ({ type: "text_start" | "thinking_start" | "toolcall_start" } & InBlock)
  | ({ type: "text_delta" | "thinking_delta" | "toolcall_delta"; delta: string } & InBlock)
  | ({ type: "text_end" | "thinking_end"; content: string } & InBlock)
  | ({ type: "toolcall_end"; toolCall: ToolCall } & InBlock)
  | { type: "done"; reason: Exclude<AssistantMessage["stopReason"], "error" | "aborted">; message: AssistantMessage }
  | { type: "error"; reason: "error" | "aborted"; error: AssistantMessage };

/** The events of pi's loop. */
export type AgentEvent =
  | { type: "agent_start" | "turn_start" }
  | { type: "agent_end"; messages: AgentMessage[] }
  | { type: "turn_end"; message: AgentMessage; toolResults: ToolResultMessage[] }
  | { type: "message_start"; message: AgentMessage }
  | { type: "message_update"; message: AgentMessage; assistantMessageEvent: AssistantMessageEvent }
  | { type: "message_end"; message: AgentMessage }
  | ({ type: "tool_execution_start"; args: Unstated } & CallName)
  | ({ type: "tool_execution_update"; args: Unstated; partialResult: Unstated } & CallName)
  | ({ type: "tool_execution_end"; result: Unstated; isError: boolean } & CallName);

export type CompactionReason = "manual" | "threshold" | "overflow";
export type CompactionResult = { summary: string; firstKeptEntryId: string; tokensBefore: number; details?: unknown };
type CompactionEnd = { result: CompactionResult | undefined; aborted: boolean; willRetry: boolean };

/** The events of pi's session. The last two lines are only passed on. */
export type AgentSessionEvent =
  | AgentEvent
  | { type: "compaction_start"; reason: CompactionReason }
  | ({ type: "compaction_end"; reason: CompactionReason; errorMessage?: string } & CompactionEnd)
  | { type: "auto_retry_start"; attempt: number; maxAttempts: number; delayMs: number; errorMessage: string }
  | { type: "auto_retry_end"; success: boolean; attempt: number; finalError?: string }
  | { type: "queue_update" | "session_info_changed" | "thinking_level_changed" | "entry_appended" }
  | { type: "bash_execution_update" | `summarization_retry_${string}` };

export interface SessionHeader {
  type: "session";
  version?: number;
  id: string;
  timestamp: string;
  cwd: string;
  parentSession?: string;
}

export type SessionEntry = { id: string; parentId: string | null; timestamp: string } & (
  | { type: "message"; message: AgentMessage }
  | { type: "model_change"; provider: string; modelId: string }
  | { type: "thinking_level_change"; thinkingLevel: string }
  | ({ type: "compaction"; fromHook?: boolean } & CompactionResult)
  | { type: "branch_summary"; summary: string }
  | { type: "custom"; customType: string; data?: unknown }
  | ({ type: "custom_message" } & CustomContent)
  | { type: "label" | "session_info" | "usage" | "context_edit" }
);

export type FileEntry = SessionHeader | SessionEntry;
export type ExtensionFlag = { name: string; type: "boolean" | "string"; description?: string };
export type FileLists = Record<"readFiles" | "modifiedFiles", string[]>;

type Tool = { name: string; description: string; parameters: object };
type ToolResult = { content: Content; details: Unstated };
type OnUpdate = (partial: ToolResult) => void;

/** A tool as pi's loop calls it. */
export interface AgentTool extends Tool {
  label: string;
  prepareArguments?(args: unknown): Unstated;
  execute(id: string, params: unknown, signal?: AbortSignal, onUpdate?: OnUpdate): Promise<ToolResult>;
}

/** A tool as pi's session takes it. */
export interface ToolDefinition<Input = unknown> extends Omit<AgentTool, "execute"> {
  promptSnippet?: string;
  execute(
    id: string,
    params: Input,
    signal: AbortSignal | undefined,
    onUpdate: OnUpdate | undefined,
    context: { cwd: string; model: Model<Api> | undefined },
  ): Promise<ToolResult>;
}

type ExecOptions = { onData(data: Buffer): void; signal?: AbortSignal; timeout?: number; env?: NodeJS.ProcessEnv };
export type BashOperations = {
  exec(command: string, cwd: string, options: ExecOptions): Promise<{ exitCode: number | null }>;
};

type Reading = { access(path: string): Promise<void>; readFile(path: string): Promise<Buffer> };
type Writing = { writeFile(path: string, content: string): Promise<void> };
type Listing = { exists(path: string): boolean; stat(path: string): Stats; readdir(path: string): string[] };
type ToolFactory<Input, Options = undefined> = (cwd: string, options?: Options) => ToolDefinition<Input>;

/** What `tools` builds on. The engine supplies it. */
export interface PiTools {
  createBashToolDefinition: ToolFactory<
    { command: string; timeout?: number },
    { operations?: BashOperations; commandPrefix?: string }
  >;
  createEditToolDefinition: ToolFactory<
    { path: string; edits: { oldText: string; newText: string }[] },
    { operations: Reading & Writing }
  >;
  createReadToolDefinition: ToolFactory<
    { path: string; offset?: number; limit?: number },
    { operations: Reading; autoResizeImages: boolean }
  >;
  createWriteToolDefinition: ToolFactory<
    { path: string; content: string },
    { operations: Writing & { mkdir(path: string): Promise<void> } }
  >;
  createFindToolDefinition: ToolFactory<unknown>;
  /** `skipsUnreadable` is from search-output.patch. */
  createGrepToolDefinition: ToolFactory<unknown, { operations?: undefined; skipsUnreadable?: boolean }>;
  createLsToolDefinition: ToolFactory<unknown, { operations: Listing }>;
  getShellConfig(shellPath?: string): { shell: string; args: string[] };
  imageTypeOf(path: string): Promise<string | null>;
  normalizeForFuzzyMatch(text: string): string;
  normalizeToLF(text: string): string;
  /** Takes raw control characters in strings, but never completes text that was cut off. */
  parseJsonWithRepair(json: string): unknown;
  /** Tries other spellings of the name, such as plain spaces for odd ones. */
  resolveReadPath(path: string, cwd: string): string;
}

/** What `mcp` builds on. The engine supplies it. */
export interface McpHost {
  agentDir: string;
  cwd: string;
  /** What the user said about the project's files, if anything. */
  approve: boolean | undefined;
  /** False where the run uses no MCP servers. Their keys are kept secret all the same. */
  isOn: boolean;
  /** Scales an image down for a model, where pi's settings ask for it. Null for one that cannot be read. */
  fitImage(image: ImageContent, model: object | undefined): Promise<ImageContent | null>;
}

/** The tools that we add to a session. */
export type OwnTools = (mcp: McpHost) => Promise<ToolDefinition[]>;

/** pi's built-in tools, and what its settings say about them. */
export interface ToolSettings {
  pi: PiTools;
  cwd: string;
  shellPath: string | undefined;
  commandPrefix: string | undefined;
  resizeImages: boolean;
}
