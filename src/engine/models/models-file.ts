import { readConfigFile } from "../../config/config-file.ts";
import { inAgentDir } from "../../config/paths.ts";
import type { Api, Model } from "../../shapes/types.ts";

/** What a user may write about a model, under `models` or `modelOverrides`. */
export interface ModelEntry {
  id?: string;
  contextWindow?: number;
  maxTokens?: number;
  cost?: Record<string, unknown>;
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

/** Unchecked: pi's schema has the say on what it holds. */
export const readModelsFile = (path = inAgentDir("models.json")): ModelsFile =>
  (readConfigFile(path) ?? { providers: {} }) as ModelsFile;

/** What the user wrote about a model, and whether that defines it or only changes it. */
export function declaredIn(file: ModelsFile, { provider, id }: Model<Api>): { defined: boolean } & ModelEntry {
  const config = file.providers[provider];
  const definition = config?.models?.find((model) => model.id === id);
  return { ...definition, ...config?.modelOverrides?.[id], defined: definition !== undefined };
}

/** Fills in a key or a header's value: a bare variable name, `$NAME` or `${NAME}`. Undefined where it is none of them. */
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
