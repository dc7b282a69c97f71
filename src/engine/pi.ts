/**
 * What one release of pi gives the code in this folder, which is written once for both. The types are the older
 * release's, and cover only what the two have in common.
 */
import type { ThinkingLevel } from "@mariozechner/pi-agent-core";
import type { AssistantMessageEventStream } from "@mariozechner/pi-ai";
import type {
  AgentSession,
  AgentSessionServices,
  CreateAgentSessionFromServicesOptions,
  CreateAgentSessionResult,
  CreateAgentSessionServicesOptions,
  createAgentSessionRuntime,
  migrateSessionEntries,
  ProviderConfig,
  SessionManager,
} from "@mariozechner/pi-coding-agent";
import type { CommandLine, Prompt } from "../config/command-line.ts";
import type { Emit } from "../shapes/events.ts";
import type { Api, ImageContent, Model, PiTools } from "../shapes/types.ts";
import type { SessionPort } from "./loop/session-port.ts";
import type { ModelsFile } from "./models/models-file.ts";

export interface ScopedModel {
  model: Model<Api>;
  thinkingLevel?: ThinkingLevel;
}

export interface Credentials {
  apiKey?: string;
  headers?: Record<string, string>;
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
  credentialsFor(model: Model<Api>): Promise<Credentials | undefined>;
  /** Whether pi asks the server to drop signed thinking that no longer matches the history. */
  dropsStaleThinking(model: Model<Api>): boolean;
}

export interface Services extends Omit<AgentSessionServices, "authStorage" | "modelRegistry"> {
  models: Models;
}

export interface ServiceSetup {
  commandLine: CommandLine;
  cwd: string;
  resources: NonNullable<CreateAgentSessionServicesOptions["resourceLoaderOptions"]>;
}

export type SessionSetup = Omit<CreateAgentSessionFromServicesOptions, "services"> & {
  services: Services;
  excludeTools: string[] | undefined;
};

export interface PortSetup {
  pi: Pi;
  session: AgentSession;
  services: Pick<Services, "models">;
  commandLine: CommandLine;
  print: Emit;
}

/** The commands that run no model. */
export interface PiCommands {
  printModels(models: Model<Api>[], search: string | undefined): Promise<void>;
  exportSession(session: string, destination: string | undefined): Promise<string>;
  managePackages(argv: string[]): Promise<unknown>;
}

export interface Pi {
  tools: PiTools;
  /** Whether a tool works in the folder of the session that calls it, and not in the one that it was made for. */
  toolsFollowSession: boolean;
  SessionManager: Pick<typeof SessionManager, "create" | "open" | "inMemory">;
  migrateSessionEntries: typeof migrateSessionEntries;
  /** Brings an older pi's configuration up to date; the project's only where its folder is given. */
  migrateConfiguration(project: string | undefined): void;
  createServices(setup: ServiceSetup): Promise<Services>;
  /** Over a registry that an extension has made. */
  modelsIn(registry: object): Models;
  createSession(setup: SessionSetup): Promise<CreateAgentSessionResult>;
  createRuntime: typeof createAgentSessionRuntime;
  createEventStream(): AssistantMessageEventStream;
  openPort(setup: PortSetup): SessionPort;
  attachImage(path: string, autoResize: boolean): Promise<Prompt>;
  /** Null for an image that cannot be read. */
  resizeImage(image: ImageContent, model: object | undefined): Promise<Omit<ImageContent, "type"> | null>;
  killCommands(): void;
  commands(): Promise<PiCommands>;
}
