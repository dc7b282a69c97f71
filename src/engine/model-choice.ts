import type { ThinkingLevel } from "@mariozechner/pi-agent-core";
import { type Api, getModels, type KnownProvider, type Model } from "@mariozechner/pi-ai";
import type { AgentSessionServices, ModelRegistry } from "@mariozechner/pi-coding-agent";
import { defaultModelPerProvider, type ScopedModel } from "pi-dist/core/model-resolver.js";
import { type CommandLine, commaList } from "../config/command-line.ts";
import { SUCCESSOR_VERSION } from "../config/request-options.ts";
import { warn } from "../output/streams.ts";
import { isExact, resolvePattern, resolveScope } from "./model-patterns.ts";
import { declaredLimits } from "./patched/models-file.ts";
import { successorProvider } from "./successor/bundled.ts";
import { catalogueOf, type RequestChoices } from "./successor/catalogue.ts";
import { SUCCESSOR_DEFAULTS } from "./successor/defaults.ts";
import { type AnyModel, viaSuccessor } from "./successor/model.ts";
import { withEntry } from "./successor/model-config.ts";

export interface ModelChoice {
  model: Model<Api> | undefined;
  thinkingLevel: ThinkingLevel | undefined;
  scopedModels: ScopedModel[];
}

/** 0.73.1 sends at most this as max_tokens, whatever the model allows. */
const PI_REPLY_CAP = 32_000;
const NO_PRICE = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

/** Applies `--catalogue` and `--sampling`. */
export function chooseRequests(
  registry: ModelRegistry,
  { catalogue, sampling }: Pick<RequestChoices, "sampling"> & { catalogue: string },
): void {
  const successorOnly = catalogue === SUCCESSOR_VERSION;
  if (successorOnly || sampling) catalogueOf(registry).choose({ successorOnly, sampling });
  if (!successorOnly) return;
  for (const provider of Object.keys(defaultModelPerProvider))
    Reflect.deleteProperty(defaultModelPerProvider, provider);
  Object.assign(defaultModelPerProvider, SUCCESSOR_DEFAULTS);
}

/** pi gives a model that it does not know the limits and the price of another. */
function unlistedModel(borrowed: AnyModel): AnyModel {
  const declared = declaredLimits(borrowed.provider, borrowed.id);
  const model = withEntry({ ...borrowed, cost: NO_PRICE }, declared);
  warn(
    `${model.provider}/${model.id} is not a model that pi knows; assuming a window of ${model.contextWindow} tokens ` +
      `and replies of up to ${model.maxTokens}${declared.cost ? "" : "; its cost is unknown, and counts as 0"}`,
  );
  return model;
}

function namedModel(pattern: string, provider: string | undefined, registry: ModelRegistry): ScopedModel {
  const { model, thinkingLevel, warning, error, listed } = resolvePattern(pattern, provider, registry);
  if (!model) throw new Error(error);
  if (!listed) return { model: unlistedModel(model), thinkingLevel };
  if (!isExact(pattern, { model, thinkingLevel })) {
    warn(`no model is named "${pattern}"; using ${model.provider}/${model.id}`);
  } else if (warning) {
    warn(warning);
  }
  return { model, thinkingLevel };
}

export async function chooseModel(
  { flags }: CommandLine,
  { modelRegistry, settingsManager: settings }: AgentSessionServices,
  resuming: boolean,
): Promise<ModelChoice> {
  const scopedModels = await resolveScope(commaList(flags.models) ?? settings.getEnabledModels() ?? [], modelRegistry);
  const isDefault = ({ model }: ScopedModel): boolean =>
    model.provider === settings.getDefaultProvider() && model.id === settings.getDefaultModel();
  const fromScope = resuming ? undefined : (scopedModels.find(isDefault) ?? scopedModels[0]);
  const chosen = flags.model ? namedModel(flags.model, flags.provider, modelRegistry) : fromScope;
  // patches/thinking-max.patch adds the level that pi's type lacks.
  const thinkingLevel = (flags.thinking as ThinkingLevel | undefined) ?? chosen?.thinkingLevel;
  return { model: chosen?.model, thinkingLevel, scopedModels };
}

/** pi passes over a default that it cannot find, without a word. */
export function warnOfUnknownDefault(taken: Model<Api>, services: AgentSessionServices): void {
  const { settingsManager: settings, modelRegistry } = services;
  const [provider = "", id] = [settings.getDefaultProvider(), settings.getDefaultModel()];
  if (!id || id === taken.id || modelRegistry.find(provider, id)) return;
  warn(`no model matches defaultProvider "${provider}" and defaultModel "${id}"; using ${taken.provider}/${taken.id}`);
}

export interface ModelFacts {
  /** False where the model's window is only what pi fills in. */
  windowIsStated: boolean;
  replyLimit: number;
  /** True where the user pointed the model at a server, which may then be asked for its window. */
  ownServer: boolean;
  /** False where a cost of 0 means only that nobody has said what the model costs. */
  priceIsKnown: boolean;
  /** The server refuses signed thinking once the history before it has changed. */
  bindsThinking: boolean;
}

/** By Anthropic's "Preserved thinking" pages, binding began with Fable and Mythos 5.1, and with 5.5 of the others. */
function bindsThinking(model: AnyModel): boolean {
  const [, family, major, minor = 0] = /claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?/i.exec(model.id) ?? [];
  const binds = Number(`${major}.${minor}`) >= (/fable|mythos/i.test(`${family}`) ? 5.1 : 5.5);
  // The successor asks these to drop the blocks that no longer match.
  const dropsBlocks =
    model.api === "bedrock-converse-stream"
      ? !/^us-gov\.|^arn:aws-us-gov:/.test(model.id)
      : model.api === "anthropic-messages" && Reflect.get(model.compat ?? {}, "supportsMidConvoEffort") === true;
  return binds && !(viaSuccessor(model) && dropsBlocks);
}

export function factsAbout(model: Model<Api>, registry: ModelRegistry): ModelFacts {
  const declared = declaredLimits(model.provider, model.id);
  const known = registry.find(model.provider, model.id) !== undefined;
  const isNew = viaSuccessor(model);
  const hosted = [
    ...getModels(model.provider as KnownProvider),
    ...((isNew && successorProvider(model.provider)?.getModels()) || []),
  ];
  return {
    windowIsStated: declared.contextWindow !== undefined || (!declared.defined && known && model.contextWindow > 0),
    replyLimit: declared.maxTokens ?? Math.min(model.maxTokens || PI_REPLY_CAP, isNew ? Infinity : PI_REPLY_CAP),
    ownServer: !hosted.some(({ baseUrl }) => baseUrl === model.baseUrl),
    priceIsKnown: declared.cost !== undefined || model.cost.output > 0 || (known && !declared.defined),
    bindsThinking: bindsThinking(model),
  };
}
