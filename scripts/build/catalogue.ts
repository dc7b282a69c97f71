/** What the build takes from the two catalogues: an index for choosing an engine, and today's prices for the older. */
import type { Provider } from "@earendil-works/pi-ai";
import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { ProviderCompatSchema } from "@earendil-works/pi-ai/providers/compat-schema";
import { getModels, getProviders, type KnownProvider } from "@mariozechner/pi-ai";
import { ModelsJsonSchemas } from "earendil-dist/core/model-config.js";
import { createLlamaProvider } from "earendil-dist/extensions/llama/provider.js";
import type { CatalogueIndex, ProviderIndex } from "../../src/engine/choice/catalogue-index.ts";

const providers: Provider[] = [...builtinProviders(), createLlamaProvider().provider];

/** Found by watching the provider look for a key in an empty environment. */
async function keyVariablesOf({ auth }: Provider): Promise<string[]> {
  const names = new Set<string>();
  const ctx = { env: async (name: string) => void names.add(name), fileExists: async () => false };
  await auth.apiKey?.resolve({ ctx, signal: new AbortController().signal });
  return [...names];
}

/** The newer pi's provider for a name of either. */
const newerProvider = (name: string): Provider | undefined =>
  providers.find(({ id }) => id === (name === "azure-openai-responses" ? "azure" : name));

async function indexOf(name: string): Promise<[string, ProviderIndex]> {
  const provider = newerProvider(name);
  const older = getModels(name as KnownProvider).map(({ id }) => id);
  const newer = (provider?.getModels() ?? []).flatMap(({ id }) => (older.includes(id) ? [] : id));
  return [name, { older, newer, keyVariables: provider ? await keyVariablesOf(provider) : [] }];
}

/** Of an object, or of each kind of object in a union. */
function keysOf(schema: object): string[] {
  const { properties = {}, anyOf = [] }: { properties?: object; anyOf?: object[] } = schema;
  return [...new Set([...Object.keys(properties), ...anyOf.flatMap(keysOf)])];
}

export const catalogueIndex: CatalogueIndex = {
  providers: Object.fromEntries(
    await Promise.all([...new Set([...getProviders(), ...providers.map(({ id }) => id)])].map(indexOf)),
  ),
  modelsFileKeys: {
    provider: keysOf(ModelsJsonSchemas.provider),
    model: keysOf(ModelsJsonSchemas.provider.properties.models.items),
    compat: keysOf(ProviderCompatSchema),
  },
};

/** A literal is parsed as JavaScript, which takes twice as long. */
export const asJson = (value: unknown): string => `JSON.parse(${JSON.stringify(JSON.stringify(value))})`;

/** In place of the older pi's models.generated.js. A model that the newer has dropped keeps its last price. */
export function repricedModels(): string {
  const catalogue = getProviders().map((name) => {
    const current = newerProvider(name)?.getModels() ?? [];
    const models = getModels(name).map((model) => {
      const cost = current.find(({ id }) => id === model.id)?.cost ?? model.cost;
      return [model.id, { ...model, cost }];
    });
    return [name, Object.fromEntries(models)];
  });
  return `export const MODELS = ${asJson(Object.fromEntries(catalogue))};`;
}
