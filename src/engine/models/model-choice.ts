import { type CommandLine, commaList } from "../../config/command-line.ts";
import { warn } from "../../output/streams.ts";
import type { Api, Model, ThinkingLevel } from "../../shapes/types.ts";
import type { Models, ScopedModel, Services, SessionContext } from "../pi.ts";
import { declaredIn } from "./models-file.ts";

export interface ModelChoice {
  model: Model<Api> | undefined;
  thinkingLevel: ThinkingLevel | undefined;
  scopedModels: ScopedModel[];
}

type ModelName = Partial<Pick<Model<Api>, "provider" | "id">>;

/** pi sends no request without a key. */
export const NO_KEY = "none";
const NO_PRICE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** A model of which only the name is known. It states no window, so that the server's figure counts, however large. */
export function undescribedModel(id: string) {
  return { id, name: id, input: ["text" as const, "image" as const], cost: NO_PRICE, contextWindow: 0 };
}

function isExact(pattern: string, { model, thinkingLevel }: ScopedModel): boolean {
  const asked = (thinkingLevel ? pattern.slice(0, pattern.lastIndexOf(":")) : pattern).toLowerCase();
  return [model.id, `${model.provider}/${model.id}`].some((name) => name.toLowerCase() === asked);
}

/** pi gives a model that it does not know the limits and the price of another. */
function unlistedModel(borrowed: Model<Api>, { file }: Models): Model<Api> {
  const { defined, cost, compat, ...declared } = declaredIn(file, borrowed);
  const model = { ...borrowed, ...declared, cost: { ...NO_PRICE, ...cost } } as Model<Api>;
  warn(
    `${model.provider}/${model.id} is not a model that pi knows; assuming a window of ${model.contextWindow} tokens ` +
      `and replies of up to ${model.maxTokens}${cost ? "" : "; its cost is unknown, and counts as 0"}. Describe it in models.json`,
  );
  return compat ? ({ ...model, compat: { ...model.compat, ...compat } } as Model<Api>) : model;
}

/** Several providers can have a model of one id, and the older pi takes the first even if there is no key for it. */
function twinWithKey(model: Model<Api>, pattern: string, models: Models): Model<Api> {
  if (models.hasKey(model) || pattern.toLowerCase().startsWith(`${model.provider.toLowerCase()}/`)) return model;
  const [twin, ...others] = models.all().filter((other) => other.id === model.id && models.hasKey(other));
  return twin && others.length === 0 ? twin : model;
}

/** For `--provider` without `--model`: the first of the preferred models that is this provider's, or else any that is. */
function modelOfProvider(name: string, preferred: (ModelName | undefined)[], models: Models): Model<Api> {
  const own = models.all().filter(({ provider }) => provider.toLowerCase() === name.toLowerCase());
  const [first] = own;
  if (!first) throw new Error(`Unknown provider "${name}". Use --list-models to see available providers/models.`);
  const ids = preferred.flatMap((model) => (model?.provider === first.provider ? [model.id] : []));
  const usual = models.usualModelOf(first.provider);
  return [...ids, usual].map((id) => own.find((model) => model.id === id)).find(Boolean) ?? first;
}

/** A name under `modelOverrides` is no pattern. pi makes up a model only for a name that matches nothing. */
function overriddenModel(commandLine: CommandLine, models: Models): Model<Api> | undefined {
  const { provider = "", model: id = "" } = commandLine.flags;
  if (!models.file.providers[provider]?.modelOverrides?.[id] || models.find(provider, id)) return undefined;
  const { model } = models.resolve({ ...commandLine, flags: { ...commandLine.flags, model: crypto.randomUUID() } });
  return model && { ...model, id, name: id };
}

function namedModel(pattern: string, commandLine: CommandLine, models: Models): ScopedModel {
  const overridden = overriddenModel(commandLine, models);
  if (overridden) return { model: unlistedModel(overridden, models) };
  const { model: found, thinkingLevel, warning, error } = models.resolve(commandLine);
  if (!found) throw new Error(error);
  const model =
    commandLine.flags.provider || commandLine.flags["api-key"] ? found : twinWithKey(found, pattern, models);
  if (!models.find(model.provider, model.id)) return { model: unlistedModel(model, models), thinkingLevel };
  if (!isExact(pattern, { model, thinkingLevel })) {
    warn(`no model is named "${pattern}"; using ${model.provider}/${model.id}`);
  } else if (warning) {
    warn(warning);
  }
  return { model, thinkingLevel };
}

export async function chooseModel(
  commandLine: CommandLine,
  services: Services,
  history: Pick<SessionContext, "messages" | "model">,
): Promise<ModelChoice> {
  const { flags } = commandLine;
  const { models, settingsManager: settings } = services;
  const patterns = commaList(flags.models) ?? settings.getEnabledModels() ?? [];
  const scopedModels = patterns.length > 0 ? await models.resolveScope(patterns) : [];
  const isDefault = ({ model }: ScopedModel): boolean =>
    model.provider === settings.getDefaultProvider() && model.id === settings.getDefaultModel();
  function unnamedModel(): ScopedModel | undefined {
    const resuming = history.messages.length > 0;
    if (!flags.provider) return resuming ? undefined : (scopedModels.find(isDefault) ?? scopedModels[0]);
    const resumed = resuming && history.model ? { ...history.model, id: history.model.modelId } : undefined;
    const byDefault = { provider: settings.getDefaultProvider(), id: settings.getDefaultModel() };
    const preferred = [resumed, byDefault, ...scopedModels.map(({ model }) => model)];
    const model = modelOfProvider(flags.provider, preferred, models);
    return scopedModels.find((scoped) => scoped.model === model) ?? { model };
  }
  const chosen = flags.model ? namedModel(flags.model, commandLine, models) : unnamedModel();
  const thinkingLevel = (flags.thinking as ThinkingLevel | undefined) ?? chosen?.thinkingLevel;
  return { model: chosen?.model, thinkingLevel, scopedModels };
}

/** pi passes over a default that it cannot find, without a word. */
export function warnOfUnknownDefault(taken: Model<Api>, { settingsManager: settings, models }: Services): void {
  const [provider = "", id] = [settings.getDefaultProvider(), settings.getDefaultModel()];
  if (!id || id === taken.id || models.find(provider, id)) return;
  warn(`no model matches defaultProvider "${provider}" and defaultModel "${id}"; using ${taken.provider}/${taken.id}`);
}
