/** Finds a model that only the newer pi can serve, among those that a run asks for. */
import { type CommandLine, commaList } from "../../config/command-line.ts";
import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir } from "../../config/paths.ts";
import { type ModelsFile, readModelsFile } from "../models/models-file.ts";
import type { Settings } from "../startup/settings.ts";
import { catalogueIndex, isNewerProvider } from "./catalogue-index.ts";

interface Asked {
  provider: string | undefined;
  id: string;
}

type Providers = ModelsFile["providers"];

const THINKING_SUFFIX = /:(off|minimal|low|medium|high|xhigh|max)$/;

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
  const among = (names: string[], ids: (name: string) => string[], test: (id: string) => boolean): boolean =>
    names.some((name) => ids(name).some((id) => test(id.toLowerCase())));
  const [, prefix = "", rest = ""] = /^([^/]+)\/(.+)$/.exec(pattern) ?? [];
  const named = asked.provider?.toLowerCase();
  const isAt = (name: string): boolean => !named || name.toLowerCase() === named;
  if (
    among(
      Object.keys(own).filter(isAt),
      (name) => ownIds(own, name),
      (id) => id.includes(pattern),
    )
  )
    return false;

  const { providers } = catalogueIndex();
  const names = Object.keys(providers).filter(isAt);
  const [older, newer] = [
    (name: string) => providers[name]?.older ?? [],
    (name: string) => providers[name]?.newer ?? [],
  ];
  const isProvider = prefix in providers || Object.keys(own).some((name) => name.toLowerCase() === prefix);
  if (isProvider && (!named || named === prefix)) {
    // "vendor/model" may also be the id of a model at a gateway for which there is a key.
    const keyed = providersWithKeys(own);
    const atGateway = !named && !keyed.includes(prefix) && among(keyed, older, (id) => id === pattern);
    return !atGateway && isNewer({ provider: prefix, id: rest }, own);
  }
  if (among(names, older, (id) => id === pattern)) return false;
  if (among(named ? names : providersWithKeys(own), newer, (id) => id === pattern)) return true;
  if (among(names, older, (id) => id.includes(pattern))) return false;
  return among(names, newer, (id) => id.includes(pattern)) || (!!named && isNewerProvider(named) && !(named in own));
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
  const preferred = settings.defaultModel
    ? [{ provider: settings.defaultProvider ?? undefined, id: settings.defaultModel }]
    : [];
  if (flags.provider && !flags.model) {
    return isNewerProvider(flags.provider) && !(flags.provider in own) ? `the provider ${flags.provider}` : undefined;
  }
  const asked: Asked[] = flags.model
    ? [{ provider: flags.provider, id: flags.model }]
    : resumed
      ? [resumed]
      : scope.length > 0
        ? scope
        : preferred;
  const nameOf = ({ provider, id }: Asked): string => (provider ? `${provider}/${id}` : id);

  const found = asked.find((model) => isNewer(model, own));
  if (found) return `the model ${nameOf(found)}`;
  // The older pi's client for Mistral drops the fields that it does not know.
  const isMistral = (model: Asked): boolean =>
    nameOf(model).startsWith("mistral") || own[nameOf(model).split("/")[0] ?? ""]?.api === "mistral-conversations";
  if (options.sampling && asked.some(isMistral)) return "--sampling with Mistral's API";
  return asked.length === 0 ? newerByKey(own) : undefined;
}
