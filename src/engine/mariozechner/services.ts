import { resolve } from "node:path";
import { getModels, type KnownProvider } from "@mariozechner/pi-ai";
import type {
  AgentSession,
  CreateAgentSessionFromServicesOptions,
  CreateAgentSessionResult,
  ModelRegistry,
} from "@mariozechner/pi-coding-agent";
import {
  createAgentSessionFromServices,
  createAgentSessionServices,
} from "mariozechner-dist/core/agent-session-services.js";
import { AuthStorage, FileAuthStorageBackend } from "mariozechner-dist/core/auth-storage.js";
import { defaultModelPerProvider, resolveCliModel, resolveModelScope } from "mariozechner-dist/core/model-resolver.js";
import { readConfigFile } from "../../config/config-file.ts";
import { OLDER_PI } from "../../config/engines.ts";
import { inAgentDir } from "../../config/paths.ts";
import { keepSecret, keepSecretHeaders } from "../../keys/secrets.ts";
import { ENGINE_ENTRY } from "../../shapes/events.ts";
import { wrap } from "../loop/internals.ts";
import { savedBeforeExit } from "../models/logins.ts";
import { readModelsFile } from "../models/models-file.ts";
import type { Models, ServiceSetup, Services, SessionSetup } from "../pi.ts";
import { trustsProject, warnOfUntrusted } from "../startup/trust.ts";
import { loadSettings } from "./resources.ts";

/** Reads take no lock file, which fails on a read-only HOME. Writes, such as a refreshed OAuth token, go through pi's. */
function loadAuth(): AuthStorage {
  const locking = new FileAuthStorageBackend();
  const storage = AuthStorage.fromStorage({
    withLock(update) {
      const { result, next } = update(JSON.stringify(readConfigFile(inAgentDir("auth.json")) ?? {}));
      return next === undefined ? result : locking.withLock(update);
    },
    withLockAsync: (update) => savedBeforeExit(locking.withLockAsync(update)),
  });
  const [error] = storage.drainErrors();
  if (error) throw error;
  return storage;
}

export function modelsOf(registry: ModelRegistry): Models {
  // Keys can come from a command or a refresh at any time, so they are noted as they are resolved.
  wrap(registry, "getApiKeyAndHeaders", (resolve) => async (model) => {
    const auth = await resolve(model);
    if (auth.ok) {
      keepSecret(auth.apiKey, `key of provider ${model.provider}`);
      keepSecretHeaders(auth.headers, `provider ${model.provider}`);
    }
    return auth;
  });
  return {
    file: readModelsFile(),
    replyCap: 32_000,
    all: () => registry.getAll(),
    find: (provider, id) => registry.find(provider, id),
    catalogued: (provider) => getModels(provider as KnownProvider),
    usualModelOf: (provider) => defaultModelPerProvider[provider as KnownProvider],
    resolve: ({ flags }) =>
      resolveCliModel({ cliProvider: flags.provider, cliModel: flags.model, modelRegistry: registry }),
    resolveScope: (patterns) => resolveModelScope(patterns, registry),
    available: async () => registry.getAvailable(),
    register: (provider, config) => registry.registerProvider(provider, config),
    setKey: async (provider, key) => registry.authStorage.setRuntimeApiKey(provider, key),
    hasKey: (model) => registry.hasConfiguredAuth(model),
    async credentialsFor(model) {
      const auth = await registry.getApiKeyAndHeaders(model);
      return auth.ok ? auth : undefined;
    },
    dropsStaleThinking: () => false,
  };
}

export async function createServices({ commandLine, cwd, resources }: ServiceSetup): Promise<Services> {
  const trusted = trustsProject(commandLine, cwd);
  if (!trusted) warnOfUntrusted(commandLine, cwd);
  const services = await createAgentSessionServices({
    cwd,
    authStorage: loadAuth(),
    settingsManager: loadSettings(cwd, trusted),
    extensionFlagValues: commandLine.extensionFlags,
    resourceLoaderOptions: resources,
  });
  // pi goes on without the file, which can send a task to another server than the one it names.
  const modelsError = services.modelRegistry.getError();
  if (modelsError) throw new Error(modelsError);
  return { ...services, models: modelsOf(services.modelRegistry) };
}

/** Tells the model's commands which session and model they run under. An extension may change both between calls. */
function describeToCommands(session: AgentSession): void {
  session.agent.subscribe(({ type }) => {
    if (type !== "tool_execution_start") return;
    const variables = {
      PI_SESSION_ID: session.sessionId,
      PI_SESSION_FILE: session.sessionFile && resolve(session.sessionFile),
      PI_PROVIDER: session.model?.provider,
      PI_MODEL: session.model?.id,
      PI_REASONING_LEVEL: session.thinkingLevel,
    };
    for (const [name, value] of Object.entries(variables)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  });
}

/** A tool may report a failure with `isError` in place of throwing, which this pi would pass on as a success. */
function keepToolErrors({ agent }: AgentSession): void {
  wrap(agent, "afterToolCall", (after) => async (call, signal) => {
    if (Object(call.result).isError !== true) return after?.(call, signal);
    return (await after?.({ ...call, isError: true }, signal)) ?? { isError: true };
  });
}

type OwnSetup = SessionSetup &
  Pick<CreateAgentSessionFromServicesOptions, "services" | "sessionManager" | "thinkingLevel" | "scopedModels">;

export async function createSession(setup: OwnSetup): Promise<CreateAgentSessionResult> {
  const { sessionManager } = setup;
  const isNew = sessionManager.getEntries().every(({ type }) => type !== "message");
  const created = await createAgentSessionFromServices(setup);
  if (isNew) sessionManager.appendCustomEntry(ENGINE_ENTRY, { version: OLDER_PI });
  describeToCommands(created.session);
  keepToolErrors(created.session);
  return created;
}
