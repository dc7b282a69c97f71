/** Adds the fields of `--sampling` to a request. */
import type { Api, Model, SimpleStreamOptions } from "../shapes/types.ts";

type Fields = Record<string, unknown>;

/** Google's client sends only the settings that it knows, but merges `extraBody` into the request as it is. */
const GEMINI_PATH = ["config", "httpOptions", "extraBody", "generationConfig"];

/** Where an API keeps its sampling fields, if not at the top of the payload. */
const PATHS: Record<string, string[]> = {
  "bedrock-converse-stream": ["additionalModelRequestFields"],
  "google-generative-ai": GEMINI_PATH,
  "google-interactions": ["generation_config"],
  "google-vertex": GEMINI_PATH,
  "pi-messages": ["options"],
};

const withFieldsAt = ([key, ...rest]: string[], payload: Fields | undefined, fields: Fields): Fields =>
  key ? { ...payload, [key]: withFieldsAt(rest, payload?.[key] as Fields, fields) } : { ...payload, ...fields };

/** Extensions see the payload with the fields in it. */
export function withSampling<Options extends SimpleStreamOptions>(
  model: Model<Api>,
  options: Options,
  fields: Fields | undefined,
): Options {
  if (!fields) return options;
  const onPayload: Options["onPayload"] = async (payload, target) => {
    const sampled = withFieldsAt(PATHS[model.api] ?? [], payload as Fields, fields);
    return (await options.onPayload?.(sampled, target)) ?? sampled;
  };
  return { ...options, onPayload };
}
