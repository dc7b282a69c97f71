/** Builds pi's session from a command line, as pi's own `main` does for print mode. */
import { resolve } from "node:path";
import type {
  AgentSessionRuntime,
  AgentSessionServices,
  CreateAgentSessionRuntimeFactory,
  ModelRegistry,
} from "@mariozechner/pi-coding-agent";
import { ENV_SESSION_DIR, expandTildePath, getAgentDir, getModelsPath } from "pi-dist/config.js";
import { createAgentSessionRuntime } from "pi-dist/core/agent-session-runtime.js";
import { createAgentSessionFromServices, createAgentSessionServices } from "pi-dist/core/agent-session-services.js";
import { migrateAuthToAuthJson, runMigrations } from "pi-dist/migrations.js";
import { isLocalPath } from "pi-dist/utils/paths.js";
import type { CommandLine } from "../config/command-line.ts";
import { keepSecret, keepSecretHeaders } from "../output/secrets.ts";
import { warn } from "../output/streams.ts";
import type { OwnTools } from "../shapes/types.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { mcpHost } from "./mcp-host.ts";
import { chooseModel, chooseRequests, warnOfUnknownDefault } from "./model-choice.ts";
import { nameSession, openSession } from "./open-session.ts";
import { chooseOwnServer } from "./own-server.ts";
import { describeSessionToCommands } from "./process.ts";
import { prepareKeys } from "./session-keys.ts";
import { defaultToolLists } from "./settings.ts";
import { loadAuth, loadSettings } from "./storage.ts";
import { selectTools } from "./tool-selection.ts";
import { ignoreProjectResources, trustsProject } from "./trust.ts";

const startFolder = process.cwd();

const absolute = (paths: string[] | undefined): string[] | undefined =>
  paths?.map((path) => (isLocalPath(path) ? resolve(startFolder, expandTildePath(path)) : path));

/** pi 1.10.0 names its own extensions `builtin:NAME`. Of those, MCP is here without being asked for. */
function withoutBuiltins(sources: string[] | undefined): string[] | undefined {
  const builtins = sources?.filter((source) => source.startsWith("builtin:")) ?? [];
  for (const source of builtins) if (source !== "builtin:mcp") warn(`the extension ${source} is not supported`);
  return sources?.filter((source) => !builtins.includes(source));
}

/** Keys can come from a command or a refresh at any time, so they are noted as they are resolved. */
function noteKeys(registry: ModelRegistry): void {
  const resolveAuth = registry.getApiKeyAndHeaders.bind(registry);
  registry.getApiKeyAndHeaders = async (model) => {
    const auth = await resolveAuth(model);
    if (auth.ok) {
      keepSecret(auth.apiKey, `key of provider ${model.provider}`);
      keepSecretHeaders(auth.headers, `provider ${model.provider}`);
    }
    return auth;
  };
}

export async function createServices(commandLine: CommandLine, cwd: string): Promise<AgentSessionServices> {
  const { flags, extensionFlags } = commandLine;
  const trusted = trustsProject(commandLine, cwd);
  if (!trusted) ignoreProjectResources();
  const services = await createAgentSessionServices({
    cwd,
    authStorage: loadAuth(),
    settingsManager: loadSettings(cwd, trusted),
    extensionFlagValues: extensionFlags,
    resourceLoaderOptions: {
      additionalExtensionPaths: absolute(withoutBuiltins(flags.extension)),
      additionalSkillPaths: absolute(flags.skill),
      additionalPromptTemplatePaths: absolute(flags["prompt-template"]),
      additionalThemePaths: absolute(flags.theme),
      noExtensions: flags["no-extensions"],
      noSkills: flags["no-skills"],
      noPromptTemplates: flags["no-prompt-templates"],
      noThemes: flags["no-themes"],
      noContextFiles: flags["no-context-files"],
      systemPrompt: flags["system-prompt"],
      appendSystemPrompt: flags["append-system-prompt"],
      extensionsOverride(loaded) {
        commandLine.leaveToExtensions(loaded.extensions.flatMap((extension) => [...extension.flags.keys()]));
        return loaded;
      },
    },
  });
  // pi goes on without the file, which can send a task to another server than the one it names.
  const modelsError = services.modelRegistry.getError();
  if (modelsError) throw new Error(modelsError);
  noteKeys(services.modelRegistry);
  chooseRequests(services.modelRegistry, commandLine.options);
  return services;
}

function checkServices({ resourceLoader, diagnostics }: AgentSessionServices): void {
  const [failed] = resourceLoader.getExtensions().errors;
  if (failed) throw new Error(`Failed to load extension "${failed.path}": ${failed.error}`);
  const { skills, diagnostics: skillProblems } = resourceLoader.getSkills();
  for (const { type, message, path } of skillProblems) {
    const skipped = type !== "collision" && !skills.some(({ filePath }) => filePath === path);
    if (skipped) warn(`the skill ${path} is not loaded: ${message}`);
  }
  for (const { type, message, path } of resourceLoader.getPrompts().diagnostics) {
    if (type === "error") warn(`the prompt template ${path} is not loaded: ${message}`);
  }
  for (const { type, message } of diagnostics) {
    if (type !== "error") warn(message);
    else throw /^(Unknown option|Extension flag)/.test(message) ? new UsageError(message) : new Error(message);
  }
}

function sessionFactory(commandLine: CommandLine, ownTools: OwnTools): CreateAgentSessionRuntimeFactory {
  const { flags } = commandLine;
  return async ({ cwd, sessionManager, sessionStartEvent }) => {
    const services = await createServices(commandLine, cwd);
    checkServices(services);
    if (!sessionStartEvent) nameSession(flags, sessionManager);
    const history = sessionManager.buildSessionContext();
    const choice =
      (await chooseOwnServer(commandLine, services, history)) ??
      (await chooseModel(commandLine, services, history.messages.length > 0));
    if (flags["api-key"]) {
      if (!choice.model) throw new UsageError("--api-key needs a model, from --model or --models");
      services.authStorage.setRuntimeApiKey(choice.model.provider, flags["api-key"]);
    }
    const customTools = await ownTools(mcpHost(commandLine, services));
    const created = await createAgentSessionFromServices({
      ...choice,
      services,
      sessionManager,
      sessionStartEvent,
      customTools,
    });
    selectTools(created.session, { flags, customTools, defaultTools: defaultToolLists(services.settingsManager) });
    describeSessionToCommands(created.session);
    if (created.extensionsResult.extensions.length > 0) {
      const { supportExtensions } = await import("./extension-support.ts");
      const mode = flags.mode === "json" ? "json" : "print";
      supportExtensions(created.session, { mode, projectTrusted: trustsProject(commandLine, cwd) });
    }
    const { model } = created.session;
    if (!model || !services.modelRegistry.getAll().some(({ provider }) => provider === model.provider)) {
      throw new Error(
        `No model is available: give --base-url, set a provider's API key, or describe your server in ${getModelsPath()}`,
      );
    }
    await prepareKeys(created.session);
    if (created.modelFallbackMessage) warn(created.modelFallbackMessage);
    if (!choice.model) warnOfUnknownDefault(model, services);
    return { ...created, services, diagnostics: [] };
  };
}

function migrateOldConfiguration(trustProject: boolean): void {
  try {
    if (trustProject) runMigrations(startFolder);
    else migrateAuthToAuthJson();
  } catch (error) {
    warn(`could not bring an older pi's configuration up to date: ${messageOf(error)}`);
  }
}

export async function createRuntime(commandLine: CommandLine, ownTools: OwnTools): Promise<AgentSessionRuntime> {
  const { flags } = commandLine;
  const trusted = trustsProject(commandLine, startFolder);
  migrateOldConfiguration(trusted);
  const sessionDir =
    flags["session-dir"] ??
    (expandTildePath(process.env[ENV_SESSION_DIR] ?? "") || loadSettings(startFolder, trusted).getSessionDir());
  const sessionManager = await openSession(flags, startFolder, sessionDir);
  return createAgentSessionRuntime(sessionFactory(commandLine, ownTools), {
    cwd: sessionManager.getCwd(),
    agentDir: getAgentDir(),
    sessionManager,
  });
}

/** Gives extensions the same session actions as pi's print mode. */
export function bindExtensions(runtime: AgentSessionRuntime, waitForIdle: () => Promise<void>): Promise<void> {
  const { session } = runtime;
  return session.bindExtensions({
    commandContextActions: {
      waitForIdle,
      newSession: (options) => runtime.newSession(options),
      fork: (entryId, options) => runtime.fork(entryId, options),
      navigateTree: (entryId, options) => session.navigateTree(entryId, options),
      switchSession: (path, options) => runtime.switchSession(path, options),
      reload: () => session.reload(),
    },
    onError: ({ extensionPath, error }) => process.stderr.write(`Extension error (${extensionPath}): ${error}\n`),
  });
}
