import { getModels, type KnownProvider } from "@mariozechner/pi-ai";
import type { ModelRegistry } from "@mariozechner/pi-coding-agent";
import { createAgentSessionServices } from "mariozechner-dist/core/agent-session-services.js";
import { AuthStorage, FileAuthStorageBackend } from "mariozechner-dist/core/auth-storage.js";
import { defaultModelPerProvider, resolveCliModel, resolveModelScope } from "mariozechner-dist/core/model-resolver.js";
import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir } from "../../config/paths.ts";
import { keepSecret, keepSecretHeaders } from "../../keys/secrets.ts";
import { wrap } from "../loop/internals.ts";
import { savedBeforeExit } from "../models/logins.ts";
import { readModelsFile } from "../models/models-file.ts";
import type { Models, ServiceSetup, Services } from "../pi.ts";
import { trustsProject, warnOfUntrusted } from "../startup/trust.ts";
import { loadSettings } from "./settings.ts";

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
