import { expect, test } from "vitest";
import { Evidence } from "../../src/turn/remedies/experiments.ts";
import { readError as read } from "./verdicts.ts";

const PROMPT = "prompt-too-long";
const REPLY = "reply-limit-too-high";

// biome-ignore format: one refusal a line
const OVERFLOWS = [
  ["llama.cpp", "request (9100 tokens) exceeds the available context size (8192 tokens), try increasing it", PROMPT, 8192, 9100],
  ["llama.cpp", "the request exceeds the available context size. try increasing the context size", PROMPT],
  ["llama.cpp", "input (9100 tokens) is larger than the max context size (8192 tokens). skipping", PROMPT, 8192, 9100],
  ["vLLM", "This model's maximum context length is 8192 tokens. However, you requested 10100 tokens (9100 in the messages, 1000 in the completion).", PROMPT, 8192, 9100],
  ["vLLM", "This model's maximum context length is 8192 tokens. However, you requested 8700 tokens (700 in the messages, 8000 in the completion).", REPLY, 8192, 700],
  ["vLLM", "'max_tokens' or 'max_completion_tokens' is too large: 8000. This model's maximum context length is 8192 tokens and your request has 700 input tokens (8000 > 8192 - 700).", REPLY, 8192, 700],
  ["vLLM", "You passed 4097 input tokens and requested 4096 output tokens. However, the model's context length is only 8192 tokens", REPLY, 8192],
  ["vLLM", "Input length (9100) exceeds model's maximum context length (8192).", PROMPT, 8192, 9100],
  ["vLLM", "The decoder prompt (length 9100) is longer than the maximum model length of 8192.", PROMPT, 8192, 9100],
  ["vLLM", "max_tokens=9000 cannot be greater than max_model_len=8192. Please request fewer output tokens.", REPLY, 8192],
  ["SGLang", "Requested token count exceeds the model's maximum context length of 8192 tokens. You requested a total of 9000 tokens: 5000 tokens from the input messages and 4000 tokens for the completion.", REPLY, 8192, 5000],
  ["SGLang 1.0", "Requested token count exceeds the model's maximum context length. This model's maximum context length is 8192 tokens on this server. You requested a total of 9000 tokens: 5000 tokens from the input messages and 4000 tokens for the completion.", REPLY, 8192, 5000],
  ["SGLang 1.0", "Input length (9100 tokens) exceeds the maximum allowed length (8186 tokens). This model's maximum context length is 8186 tokens on this server.", PROMPT, 8186, 9100],
  ["SGLang 1.0", "max_completion_tokens is too large: 9000.This model supports at most 8192 completion tokens.", REPLY, 8192],
  ["SGLang", "The input (9100 tokens) is longer than the model's context length (8192 tokens).", PROMPT, 8192, 9100],
  ["LM Studio", "Trying to keep the first 9100 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens, which is not enough.", PROMPT, 8192],
  ["LM Studio", "Cannot truncate prompt with n_keep (9100) >= n_ctx (8192)", PROMPT, 8192],
  ["Ollama", "the prompt is longer than the context length currently available to the model", PROMPT],
  ["Ollama, where the figure is a difference", "prompt too long; exceeded max context length by 1208 tokens", PROMPT],
  ["LiteLLM", "litellm.ContextWindowExceededError: litellm._pre_call_checks: Context Window exceeded for given call.", PROMPT],
  ["OpenRouter", "This endpoint's maximum context length is 8192 tokens. However, you requested about 10100 tokens (9100 of text input, 1000 in the output).", PROMPT, 8192],
  ["OpenAI", "This model's maximum context length is 8,192 tokens. However, your messages resulted in 9,100 tokens.", PROMPT, 8192, 9100],
  ["OpenAI", "Your input exceeds the context window of this model", PROMPT],
  ["Anthropic", "prompt is too long: 9100 tokens > 8192 maximum", PROMPT, 8192, 9100],
  ["Anthropic", "input length and `max_tokens` exceed context limit: 7000 + 4000 > 8192, decrease input length", REPLY, 8192, 7000],
  ["Gemini", "The input token count (9100) exceeds the maximum number of tokens allowed (8192).", PROMPT, 8192, 9100],
  ["Mistral", "Prompt contains 9100 tokens, too large for model with 8192 maximum context length", PROMPT, 8192, 9100],
  ["xAI", "This model's maximum prompt length is 8192 but the request contains 9100 tokens.", PROMPT, 8192, 9100],
  ["Copilot", "prompt token count of 9100 exceeds the limit of 8192", PROMPT, 8192, 9100],
  ["Kimi", "Your request exceeded model token limit: 8192 (requested: 9100)", PROMPT, 8192],
  ["Bedrock", "Input is too long for requested model.", PROMPT],
  ["MiniMax, where the figure is an error code", "invalid params, context window exceeds limit (2013)", PROMPT],
  ["DashScope", "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]", PROMPT, 8192],
];

test.each(OVERFLOWS)("%s: %s", (_server, message, ...[kind, window, promptTokens]) => {
  for (const status of [400, 200]) {
    expect(read(status, message)).toMatchObject({ kind: "overflow", overflow: { kind, window, promptTokens } });
  }
});

test.each([408, 429, 500, 502, 503, 504, 529])("a %i says nothing about size, whatever its words", (status) => {
  for (const [, message] of OVERFLOWS) {
    const { kind, overflow } = read(status, message);
    expect({ kind, overflow }, message).toEqual({ kind: "transient", overflow: undefined });
  }
});

test.each([
  "max_tokens is too large: 9000. This model supports at most 4096 completion tokens",
  "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens",
])("the model's own reply limit: %s", (message) => {
  expect(read(400, message).overflow).toMatchObject({ kind: REPLY, replyLimit: 4096, window: undefined });
});

const QUOTA = { code: "insufficient_quota" };
const SPENT = { kind: "fatal", failureClass: "usage_limit" };

// biome-ignore format: one refusal a line
test.each([
  [413, "Request exceeds the maximum size", { type: "request_too_large" }, { kind: "overflow", overflow: { kind: "too-many-bytes" } }],
  [413, "", {}, { kind: "overflow", overflow: { kind: "too-many-bytes" } }],
  [500, "Context size has been exceeded.", {}, { kind: "transient", overflow: { kind: "pool-full", window: undefined } }],
  [200, "Context size has been exceeded.", { code: 500 }, { kind: "transient", overflow: { kind: "pool-full" } }],
  [400, "tool choice requires --enable-auto-tool-choice", {}, { kind: "fatal" }],
  [429, "ThrottlingException: Too many tokens, please wait before trying again.", {}, { kind: "transient", failureClass: "rate_limit" }],
  [402, "This request would exceed your available credits given your current in-flight requests.", {}, { kind: "transient" }],
  [402, "Insufficient credits", {}, SPENT],
  [429, "Allocated quota exceeded, please increase your quota limit.", QUOTA, { kind: "transient" }],
  [200, "You exceeded your current quota, please check your plan and billing details.", QUOTA, SPENT],
  [429, "You exceeded your current quota, please check your plan and billing details. For more information on this error, head to: the docs", { status: "RESOURCE_EXHAUSTED" }, { kind: "transient" }],
  [429, "Insufficient balance or no resource package. Please recharge.", { code: "1113" }, SPENT],
  [400, "Your credit balance is too low", {}, SPENT],
  [422, "ExceededBudget: End User=u over budget.", { type: "budget_exceeded" }, SPENT],
  [403, "m requires moderation on OpenAI. Your input was flagged.", {}, { kind: "fatal", failureClass: "safety_refusal" }],
  [403, "Forbidden", { metadata: { reasons: ["violence"], flagged_input: "x" } }, { failureClass: "safety_refusal" }],
  [403, "Forbidden", { metadata: { reasons: ["region"] } }, { kind: "fatal", failureClass: "authentication" }],
  [424, "The model produced an error", {}, { kind: "transient", failureClass: "server_error" }],
  [498, "Flex tier capacity exceeded", {}, { kind: "transient", failureClass: "overloaded" }],
  [400, "store: Extra inputs are not permitted", {}, { objection: "field", fields: ["store"] }],
  [400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.', {}, { objection: "field", fields: ["store"] }],
  [400, "Unrecognized request argument supplied: stream_options", {}, { objection: "field", fields: ["stream_options"] }],
  [400, "litellm.UnsupportedParamsError: m does not support parameters: ['store']", {}, { objection: "field", fields: ["store"] }],
  [422, "max_completion_tokens: Extra inputs are not permitted", {}, { objection: "limit-field" }],
  [400, "At most 4 image(s) may be provided in one prompt.", {}, { objection: "image-count", mostImages: 4 }],
  [400, "At most 0 image(s) may be provided in one prompt.", {}, { objection: "image" }],
  [400, "Failed to call a function. Please adjust your prompt.", { code: "tool_use_failed", failed_generation: OVERFLOWS[0][1] }, { kind: "broken-reply" }],
  [429, "Request too large for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Requested 41000.", {}, { overflow: { kind: "over-rate-limit-alone", window: undefined, tokensPerRequest: 30000 } }],
  [401, "maximum context length is 8192 tokens", {}, { kind: "fatal", failureClass: "authentication" }],
])("%i %s", (status, message, fields, expected) => {
  expect(read(status, message, fields)).toMatchObject(expected);
});

test.each([
  "The conversation is too long for this model.",
  "Context window of 16,384 tokens exceeded",
  "Invalid 'messages[3].name': string too long",
  "No throughput is provisioned for this model",
  "The vector store is busy",
  "reasoning_effort: Extra inputs are not permitted",
])("words that we do not know give no figure and no objection: %s", (message) => {
  const { kind, overflow, objection } = read(400, message);
  expect({ kind, overflow, objection }).toEqual({ kind: "unexplained", overflow: undefined, objection: undefined });
});

test("the chance that failures spared only the controls is Fisher's", () => {
  const evidence = new Evidence(17);
  for (let n = 0; n < 8; n++) evidence.addControl(true);
  expect(1 / evidence.chance).toBeCloseTo(1_081_575, 2);
  expect(evidence.rulesOutChance).toBe(true);
  evidence.addControl(false);
  expect(1 / evidence.chance).toBeCloseTo(1_562_275 / 9, 2);
  expect(evidence.rulesOutChance).toBe(false);
});

test("a known wording that the server only quotes from the request does not count", () => {
  const content = `${"An old log says: ".repeat(40)} prompt is too long: 9100 tokens > 8192 maximum`;

  expect(read(400, `Invalid input: ${content}`, {}, [{ role: "user", content }]).kind).toBe("unexplained");
});
