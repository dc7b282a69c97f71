import type { AnyModel, Api, KnownProvider, Model } from "@earendil-works/pi-ai";
import { type BuiltinProvider, getBuiltinModels } from "@earendil-works/pi-ai/providers/all";
import { AuthStorage, FileAuthStorageBackend } from "earendil-dist/core/auth-storage.js";
import {
  defaultModelPerProvider,
  resolveCliModel,
  resolveModelScopeWithDiagnostics,
} from "earendil-dist/core/model-resolver.js";
import { ModelRuntime } from "earendil-dist/core/model-runtime.js";
import { InMemoryCodingAgentModelsStore } from "earendil-dist/core/models-store.js";
import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir } from "../../config/paths.ts";
import { keepSecret, keepSecretHeaders, keepSecretVariables } from "../../keys/secrets.ts";
import { warn } from "../../output/streams.ts";
import type { ThinkingLevel } from "../../shapes/types.ts";
import { wrap } from "../loop/internals.ts";
import { savedBeforeExit } from "../models/logins.ts";
import { readModelsFile } from "../models/models-file.ts";
import type { Models } from "../pi.ts";

const readText = (name: string): string => JSON.stringify(readConfigFile(inAgentDir(name)) ?? {});

/** Reads take no lock file, which fails on a read-only HOME. Writes, such as a refreshed OAuth token, go through pi's. */
function loadAuth(): AuthStorage {
  const locking = new FileAuthStorageBackend();
  let text = readText("auth.json");
  const reading = AuthStorage.fromStorage({
    withLock: (read) => read(text).result,
    withLockAsync: async (read) => (await read(text)).result,
  });
  wrap(reading, "modify", () => async (...change) => {
    const credential = await savedBeforeExit(AuthStorage.fromStorage(locking).modify(...change));
    text = readText("auth.json");
    return credential;
  });
  return reading;
}

/** The newer catalogues that pi has downloaded count, as in pi. None is fetched or written. */
async function loadDownloadedModels(): Promise<InMemoryCodingAgentModelsStore> {
  const store = new InMemoryCodingAgentModelsStore();
  for (const [provider, entry] of Object.entries(readConfigFile(inAgentDir("models-store.json")) ?? {})) {
    await store.write(provider, entry);
  }
  return store;
}

/** The services refresh it once the extensions have registered their providers. */
export async function createModelRuntime(): Promise<ModelRuntime> {
  const modelsStore = await loadDownloadedModels();
  return notingKeys(await ModelRuntime.create({ credentials: loadAuth(), modelsStore, refreshOnCreate: false }));
}

/** Keys can come from a command or a refresh at any time, so they are noted as they are resolved. */
export function notingKeys(runtime: ModelRuntime): ModelRuntime {
  wrap(runtime, "getAuth", (resolve) => async (target: string | AnyModel, overrides?: object) => {
    const resolved = await resolve(target as AnyModel, overrides);
    const provider = `provider ${typeof target === "string" ? target : target.provider}`;
    keepSecret(resolved?.auth.apiKey, `key of ${provider}`);
    keepSecretHeaders(sentHeaders(resolved?.auth.headers), provider);
    keepSecretVariables(resolved?.env ?? {});
    return resolved;
  });
  return runtime;
}

/** This pi switches a header off with null. */
const sentHeaders = (headers: Record<string, string | null> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(headers).filter((header): header is [string, string] => header[1] !== null));

function dropsStaleThinking({ api, id, compat }: Model<Api>): boolean {
  if (api === "bedrock-converse-stream") return !/^us-gov\.|^arn:aws-us-gov:/.test(id);
  return api === "anthropic-messages" && Object(compat).supportsMidConvoEffort === true;
}

export function modelsOf(runtime: ModelRuntime): Models {
  return {
    file: readModelsFile(),
    replyCap: Number.POSITIVE_INFINITY,
    all: () => runtime.getModels(),
    find: (provider, id) => runtime.getModel(provider, id),
    catalogued: (provider: BuiltinProvider) => getBuiltinModels(provider),
    usualModelOf: (provider: KnownProvider) => defaultModelPerProvider[provider],
    resolve({ flags }) {
      const asked = {
        cliProvider: flags.provider,
        cliModel: flags.model,
        cliThinking: flags.thinking as ThinkingLevel | undefined,
      };
      return resolveCliModel({ ...asked, inlineApiKey: Boolean(flags["api-key"]), modelRuntime: runtime });
    },
    async resolveScope(patterns) {
      const { scopedModels, diagnostics } = await resolveModelScopeWithDiagnostics(patterns, runtime);
      for (const { message } of diagnostics) warn(message);
      return scopedModels;
    },
    available: async () => await runtime.getAvailable(),
    register: (provider, config) => runtime.registerProvider(provider, config),
    setKey: (provider, key) => runtime.setRuntimeApiKey(provider, key),
    hasKey: ({ provider }) => runtime.hasConfiguredAuth(provider),
    async credentialsFor(model) {
      const resolved = await runtime.getAuth(model).catch(() => undefined);
      return resolved && { apiKey: resolved.auth.apiKey, headers: sentHeaders(resolved.auth.headers) };
    },
    dropsStaleThinking: dropsStaleThinking,
  };
}
