/** Sorts the keys of models.json and auth.json: the older pi's, those that only the newer has, and nobody's. */
import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir } from "../../config/paths.ts";
import { warn } from "../../output/streams.ts";
import { type ModelEntry, type ProviderEntry, readModelsFile } from "../models/models-file.ts";
import { type CatalogueIndex, catalogueIndex, isNewerProvider } from "./catalogue-index.ts";
import { ONLY_NEWER, words } from "./only-newer.ts";

type Kind = keyof CatalogueIndex["modelsFileKeys"];

const OLDER_KEYS: Record<Kind, string[]> = {
  provider: words("name baseUrl apiKey api headers compat authHeader models modelOverrides"),
  model: words("id name api baseUrl reasoning thinkingLevelMap input cost contextWindow maxTokens headers compat"),
  compat: words(`cacheControlFormat maxTokensField openRouterRouting requiresAssistantAfterToolResult
    requiresReasoningContentOnAssistantMessages requiresThinkingAsText requiresToolResultName sendSessionAffinityHeaders
    sendSessionIdHeader supportsDeveloperRole supportsEagerToolInputStreaming supportsLongCacheRetention
    supportsReasoningEffort supportsStore supportsStrictMode supportsUsageInStreaming thinkingFormat
    vercelGatewayRouting zaiToolStream`),
};
const OLDER_THINKING_FORMATS = words("openai openrouter deepseek zai qwen qwen-chat-template");

const entriesOf = <Value>(value: Record<string, Value> | Value[] | undefined): [string, Value][] =>
  typeof value === "object"
    ? Object.entries(value ?? {}).filter(([, entry]) => typeof entry === "object" && entry)
    : [];

function* newerKeys(place: string, entry: ModelEntry | ProviderEntry, kind: Kind): Generator<string> {
  for (const key of Object.keys(entry).filter((name) => !OLDER_KEYS[kind].includes(name))) {
    if (catalogueIndex().modelsFileKeys[kind].includes(key)) yield `${place}.${key}`;
    else warn(`ignoring ${place}.${key} in models.json: pi has no such key`);
  }
  const { api, compat, cost, promptCache, thinkingFormat, thinkingLevelMap } = entry as ModelEntry;
  if (ONLY_NEWER.apis.includes(`${api}`)) yield `${place}.api`;
  if (cost?.tiers) yield `${place}.cost.tiers`;
  if (thinkingLevelMap?.max !== undefined) yield `${place}.thinkingLevelMap.max`;
  if (thinkingFormat && !OLDER_THINKING_FORMATS.includes(`${thinkingFormat}`)) yield `${place}.thinkingFormat`;
  if (promptCache) warn(`ignoring ${place}.promptCache in models.json: no request is sent to keep a cache warm`);
  if (typeof compat === "object" && compat) yield* newerKeys(`${place}.compat`, compat, "compat");
}

function* newerInProvider(name: string, provider: ProviderEntry): Generator<string> {
  const place = `providers.${name}`;
  const [models, overrides] = [entriesOf(provider.models), entriesOf(provider.modelOverrides)];
  yield* newerKeys(place, provider, "provider");
  for (const [at, model] of models) yield* newerKeys(`${place}.models.${at}`, model, "model");
  for (const [id, override] of overrides) {
    yield* newerKeys(`${place}.modelOverrides.${id}`, override, "model");
    if (models.some(([, model]) => model.id === id)) yield `${place}.modelOverrides.${id}, for a model of your own,`;
  }
  // The older pi refuses these forms of a provider.
  const { apiKey, baseUrl, api, compat, headers } = provider as ProviderEntry & { headers?: object };
  if (models.length === 0) {
    if (apiKey && !(baseUrl || headers || compat || overrides.length > 0)) yield `${place}, with only a key,`;
  } else if (!(apiKey && baseUrl && api)) {
    const isCatalogued = name in catalogueIndex().providers;
    if (isCatalogued ? isNewerProvider(name) : baseUrl && !apiKey) yield `${place}, with fields left out,`;
  }
}

/** Also warns of the keys that neither pi has. Whatever else is wrong with the file is left to pi's schema. */
export function newerModelsFileKeys(): string[] {
  const file = readModelsFile();
  for (const key of Object.keys(file)) {
    if (key !== "providers" && key !== "$schema") warn(`ignoring ${key} in models.json: pi has no such key`);
  }
  const places = entriesOf(file.providers).flatMap(([name, provider]) => [...newerInProvider(name, provider)]);
  const stored = entriesOf(readConfigFile(inAgentDir("auth.json")) as Record<string, { env?: object }> | undefined);
  return [
    ...places.map((place) => `${place} in models.json`),
    ...stored.flatMap(([name, { env }]) => (Object.keys(env ?? {}).length > 0 ? `${name}.env in auth.json` : [])),
  ];
}
