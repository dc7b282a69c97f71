/** For each API, a model that only the newer pi's catalogue has, and the variable that holds its provider's key. */
import { anthropic } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { mistral, openAiCompletions } from "./chat.ts";
import { gemini, vertex } from "./gemini.ts";
import { piMessages } from "./pi-messages.ts";
import { azure, codex, openAiResponses } from "./responses.ts";

export const catalogued = (api, provider, model, keyVariable) => ({ ...api, provider, model, keyVariable });

export const NEW = {
  chat: catalogued(openAiCompletions, "deepseek", "deepseek-flash", "DEEPSEEK_API_KEY"),
  responses: catalogued(openAiResponses, "openai", "gpt-6.3-astra", "OPENAI_API_KEY"),
  azure: catalogued(azure, "azure", "gpt-6.2-sol", "AZURE_OPENAI_API_KEY"),
  codex: catalogued(codex, "openai-codex", "gpt-6.3-astra"),
  anthropic: catalogued(anthropic, "anthropic", "claude-opus-5-5", "ANTHROPIC_API_KEY"),
  gemini: catalogued(gemini, "google", "gemini-4-argon", "GEMINI_API_KEY"),
  vertex: catalogued(vertex, "google-vertex", "gemini-4-argon", "GOOGLE_CLOUD_API_KEY"),
  mistral: catalogued(mistral, "mistral", "mistral-large-4", "MISTRAL_API_KEY"),
  bedrock: catalogued(bedrock, "amazon-bedrock", "us.anthropic.claude-opus-5-5", "AWS_BEARER_TOKEN_BEDROCK"),
  piMessages: catalogued(piMessages, "radius", "deepseek-v4.1-flash", "RADIUS_API_KEY"),
};
