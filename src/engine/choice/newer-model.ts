/** Finds a model that only the newer pi can serve, among those that a run asks for. */

import { type CommandLine, commaList } from "../../config/command-line.ts";
import { readConfigFile } from "../../config/config-file.ts";
import { THINKING_SUFFIX } from "../../config/options.ts";
import { inAgentDir } from "../../config/paths.ts";
import { type ModelsFile, readModelsFile } from "../models/models-file.ts";
import type { Settings } from "../startup/settings.ts";
import { catalogueIndex, isNewerProvider } from "./catalogue-index.ts";

interface Asked {
  provider: string | undefined;
  id: string;
}

type Providers = ModelsFile["providers"];

function providersWithKeys(own: Providers): string[] {
  const stored = readConfigFile(inAgentDir("auth.json")) ?? {};
  return Object.entries(catalogueIndex().providers).flatMap(([name, { keyVariables }]) =>
    name in stored || own[name]?.apiKey || keyVariables.some((variable) => process.env[variable]) ? name : [],
  );
}

const ownIds = (own: Providers, provider: string): string[] =>
  [own[provider]?.models].flat().flatMap((model) => model?.id ?? []);

/** What a name or a pattern meant to the older pi yields only to the exact name of a newer model. */
function isNewer(asked: Asked, own: Providers): boolean {
  const pattern = asked.id.toLowerCase().replace(THINKING_SUFFIX, "");
  const [, prefix = "", rest = ""] = /^([^/]+)\/(.+)$/.exec(pattern) ?? [];
  const named = asked.provider?.toLowerCase();
  const isAt = (name: string): boolean => !named || name.toLowerCase() === named;
  const isExact = (id: string): boolean => id.toLowerCase() === pattern;
  const isLike = (id: string): boolean => id.toLowerCase().includes(pattern);
  if (Object.keys(own).some((name) => isAt(name) && ownIds(own, name).some(isLike))) return false;

  const { providers } = catalogueIndex();
  const names = Object.keys(providers).filter(isAt);
  const ids = (pi: "older" | "newer", at = names): string[] => at.flatMap((name) => providers[name]?.[pi] ?? []);
  const isProvider = prefix in providers || Object.keys(own).some((name) => name.toLowerCase() === prefix);
  if (isProvider && (!named || named === prefix)) {
    // "vendor/model" may also be the id of a model at a gateway for which there is a key.
    const keyed = providersWithKeys(own);
    const atGateway = !named && !keyed.includes(prefix) && ids("older", keyed).some(isExact);
    return !atGateway && isNewer({ provider: prefix, id: rest }, own);
  }
  if (ids("older").some(isExact)) return false;
  if (ids("newer", named ? names : providersWithKeys(own)).some(isExact)) return true;
  if (ids("older").some(isLike)) return false;
  return ids("newer").some(isLike) || (!!named && isNewerProvider(named) && !(named in own));
}

/** With no model named, pi takes one of a provider for which there is a key. */
function newerByKey(own: Providers): string | undefined {
  if (Object.keys(own).some((name) => ownIds(own, name).length > 0)) return undefined;
  const keyed = providersWithKeys(own);
  return keyed.length > 0 && keyed.every(isNewerProvider) ? `the provider ${keyed[0]}` : undefined;
}

export function newerModel(
  { flags, options }: CommandLine,
  settings: Settings,
  resumed: Asked | undefined,
): string | undefined {
  if (options.baseUrl) return undefined;
  const own: Providers = Object(readModelsFile().providers);
  const scope = (commaList(flags.models) ?? settings.enabledModels ?? []).map((id) => ({ provider: undefined, id }));
  if (flags.provider && !flags.model) {
    return isNewerProvider(flags.provider) && !(flags.provider in own) ? `the provider ${flags.provider}` : undefined;
  }
  const one = (provider: string | undefined, id: string | undefined): Asked[] => (id ? [{ provider, id }] : []);
  const preferred = one(settings.defaultProvider, settings.defaultModel);
  const byRank = [one(flags.provider, flags.model), one(resumed?.provider, resumed?.id), scope, preferred];
  const asked: Asked[] = byRank.find((models) => models.length > 0) ?? [];
  const nameOf = ({ provider, id }: Asked): string => (provider ? `${provider}/${id}` : id);

  const found = asked.find((model) => isNewer(model, own));
  if (found) return `the model ${nameOf(found)}`;
  // The older pi's client for Mistral drops the fields that it does not know.
  const isMistral = (model: Asked): boolean =>
    nameOf(model).startsWith("mistral") || own[nameOf(model).split("/")[0] ?? ""]?.api === "mistral-conversations";
  if (options.sampling && asked.some(isMistral)) return "--sampling with Mistral's API";
  return asked.length === 0 ? newerByKey(own) : undefined;
}
