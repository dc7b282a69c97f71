/**
 * What servers are known to say, and the only source of figures. The first row that matches counts. A wording that is
 * missing here is diagnosed by experiment, so a row only saves requests.
 *
 * Groups: `window`; `prompt`, the server's true count; `roughPrompt`, a count that is capped or estimated; `replyLimit`;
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

export type Meaning =
  | { size: OverflowKind }
  /** The prompt and the reply limit together are too large. The figures tell which must give. */
  | { size: "prompt-and-reply" }
  /** Only the window is named. */
  | { size: "window" }
  | { objection: Objection }
  | { fatal: FailureClass }
  | { other: "transient" | "broken-reply" | "unparsed" | "content" };

export type Wording = [server: string, meaning: Meaning, pattern: RegExp];

const PROMPT: Meaning = { size: "prompt-too-long" };
const REPLY: Meaning = { size: "reply-limit-too-high" };
const BOTH: Meaning = { size: "prompt-and-reply" };
const BYTES: Meaning = { size: "too-many-bytes" };
const NO_CREDIT: Meaning = { fatal: "usage_limit" };
const UNSAFE: Meaning = { fatal: "safety_refusal" };
const IMAGE: Meaning = { objection: "image" };
const CALL_ID: Meaning = { objection: "call-id" };
const UNPARSED: Meaning = { other: "unparsed" };

// biome-ignore format: one wording a line
export const WORDINGS: Wording[] = [
  // These quote the model's own text, which may read like anything below.
  ["Groq", { other: "broken-reply" }, /\btool_use_failed\b|Failed to call a function\. Please adjust your prompt/],
  ["Ollama", UNPARSED, /error parsing tool call: raw=|XML syntax error on line \d+|expected element type .{1,40} but have/],
  ["llama.cpp", UNPARSED, /does not match the expected \S+ format|Failed to parse input at pos \d+/],

  ["OpenRouter", { other: "transient" }, /would exceed your available credits given your current in-flight requests/],
  ["DashScope", { other: "transient" }, /Allocated quota exceeded, please increase your quota limit/],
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

  ["vLLM", { fatal: "bad_request" }, /tool choice requires --enable-auto-tool-choice/],
  ["Ollama", { fatal: "bad_request" }, /does not support tools/],
  ["OpenAI", NO_CREDIT, /You exceeded your current quota, please check your plan and billing details\.(?! For more information on this error, head to)/],
  ["Z.ai", NO_CREDIT, /Insufficient balance or no resource package/],
  ["Anthropic", NO_CREDIT, /Your credit balance is too low|specified API usage limits/],
  ["gateways, as Harbor lists them", NO_CREDIT, /You've hit your usage limit|You have an unpaid invoice|You have no credits remaining|Upgrade to paid credits/],
  ["LiteLLM", NO_CREDIT, /Budget has been exceeded!/],
  ["OpenRouter", NO_CREDIT, /Key limit exceeded/],
  ["OpenRouter", UNSAFE, /requires moderation on|"flagged_input":/],
  ["Gemini", { fatal: "authentication" }, /API key not valid/],
  ["OpenAI, LiteLLM", { fatal: "unsupported_parameters" }, /\bunsupported_parameter\b|\bUnsupportedParamsError\b/],
  ["Anthropic", UNSAFE, /Output blocked by content filtering policy|violate our Usage Policy|Cyber Verification Program|safety measures that flagged|triggered cyber-related safeguards/],
  ["OpenAI", UNSAFE, /flagged for possible cybersecurity risk|This request was blocked by our safety systems|Trusted Access for Cyber/],
];
