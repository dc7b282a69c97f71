/** One request through the successor's provider, taking and giving 0.73.1's shapes. */
import type * as Successor from "@earendil-works/pi-ai";
import { anthropicMessagesApi } from "@earendil-works/pi-ai/api/anthropic-messages.lazy";
import { azureOpenAIResponsesApi } from "@earendil-works/pi-ai/api/azure-openai-responses.lazy";
import { bedrockConverseStreamApi } from "@earendil-works/pi-ai/api/bedrock-converse-stream.lazy";
import { googleGenerativeAIApi } from "@earendil-works/pi-ai/api/google-generative-ai.lazy";
import { googleInteractionsApi } from "@earendil-works/pi-ai/api/google-interactions.lazy";
import { googleVertexApi } from "@earendil-works/pi-ai/api/google-vertex.lazy";
import { mistralConversationsApi } from "@earendil-works/pi-ai/api/mistral-conversations.lazy";
import { openAICodexResponsesApi } from "@earendil-works/pi-ai/api/openai-codex-responses.lazy";
import { openAICompletionsApi } from "@earendil-works/pi-ai/api/openai-completions.lazy";
import { openAIResponsesApi } from "@earendil-works/pi-ai/api/openai-responses.lazy";
import { piMessagesApi } from "@earendil-works/pi-ai/api/pi-messages.lazy";
import { registerLazyBedrockProvider } from "@earendil-works/pi-ai/lazy-bedrock-provider";
import { cleanupSessionResources } from "@earendil-works/pi-ai/session-resources";
import { getOpenCodeSessionHeaders, PI_ATTRIBUTION } from "@earendil-works/pi-ai/utils/identity";
import { normalizeContext } from "@earendil-works/pi-ai/utils/transcript";
import {
  type AssistantMessageEvent,
  type Context,
  registerSessionResourceCleanup,
  type Tool,
} from "@mariozechner/pi-ai";
import { markIncomplete } from "../../shapes/incomplete-arguments.ts";
import type { RoutedOptions, StreamKind } from "../patched/request-routing.ts";
import { authorise } from "./auth.ts";
import { successorProvider } from "./bundled.ts";
import type { AnyModel, SUCCESSOR_APIS } from "./model.ts";

export { authorise };

const APIS: Record<(typeof SUCCESSOR_APIS)[number], () => Successor.ProviderStreams> = {
  "anthropic-messages": anthropicMessagesApi,
  "azure-openai-responses": azureOpenAIResponsesApi,
  "bedrock-converse-stream": bedrockConverseStreamApi,
  "google-generative-ai": googleGenerativeAIApi,
  "google-interactions": googleInteractionsApi,
  "google-vertex": googleVertexApi,
  "mistral-conversations": mistralConversationsApi,
  "openai-codex-responses": openAICodexResponsesApi,
  "openai-completions": openAICompletionsApi,
  "openai-responses": openAIResponsesApi,
  "pi-messages": piMessagesApi,
};

registerLazyBedrockProvider();
registerSessionResourceCleanup(cleanupSessionResources);

/** A provider may wrap an API, for example to fill in its address. */
function streamsFor({ provider: name, api }: AnyModel): Successor.ProviderStreams {
  const provider = successorProvider(name);
  return provider?.getModels().some((model) => model.api === api) ? provider : APIS[api as keyof typeof APIS]();
}

/** 0.73.1 hands over the whole tool, and one API would send all of it. */
function declarationOf({
  name,
  description,
  parameters,
  constrainedSampling,
}: Tool & Partial<Pick<Successor.Tool, "constrainedSampling">>): object {
  return { name, description, parameters, constrainedSampling };
}

function noteFacts(reply: Successor.AssistantMessage): void {
  // These providers fail a stream that ends early, so a reply without a reason is from a server that gives none.
  reply.rawStopReason ??= reply.stopReason;
  for (const block of reply.content)
    if (block.type === "toolCall" && block.argumentsError) markIncomplete(block.arguments);
}

export async function send(
  kind: StreamKind,
  model: AnyModel,
  context: Context,
  { authorised, runProvider = (start) => start(), ...options }: RoutedOptions,
  push: (event: AssistantMessageEvent) => void,
): Promise<void> {
  const { auth, env } = authorised ?? (await authorise(model.provider, options.apiKey));
  const target = {
    ...model,
    baseUrl: auth.baseUrl ?? model.baseUrl,
    // With a window, the successor lowers the limit again, going by usage from before the last cut.
    contextWindow: options.maxTokens === undefined ? model.contextWindow : 0,
  } as Successor.Model<Successor.Api>;
  const request: Successor.SimpleStreamOptions = {
    ...(options as Successor.SimpleStreamOptions),
    apiKey: auth.apiKey,
    headers: { ...getOpenCodeSessionHeaders(target, options.sessionId), ...auth.headers, ...options.headers },
    env,
    // The global fetch is the attempt's, unless an extension has replaced it.
    fetch: undefined,
    identity: { attribution: PI_ATTRIBUTION },
  };
  const transcript = normalizeContext({ ...context, tools: context.tools?.map(declarationOf) } as Successor.Context);
  for await (const event of runProvider(() => streamsFor(model)[kind](target, transcript, request))) {
    if (event.type === "done") noteFacts(event.message);
    push(event as AssistantMessageEvent);
  }
}
