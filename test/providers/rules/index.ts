import { anthropic } from "../apis/anthropic.ts";
import { gemini } from "../apis/gemini.ts";
import { openAiResponses } from "../apis/responses.ts";
import { boundThinkingRules, leadingThinkingRules } from "./anthropic.ts";
import { geminiRules } from "./gemini.ts";
import { responsesRules } from "./responses.ts";

export const STRICT_SERVERS = {
  "Anthropic, binding thinking to its prefix": {
    api: { ...anthropic, model: "claude-opus-5-5" },
    rules: boundThinkingRules,
  },
  "Anthropic, wanting thinking first": { api: anthropic, rules: leadingThinkingRules },
  "OpenAI Responses": { api: openAiResponses, rules: responsesRules },
  Gemini: { api: gemini, rules: geminiRules },
};
