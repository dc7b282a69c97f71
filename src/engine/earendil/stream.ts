/** One request through pi's own way to the provider. */
import type { StreamFn } from "@earendil-works/pi-agent-core";
import type { Api, AssistantMessage, AssistantMessageEvent, Model, TranscriptContext } from "@earendil-works/pi-ai";
import { clampMaxTokensToContext } from "@earendil-works/pi-ai/api/simple-options";
import { warn } from "../../output/streams.ts";
import { markIncomplete } from "../../shapes/incomplete-arguments.ts";
import type { AttemptSetup } from "../requests/attempt.ts";
import { toTranscript } from "./history.ts";

/** pi lowers the reply limit by its own estimate, down to one token. That holds only while it leaves this many. */
const AMPLE_REPLY = 32_768;
/** Only these take the fields that models.json gives. */
const SAMPLED_APIS = ["openai-completions", "openai-responses", "azure-openai-responses"];

/** Where room is short our own count decides, since pi's goes by the usage from before the last cut. */
function withLimitRule(model: Model<Api>, transcript: TranscriptContext, maxTokens: number | undefined): Model<Api> {
  const isAmple = (): boolean => clampMaxTokensToContext(model, transcript, AMPLE_REPLY) === AMPLE_REPLY;
  return maxTokens === undefined || (maxTokens > AMPLE_REPLY && isAmple()) ? model : { ...model, contextWindow: 0 };
}

function noteFacts(reply: AssistantMessage): void {
  // This API has no finish reasons of its own, and fails a stream that ends early. pi does not print the field.
  if (reply.api === "pi-messages") Object.defineProperty(reply, "rawStopReason", { value: reply.stopReason });
  for (const block of reply.content)
    if (block.type === "toolCall" && block.argumentsError) markIncomplete(block.arguments);
}

async function* withFacts(events: AsyncIterable<AssistantMessageEvent>): AsyncIterable<AssistantMessageEvent> {
  for await (const event of events) {
    if (event.type === "done") noteFacts(event.message);
    yield event;
  }
}

/** `configured` gives the model before we fitted it to a request. */
export function throughPi(stream: StreamFn, configured: () => { maxTokens: number }): AttemptSetup["stream"] {
  return async (model: Model<Api>, context, options) => {
    const transcript = toTranscript(context);
    if ((model.samplingParams || model.samplingParamsByThinkingLevel) && !SAMPLED_APIS.includes(model.api)) {
      const name = `${model.provider}/${model.id}`;
      warn(`ignoring the samplingParams of ${name}, as pi does for ${model.api}; --sampling works with any API`);
    }
    // pi leaves the model's own limit unsaid, and pi-messages sends the options as they are.
    const isUnsaid = model.api === "pi-messages" && options.maxTokens === configured().maxTokens;
    const given = isUnsaid ? { ...options, maxTokens: undefined } : options;
    const events = await stream(withLimitRule(model, transcript, options.maxTokens), transcript, given);
    return withFacts(events);
  };
}
