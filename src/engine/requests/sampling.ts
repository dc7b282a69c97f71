/** Adds the fields of `--sampling` to a request. */
import { replyLimitIn } from "../../config/request-options.ts";
import type { Api, Model, SimpleStreamOptions } from "../../shapes/types.ts";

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

/** vLLM and OpenAI refuse these in a request without tools, such as a summary's. */
const TOOL_FIELDS = ["tool_choice", "parallel_tool_calls", "max_tool_calls", "tool_stream", "function_call"];

const offersTools = ({ tools, functions, toolConfig }: Fields): boolean =>
  [tools, functions].some((list) => Array.isArray(list) && list.length > 0) || toolConfig !== undefined;

const without = (names: string[], fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.includes(name)));

/** The names of the fields that the newer pi adds by itself, from models.json. */
function configuredNames(model: Model<Api>): string[] {
  const { samplingParams, samplingParamsByThinkingLevel = {} } = Object(model);
  return [samplingParams, ...Object.values(samplingParamsByThinkingLevel)].flatMap((set) => Object.keys(set ?? {}));
}

/** Extensions see the payload with the fields in it. */
export function withSampling<Options extends SimpleStreamOptions>(
  model: Model<Api>,
  options: Options,
  sampling: Fields | undefined,
): Options {
  // A reply limit among them has become the request's own, which may have been lowered to fit.
  const { field, tokens } = replyLimitIn(sampling);
  const fields = field && tokens ? { ...sampling, [field]: Math.min(tokens, options.maxTokens ?? tokens) } : sampling;
  const configured = configuredNames(model).filter((name) => TOOL_FIELDS.includes(name));
  if (!fields && configured.length === 0) return options;
  const onPayload: Options["onPayload"] = async (payload, target) => {
    const [path, given] = [PATHS[model.api] ?? [], payload as Fields];
    const sampled = offersTools({ ...given, ...fields })
      ? withFieldsAt(path, given, fields ?? {})
      : withFieldsAt(path, without(configured, given), without(TOOL_FIELDS, fields ?? {}));
    return (await options.onPayload?.(sampled, target)) ?? sampled;
  };
  return { ...options, onPayload };
}
