import { anthropic } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { mistral, openAiCompletions } from "./chat.ts";
import { gemini, vertex } from "./gemini.ts";
import { azure, codex, openAiResponses } from "./responses.ts";

export const APIS = [openAiCompletions, openAiResponses, azure, codex, anthropic, gemini, vertex, mistral, bedrock];
