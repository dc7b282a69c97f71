/**
 * What servers are known to say: codes, words and finish reasons, each with what it means. An error is read by its code,
 * then by its words, then by its broad type, and within each of these the first row that matches counts. What is missing
 * here is left to its status and to experiments.
 *
 * Words are the only source of figures. Their groups: `window`; `prompt`, the server's true count; `roughPrompt`, a count that is capped or estimated; `replyLimit`;
 * `tokensPerRequest`; `mostImages`.
 */
import type { FailureClass } from "../shapes/failures.ts";

export type OverflowKind =
  | "prompt-too-long"
  | "reply-limit-too-high"
  | "too-many-bytes"
  /** llama.cpp's slots share one pool of cache, which others may have filled. */
  | "pool-full"
  /** The request alone is over a rate limit, so that waiting never helps. */
  | "over-rate-limit-alone";

/** What the server objects to in a request that it might take in another shape. */
export type Objection =
  | "field"
  | "limit-field"
  | "developer-role"
  | "role-order"
  | "call-id"
  | "image"
  | "image-bytes"
  | "image-count"
  | "stale-thinking"
  | "item-id"
  | "missing-thinking";

type Sense =
  | { size: OverflowKind }
  /** The prompt and the reply limit together are too large. The figures tell which must give. */
  | { size: "prompt-and-reply" }
  /** Only the window is named. */
  | { size: "window" }
  | { objection: Objection }
  | { fatal: FailureClass }
  | { transient: FailureClass }
  | { other: "unexplained" | "broken-reply" | "unparsed" | "content" | "runaway" | "paused" };

export type Meaning = Sense & {
  /** What the user can do about it. */
  cure?: string;
  /** The only statuses at which the row counts, where the usual ones are wrong. An error in a stream may have none. */
  statuses?: (number | undefined)[];
};

type Sign =
  /** The error's words. */
  | RegExp
  /** Its code or type. `words` tells apart two uses of one code. */
  | { codes: string[]; words?: RegExp }
  /** A type that covers many errors, so that known words say more. */
  | { types: string[] }
  | { finish: RegExp };

export type Wording = [server: string, meaning: Meaning, sign: Sign];

const PROMPT: Meaning = { size: "prompt-too-long" };
const REPLY: Meaning = { size: "reply-limit-too-high" };
const BOTH: Meaning = { size: "prompt-and-reply" };
const BYTES: Meaning = { size: "too-many-bytes" };
const NO_CREDIT: Meaning = { fatal: "usage_limit", cure: "add credit, or wait until the quota is renewed" };
const UNSAFE: Meaning = {
  fatal: "safety_refusal",
  cure: "a refusal on grounds of policy is final, so review the task",
};
const NO_MODEL: Meaning = { fatal: "model_not_found", cure: "check the model's name" };
const NO_TOOLS: Meaning = {
  fatal: "unsupported_parameters",
  cure: "turn on tool calls in the server, or choose a model that has them",
};
const UNTRUSTED: Meaning = {
  fatal: "setup",
  cure: "add the certificate's authority to the system's store, or set SSL_CERT_FILE to a PEM file that holds it",
};
const BAD_CERTIFICATE: Meaning = {
  fatal: "setup",
  cure: "set the base URL to a name that the certificate covers, check this machine's clock, or renew the certificate",
};
const BROKEN: Meaning = { other: "broken-reply" };
const IMAGE: Meaning = { objection: "image" };
const CALL_ID: Meaning = { objection: "call-id" };
const UNPARSED: Meaning = { other: "unparsed" };

// biome-ignore format: one wording a line
export const WORDINGS: Wording[] = [
  ["OpenAI", UNSAFE, { codes: ["content_policy_violation", "image_content_policy_violation", "misalignment_policy_violation", "cyber_policy", "bio_policy"] }],
  ["Azure", UNSAFE, { codes: ["content_filter", "ResponsibleAIPolicyViolation"] }],
  ["DashScope", UNSAFE, { codes: ["data_inspection_failed", "DataInspectionFailed"] }],
  ["DashScope", { transient: "rate_limit" }, { codes: ["insufficient_quota"], words: /Allocated quota exceeded, please increase your quota limit/ }],
  ["OpenAI", NO_CREDIT, { codes: ["insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "usage_limit_reached", "usage_not_included"] }],
  ["Anthropic, LiteLLM, Kimi", NO_CREDIT, { codes: ["billing_error", "budget_exceeded", "exceeded_current_quota_error"] }],
  ["OpenAI, Bedrock", { fatal: "authentication" }, { codes: ["invalid_api_key", "CredentialsProviderError"] }],
  ["OpenAI", { fatal: "model_not_found" }, { codes: ["model_not_found"] }],
  ["OpenAI", IMAGE, { codes: ["invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url", "invalid_image_mode", "image_parse_error", "unsupported_image_media_type"] }],
  ["OpenAI", IMAGE, { codes: ["image_too_large", "image_too_small", "image_file_too_large", "empty_image_file", "failed_to_download_image", "image_file_not_found"] }],
  ["Groq", BROKEN, { codes: ["tool_use_failed"] }],
  ["Node", UNTRUSTED, { codes: ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", "UNABLE_TO_GET_ISSUER_CERT", "UNABLE_TO_GET_ISSUER_CERT_LOCALLY", "DEPTH_ZERO_SELF_SIGNED_CERT", "SELF_SIGNED_CERT_IN_CHAIN", "CERT_UNTRUSTED"] }],
  ["Node", BAD_CERTIFICATE, { codes: ["ERR_TLS_CERT_ALTNAME_INVALID", "CERT_HAS_EXPIRED", "CERT_NOT_YET_VALID", "CERT_REVOKED", "CERT_SIGNATURE_FAILURE", "INVALID_CA", "INVALID_PURPOSE"] }],
  ["Node", { fatal: "setup", cure: "correct the base URL" }, { codes: ["ERR_INVALID_URL"] }],

  // These quote the model's own text, which may read like anything below.
  ["Groq", BROKEN, /\btool_use_failed\b|Failed to call a function\. Please adjust your prompt/],
  ["Ollama", UNPARSED, /error parsing tool call: raw=|XML syntax error on line \d+|expected element type .{1,40} but have/],
  ["llama.cpp", UNPARSED, /does not match the expected \S+ format|Failed to parse input at pos \d+/],

  ["LiteLLM", UNSAFE, /\bContentPolicyViolationError\b|\b(?:content|misalignment)_policy_violation\b/],
  ["OpenRouter", UNSAFE, /requires moderation on|"flagged_input":/],
  ["Anthropic", UNSAFE, /Output blocked by content filtering policy|violate our Usage Policy|Cyber Verification Program|safety measures that flagged|triggered cyber-related safeguards/],
  ["OpenAI", UNSAFE, /flagged for possible cybersecurity risk|This request was blocked by our safety systems|Trusted Access for Cyber|limited access to this content for safety reasons/],
  ["Kimi", UNSAFE, /rejected because it was considered high risk/],
  // Without these two, experiments would edit a request until a filter that we do not know lets it pass.
  ["any", UNSAFE, /\bviolat(?:es?|ed|ing) .{0,40}\b(?:content|usage|safety) polic/i],
  ["any", UNSAFE, /\b(?:blocked|flagged|filtered|rejected) (?:by|due to|as a result of) .{0,60}\b(?:content (?:filter|moderation|polic|management)|safety (?:system|filter)|guardrail)/i],

  ["OpenRouter", { transient: "usage_limit" }, /would exceed your available credits given your current in-flight requests/],
  ["Kimi", { transient: "server_error" }, /unable to verify your membership benefits/],
  ["OpenAI, Groq", { size: "over-rate-limit-alone" }, /Request too large for .{1,200}? tokens per min(?:ute)? \(TPM\): Limit (?<tokensPerRequest>\d+), Requested \d+/],

  ["llama.cpp", PROMPT, /request \((?<prompt>\d+) tokens\) exceeds the available context size \((?<window>\d+) tokens\)/],
  ["llama.cpp", PROMPT, /input \((?<prompt>\d+) tokens\) is larger than the max context size \((?<window>\d+) tokens\)/],
  ["llama.cpp", PROMPT, /"n_prompt_tokens": ?(?<prompt>\d+), ?"n_ctx": ?(?<window>\d+)/],
  ["llama.cpp", PROMPT, /request exceeds the available context size|\bexceed_context_size_error\b/],
  ["llama.cpp", { size: "pool-full" }, /Context size has been exceeded/],
  ["vLLM", BOTH, /maximum context length is (?<window>\d+) tokens and your request has (?<prompt>\d+) input tokens/],
  ["vLLM", BOTH, /You passed (?<roughPrompt>\d+) input tokens and requested \d+ output tokens\. However, the model's context length is only (?<window>\d+)/],
  ["vLLM", BOTH, /maximum context length is (?<window>\d+) tokens\. However, you requested \d+ output tokens and your prompt contains (?:at least )?(?<roughPrompt>\d+) input tokens/],
  ["vLLM", PROMPT, /Input length \((?<prompt>\d+)\) exceeds model's maximum context length \((?<window>\d+)\)/],
  ["vLLM", PROMPT, /prompt \(length (?<prompt>\d+)\) is longer than the maximum model length of (?<window>\d+)/],
  ["vLLM", REPLY, /cannot be greater than max_model_len=(?:max_total_tokens=)?(?<window>\d+)/],
  ["vLLM, OpenAI, DeepSeek", BOTH, /maximum context length is (?<window>\d+) tokens\. However, you requested \d+ tokens \((?<prompt>\d+) in the messages, \d+ in the completion/],
  ["OpenAI, vLLM", PROMPT, /maximum context length is (?<window>\d+) tokens\. However, your (?:messages resulted in|request has) (?<prompt>\d+)/],
  ["OpenRouter", BOTH, /maximum context length is (?<window>\d+) tokens\. However, you requested about \d+ tokens \((?<roughPrompt>\d+) of text input/],
  ["SGLang", BOTH, /maximum context length (?:of|is) (?<window>\d+) tokens(?: on this server)?\. You requested a total of \d+ tokens: (?<prompt>\d+) tokens from the input/],
  ["SGLang", PROMPT, /Input length \((?<prompt>\d+) tokens\) exceeds the maximum allowed length \((?<window>\d+) tokens\)/],
  ["SGLang", REPLY, /max_completion_tokens is too large: \d+\.This model supports at most (?<window>\d+) completion tokens/],
  ["SGLang, Together", PROMPT, /The input \((?<prompt>\d+) tokens\) is longer than the model's context length \((?<window>\d+) tokens\)/],
  ["OpenAI, vLLM, OpenRouter", { size: "window" }, /maximum context length is (?<window>\d+) tokens/],
  ["OpenRouter", PROMPT, /Input length (?<prompt>\d+) exceeds the maximum allowed input length of (?<window>\d+) tokens/],
  ["LM Studio", PROMPT, /loaded with context length of only (?<window>\d+) tokens/],
  ["LM Studio", PROMPT, /Cannot truncate prompt with n_keep \(\d+\) >= n_ctx \((?<window>\d+)\)/],
  ["LM Studio", PROMPT, /tokens to keep from the initial prompt is greater than the context length/],
  ["Ollama", PROMPT, /the prompt is longer than the context length currently available|prompt too long; exceeded (?:max )?context length/],
  ["Anthropic", PROMPT, /prompt is too long: (?<prompt>\d+) tokens > (?<window>\d+) maximum/],
  ["Anthropic", BOTH, /input length and `max_tokens` exceed context limit: (?<prompt>\d+) \+ \d+ > (?<window>\d+)/],
  ["Anthropic", REPLY, /max_tokens: \d+ > (?<replyLimit>\d+), which is the maximum allowed number of output tokens/],
  ["Anthropic", BYTES, /\brequest_too_large\b|Request exceeds the maximum size/],
  ["OpenCode Go", BYTES, /decoded body exceeds \d+ bytes/],
  ["OpenAI", REPLY, /max_tokens is too large: \d+\. This model supports at most (?<replyLimit>\d+) completion tokens/],
  ["Gemini", PROMPT, /The input token count \((?<prompt>\d+)\) exceeds the maximum number of tokens allowed \((?<window>\d+)\)/],
  ["Mistral", PROMPT, /Prompt contains (?<prompt>\d+) tokens.{0,40}? too large for model with (?<window>\d+) maximum context length/],
  ["xAI", PROMPT, /maximum prompt length is (?<window>\d+) but the request contains (?<prompt>\d+) tokens/],
  ["GitHub Copilot", PROMPT, /prompt token count of (?<prompt>\d+) exceeds the limit of (?<window>\d+)/],
  ["Kimi", PROMPT, /Your request exceeded model token limit: (?<window>\d+)/],
  ["DashScope", PROMPT, /Range of input length should be \[1, ?(?<window>\d+)\]/],
  ["MiniMax", PROMPT, /context window exceeds limit/],
  ["Z.ai, Anthropic", PROMPT, /\bPrompt (?:too long|exceeds max length)|\bmodel_context_window_exceeded\b/],
  ["Bedrock", PROMPT, /Input is too long for requested model/],
  ["Groq", PROMPT, /Please reduce the length of the messages or completion/],
  ["LiteLLM", PROMPT, /\bContextWindowExceededError\b/],
  ["OpenAI", PROMPT, /Your input exceeds the context window of this model|\bcontext_length_exceeded\b/],

  ["llama.cpp", IMAGE, /image input is not supported/],
  ["vLLM", { objection: "image-count" }, /At most (?<mostImages>[1-9]\d*) image\(s\) may be provided/],
  ["Groq", { objection: "image-count" }, /This model supports up to (?<mostImages>[1-9]\d*) images/],
  ["vLLM", IMAGE, /is not a multimodal model|At most 0 image\(s\) may be provided/],
  ["OpenAI", IMAGE, /image_url is only supported by certain models|You uploaded an unsupported image/],
  ["OpenRouter", IMAGE, /No endpoints found that support image input/],
  ["Anthropic", IMAGE, /Could not process image|image exceeds \d+ MB maximum/],
  ["Anthropic", { objection: "missing-thinking" }, /must start with a thinking block|blocks in the latest assistant message cannot be modified/],
  ["Kimi", { objection: "missing-thinking" }, /thinking is enabled but reasoning_content is missing/],
  ["Anthropic", { objection: "stale-thinking" }, /Invalid `signature` in `thinking` block/],
  ["OpenAI", { objection: "stale-thinking" }, /\binvalid_encrypted_content\b|encrypted content .{0,100}could not be verified/],
  ["OpenAI", { objection: "item-id" }, /was provided without its required 'reasoning' item/],
  ["DeepSeek", CALL_ID, /Duplicate value for 'tool_call_id'/],
  ["Anthropic", CALL_ID, /`tool_use` ids must be unique/],
  ["Mistral", CALL_ID, /Tool call id was .{1,100} but must be/],
  ["Qwen's template", { objection: "developer-role" }, /Unexpected message role\./],
  ["Mistral's template", { objection: "role-order" }, /Unexpected role 'user' after role 'tool'|[Cc]onversation roles must alternate/],
  ["OpenAI", { objection: "limit-field" }, /'max_tokens' is not supported with this model/],
  ["llama.cpp", { other: "content" }, /Failed to tokenize prompt/],

  ["vLLM", NO_TOOLS, /tool choice requires --enable-auto-tool-choice/],
  ["Ollama", NO_TOOLS, /does not support tools/],
  ["llama.cpp", { ...NO_TOOLS, statuses: [400, 500] }, /tools param requires --jinja flag/],
  ["LiteLLM", NO_MODEL, /Invalid model name passed in/],
  ["OpenRouter", NO_MODEL, /is not a valid model ID\b/],
  ["DeepSeek, Bedrock", NO_MODEL, /\bModel Not Exist\b|The provided model identifier is invalid/],
  ["Kimi", NO_CREDIT, /You.ve reached (?:your|kimi) .{0,30}usage limit/],
  ["OpenAI", NO_CREDIT, /You exceeded your current quota, please check your plan and billing details\.(?! For more information on this error, head to)/],
  ["Z.ai", NO_CREDIT, /Insufficient balance or no resource package/],
  ["Anthropic", NO_CREDIT, /Your credit balance is too low|specified API usage limits/],
  ["gateways, as Harbor lists them", NO_CREDIT, /You've hit your usage limit|You have an unpaid invoice|You have no credits remaining|Upgrade to paid credits/],
  ["LiteLLM", NO_CREDIT, /Budget has been exceeded!/],
  ["OpenRouter", NO_CREDIT, /Key limit exceeded/],
  ["Gemini", { fatal: "authentication" }, /API key not valid/],
  ["OpenAI, LiteLLM", { fatal: "unsupported_parameters" }, /\bunsupported_parameter\b|\bUnsupportedParamsError\b/],

  ["OpenAI, Anthropic, Bedrock", { transient: "rate_limit" }, { types: ["rate_limit_exceeded", "rate_limit_error", "rate_limit_reached_error", "ThrottlingException"] }],
  ["OpenAI, Anthropic, Bedrock", { transient: "overloaded" }, { types: ["server_is_overloaded", "overloaded_error", "ServiceUnavailableException"] }],
  ["Anthropic, Bedrock", { fatal: "authentication" }, { types: ["authentication_error", "permission_error", "AccessDeniedException"] }],
  ["Anthropic", { fatal: "model_not_found" }, { types: ["not_found_error"] }],
  ["OpenAI", { fatal: "bad_request", statuses: [undefined] }, { types: ["invalid_prompt"] }],
  ["OpenAI, Anthropic, Bedrock", { other: "unexplained", statuses: [undefined] }, { types: ["invalid_request_error", "ValidationException"] }],

  ["OpenAI, Anthropic, Gemini, Bedrock, Z.ai", UNSAFE, { finish: /content_?filter|refusal|sensitive|safety|blocklist|prohibited|recitation|spii|guardrail|model_armor/i }],
  ["Gemini, Bedrock", BROKEN, { finish: /\b(?:malformed_\w+|unexpected_tool_call)$/i }],
  ["vLLM, Gemini", { other: "runaway" }, { finish: /\b(?:repetition|too_many_tool_calls)$/i }],
  ["Anthropic, Codex", { other: "paused" }, { finish: /\bpause_turn$/ }],
];
