import { readConfigFile } from "../../config/config-file.ts";

/** What a user may write about a model, under `models` or `modelOverrides`. */
export interface ModelEntry {
  id?: string;
  contextWindow?: number;
  maxTokens?: number;
  compat?: Record<string, unknown>;
  thinkingLevelMap?: Record<string, string | null>;
  [key: string]: unknown;
}

export interface ProviderEntry {
  api?: string;
  baseUrl?: string;
  apiKey?: string;
  oauth?: string;
  compat?: Record<string, unknown>;
  models?: ModelEntry[];
  modelOverrides?: Record<string, ModelEntry>;
}

export interface ModelsFile {
  providers: Record<string, ProviderEntry>;
}

/** `$NAME` counts only at the start of a word, since a literal key may have a dollar sign in it. */
const REFERENCE = /\$\{[A-Za-z_]\w*\}|(?<![\w$])\$[A-Za-z_]|^\$[$!]/;
const TEMPLATE_PART = /\$(?:([$!])|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))/g;

let latest: Partial<ModelsFile> | undefined;

export function readModelsFile(path: string): unknown {
  latest = readConfigFile(path) ?? { providers: {} };
  return latest;
}

export const providerConfig = (provider: string): ProviderEntry | undefined => latest?.providers?.[provider];

/** What the user wrote about a model. pi's registry no longer tells that from the defaults that it filled in. */
export function declaredLimits(provider: string, id: string): { defined: boolean } & ModelEntry {
  const config = providerConfig(provider);
  const definition = config?.models?.find((model) => model.id === id);
  return { ...definition, ...config?.modelOverrides?.[id], defined: definition !== undefined };
}

/** pi reads a key or header as a bare variable name. Its successor fills in `$NAME` and `${NAME}`, and so do we. */
export function variableFor(value: string): string | undefined {
  if (!REFERENCE.test(value)) return process.env[value];
  return value.replace(TEMPLATE_PART, (part, escaped?: string, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? "";
    const filled = escaped ?? process.env[name];
    if (filled) return filled;
    if (bare && part !== value && /[a-z]/.test(bare)) return part;
    throw new Error(`The environment variable ${name}, named in the configuration, is not set`);
  });
}
