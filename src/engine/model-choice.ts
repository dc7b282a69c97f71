import { type CommandLine, commaList } from "../config/command-line.ts";
import { warn } from "../output/streams.ts";
import type { Api, Model, ThinkingLevel } from "../shapes/types.ts";
import { declaredIn } from "./models-file.ts";
import type { Models, ScopedModel, Services } from "./pi.ts";

export interface ModelChoice {
  model: Model<Api> | undefined;
  thinkingLevel: ThinkingLevel | undefined;
  scopedModels: ScopedModel[];
}

const NO_PRICE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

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
      `and replies of up to ${model.maxTokens}${cost ? "" : "; its cost is unknown, and counts as 0"}`,
  );
  return compat ? ({ ...model, compat: { ...model.compat, ...compat } } as Model<Api>) : model;
}

function namedModel(pattern: string, commandLine: CommandLine, models: Models): ScopedModel {
  const { model, thinkingLevel, warning, error } = models.resolve(commandLine);
  if (!model) throw new Error(error);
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
  resuming: boolean,
): Promise<ModelChoice> {
  const { flags } = commandLine;
  const { models, settingsManager: settings } = services;
  const patterns = commaList(flags.models) ?? settings.getEnabledModels() ?? [];
  const scopedModels = patterns.length > 0 ? await models.resolveScope(patterns) : [];
  const isDefault = ({ model }: ScopedModel): boolean =>
    model.provider === settings.getDefaultProvider() && model.id === settings.getDefaultModel();
  const fromScope = resuming ? undefined : (scopedModels.find(isDefault) ?? scopedModels[0]);
  const chosen = flags.model ? namedModel(flags.model, commandLine, models) : fromScope;
  const thinkingLevel = (flags.thinking as ThinkingLevel | undefined) ?? chosen?.thinkingLevel;
  return { model: chosen?.model, thinkingLevel, scopedModels };
}

/** pi passes over a default that it cannot find, without a word. */
export function warnOfUnknownDefault(taken: Model<Api>, { settingsManager: settings, models }: Services): void {
  const [provider = "", id] = [settings.getDefaultProvider(), settings.getDefaultModel()];
  if (!id || id === taken.id || models.find(provider, id)) return;
  warn(`no model matches defaultProvider "${provider}" and defaultModel "${id}"; using ${taken.provider}/${taken.id}`);
}
