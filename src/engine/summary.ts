/** pi's prompts for a summary. */
import { generateSummary } from "pi-dist/core/compaction/compaction.js";
import { serializeConversation } from "pi-dist/core/compaction/utils.js";
import type {
  AgentMessage,
  Api,
  AssistantMessage,
  Context,
  Message,
  Model,
  SimpleStreamOptions,
  ThinkingLevel,
} from "../shapes/types.ts";

/** The messages as pi's own request for a summary holds them. */
export const conversationText = (messages: Message[]): string => serializeConversation(messages);

export interface SummaryRequest {
  messages: AgentMessage[];
  model: Model<Api>;
  thinkingLevel: ThinkingLevel;
  previousSummary: string | undefined;
  instructions: string | undefined;
  /** Shortens the serialised conversation. */
  fit(conversation: string): string;
  complete(model: Model<Api>, context: Context, options: SimpleStreamOptions): Promise<AssistantMessage>;
}

/** The key, signal and reply limit are left to `complete`. The last argument comes from patches/summary-hooks.patch. */
export function summarise(request: SummaryRequest): Promise<string> {
  const { messages, model, thinkingLevel, previousSummary, instructions } = request;
  const args = [messages, model, 0, "", undefined, undefined, instructions, previousSummary, thinkingLevel, request];
  return Reflect.apply(generateSummary, undefined, args);
}
