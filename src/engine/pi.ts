/** What one release of pi gives the code in this folder, which is written once for both. */
import type * as Newer from "@earendil-works/pi-coding-agent";
import type * as Older from "@mariozechner/pi-coding-agent";
import type { CommandLine, Prompt } from "../config/command-line.ts";
import type { Emit } from "../shapes/events.ts";
import type * as Own from "../shapes/types.ts";
import type { Api, ImageContent, Model, ThinkingLevel } from "../shapes/types.ts";
import type { ModelsFile } from "./models/models-file.ts";
import type { EnginePort } from "./port.ts";

/** These objects never leave this folder. Each may be either release's, so every use is checked against both. */
export type Session = Older.AgentSession | Newer.AgentSession;
export type SessionLog = Older.SessionManager | Newer.SessionManager;
export type Services = (Older.AgentSessionServices | Newer.AgentSessionServices) & { models: Models };

/** It holds the current session. The options are an extension's, and are passed on as they are. */
export interface Runtime {
  readonly session: Session;
  readonly services: Omit<Services, "models">;
  newSession(options?: object): Promise<{ cancelled: boolean }>;
  fork(entryId: string, options?: object): Promise<{ cancelled: boolean }>;
  switchSession(file: string, options?: object): Promise<{ cancelled: boolean }>;
  setBeforeSessionInvalidate(handler: () => void): void;
  setRebindSession(handler: () => Promise<void>): void;
  dispose(): Promise<void>;
}

export interface SessionContext {
  messages: Own.AgentMessage[];
  model: { provider: string; modelId: string } | null;
}

export interface EventStream extends AsyncIterable<Own.AssistantMessageEvent> {
  push(event: Own.AssistantMessageEvent): void;
  result(): Promise<Own.AssistantMessage>;
}

interface ProviderConfig extends Pick<Model<Api>, "api" | "baseUrl"> {
  apiKey: string;
  authHeader?: boolean;
  models: Omit<Model<Api>, "api" | "baseUrl" | "provider">[];
}

export interface ScopedModel {
  model: Model<Api>;
  thinkingLevel?: ThinkingLevel;
}

/** pi's catalogue, with models.json and the extensions' providers. */
export interface Models {
  /** As the user wrote it. pi's registry no longer tells that from the defaults that it filled in. */
  file: ModelsFile;
  /** The most that pi asks for in one reply, whatever the model allows. */
  replyCap: number;
  all(): readonly Model<Api>[];
  find(provider: string, id: string): Model<Api> | undefined;
  /** The provider's models as the catalogue has them. */
  catalogued(provider: string): readonly Model<Api>[];
  /** The id that pi takes for a provider when none is named. */
  usualModelOf(provider: string): string | undefined;
  /** The model that `--model` and `--provider` mean, made up from another of its provider if none is listed. */
  resolve(commandLine: CommandLine): Partial<ScopedModel> & { warning?: string; error?: string };
  resolveScope(patterns: string[]): Promise<ScopedModel[]>;
  available(): Promise<readonly Model<Api>[]>;
  register(provider: string, config: ProviderConfig): void;
  setKey(provider: string, key: string): Promise<void>;
  hasKey(model: Model<Api>): boolean;
  /** Undefined where they cannot be had. Keys are noted as secrets, here and for every request. */
  credentialsFor(model: Model<Api>): Promise<{ apiKey?: string; headers?: Record<string, string> } | undefined>;
  /** Whether pi asks the server to drop signed thinking that no longer matches the history. */
  dropsStaleThinking(model: Model<Api>): boolean;
}

export interface ServiceSetup {
  commandLine: CommandLine;
  cwd: string;
  resources: Older.CreateAgentSessionServicesOptions["resourceLoaderOptions"] &
    Newer.CreateAgentSessionServicesOptions["resourceLoaderOptions"];
}

/** Where a session begins. pi's runtime gives a new one each time that an extension replaces the session. */
export interface SessionStart {
  cwd: string;
  agentDir: string;
  sessionManager: SessionLog;
}

export interface SessionSetup extends Partial<ScopedModel> {
  services: Services;
  sessionManager: SessionLog;
  scopedModels?: ScopedModel[];
  customTools?: Own.ToolDefinition[];
  tools?: string[];
  excludeTools?: string[];
  noTools?: "all" | "builtin";
}

export interface PortSetup<OwnSession = Session> {
  pi: Pi;
  session: OwnSession;
  models: Models;
  commandLine: CommandLine;
  print: Emit;
}

/** The commands that run no model. */
export interface PiCommands {
  printModels(models: Model<Api>[], search: string | undefined): Promise<void>;
  exportSession(session: string, destination: string | undefined): Promise<string>;
  managePackages(argv: string[]): Promise<unknown>;
}

/** A method is given only objects that the same release made, so an engine may take its own types. */
export interface Pi {
  tools: Own.PiTools;
  /** Whether a tool works in the folder of the session that calls it, and not in the one that it was made for. */
  toolsFollowSession: boolean;
  SessionManager: typeof Older.SessionManager | typeof Newer.SessionManager;
  migrateSessionEntries(entries: Own.FileEntry[]): void;
  /** Brings an older pi's configuration up to date; the project's only where its folder is given. */
  migrateConfiguration(project: string | undefined): void;
  createServices(setup: ServiceSetup): Promise<Services>;
  /** Over a registry that an extension has made. */
  modelsIn(registry: object): Models;
  createSession(setup: SessionSetup): Promise<{ session: Session; modelFallbackMessage?: string }>;
  createRuntime(create: (start: SessionStart) => Promise<never>, start: SessionStart): Promise<Runtime>;
  createEventStream(): EventStream;
  /** `mute` is for a session that is being replaced or shut down: what it still has under way is no longer printed. */
  openPort(setup: PortSetup): EnginePort & { mute(): void };
  attachImage(path: string, autoResize: boolean): Promise<Prompt>;
  /** Null for an image that cannot be read. */
  resizeImage(image: ImageContent, model: object | undefined): Promise<Omit<ImageContent, "type"> | null>;
  killCommands(): void;
  commands(): Promise<PiCommands>;
}
