/** What pi passes over in a stream of Gemini's. */
import { markIncomplete } from "../../shapes/incomplete-arguments.ts";
import type { AssistantMessage } from "../../shapes/types.ts";

interface Part {
  text?: string;
  functionCall?: object;
  thoughtSignature?: string;
}

interface Chunk {
  candidates?: { content?: { parts?: Part[] }; finishReason?: string }[];
  promptFeedback?: { blockReason?: string };
}

/** Reasons for blocking a prompt that are finish reasons too. */
const SHARED_REASONS = ["BLOCKLIST", "PROHIBITED_CONTENT", "IMAGE_SAFETY"];

export async function* read(chunks: AsyncIterable<Chunk>, reply: AssistantMessage): AsyncGenerator<Chunk> {
  for await (const chunk of chunks) {
    // A blocked prompt has no candidate, and would pass for a stream that broke off.
    const blocked = chunk.promptFeedback?.blockReason;
    if (blocked && !chunk.candidates?.length) {
      chunk.candidates = [{ finishReason: SHARED_REASONS.includes(blocked) ? blocked : "SAFETY" }];
    }
    const candidate = chunk.candidates?.[0];
    // pi keeps a signature only beside a text or a call.
    for (const part of candidate?.content?.parts ?? [])
      if (part.thoughtSignature && !part.functionCall) part.text ??= "";
    yield chunk;
    // Arguments come as an object, which looks whole wherever it was cut.
    if (candidate?.finishReason === "MAX_TOKENS") {
      markIncomplete(reply.content.findLast((block) => block.type === "toolCall")?.arguments);
    }
  }
}
