/** pi's shapes, as plain data. Code outside `engine` takes them from here. */
import type { ImageContent } from "@mariozechner/pi-ai";
import type { ToolDefinition } from "@mariozechner/pi-coding-agent";

export type { AgentEvent, AgentMessage, AgentTool, ThinkingLevel } from "@mariozechner/pi-agent-core";
export type {
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Context,
  ImageContent,
  Message,
  Model,
  SimpleStreamOptions,
  TextContent,
  ToolCall,
  ToolResultMessage,
  Usage,
} from "@mariozechner/pi-ai";
export type {
  AgentSessionEvent,
  BashOperations,
  CompactionResult,
  ExtensionFlag,
  FileEntry,
  SessionEntry,
  SessionHeader,
  ToolDefinition,
} from "@mariozechner/pi-coding-agent";

export interface FileLists {
  readFiles: string[];
  modifiedFiles: string[];
}

type PiExports = typeof import("@mariozechner/pi-coding-agent");

/** What `tools` builds on. The engine supplies it. */
export interface PiTools
  extends Pick<
    PiExports,
    | "createBashToolDefinition"
    | "createEditToolDefinition"
    | "createFindToolDefinition"
    | "createGrepToolDefinition"
    | "createLsToolDefinition"
    | "createReadToolDefinition"
    | "createWriteToolDefinition"
    | "getShellConfig"
  > {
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
