/**
 * What servers are known to say: codes, words and finish reasons, each with what it means. An error is read by its code,
 * then by its words, then by its broad type, and within each of these the first row that matches counts. What is missing
 * here is left to its status and to experiments.
 *
 * Words are the only source of figures. Their groups: `window`; `prompt`, the server's true count; `roughPrompt`, a count
 * that is capped or estimated; `replyLimit`, or `overReplyLimit` for one more than that; `tokensPerRequest`; `mostImages`.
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

/** The server's word that the model's reply is no good, or is not over. */
export type Flaw = "broken-reply" | "runaway" | "paused";

/** What an error or a finish reason tells. Whatever it leaves out is left to the status. */
export interface Meaning {
  /** "transient" may pass by itself. "unexplained" blames the request, in words that we cannot read. */
  kind?: "transient" | "overflow" | "unexplained" | "fatal" | Flaw;
  failureClass?: FailureClass;
  /** What the user can do, if it ends the run. */
  cure?: string;
  objection?: Objection;
  /** It came after the first token, or is the server's failure to read what the model wrote. */
  inReply?: boolean;
  /** With "prompt-and-reply", the figures tell which must give. With "window", only the window is named. */
  size?: OverflowKind | "prompt-and-reply" | "window";
  /** For a finish reason that pi takes for an error. */
  stopReason?: "stop" | "length";
  /** The statuses at which its words count, beside those that blame the request. */
  alsoAt?: number[];
}

type Sign =
  /** The error's words. */
  | RegExp
  /** Its code or type. `words` tells apart two uses of one code. */
  | { codes: string[]; words?: RegExp }
  /** A type that covers many errors, so that known words say more. */
  | { types: string[]; onlyInStream?: true }
  | { finish: RegExp };

const ABOUT_ACCOUNT = [402, 403, 429];

const fatal = (failureClass: FailureClass, cure: string) =>
  ({ kind: "fatal", failureClass, cure, alsoAt: ABOUT_ACCOUNT }) satisfies Meaning;
const TRY_LATER = "check the server and run again, or raise --retry-budget to wait longer";
export const transient = (failureClass: FailureClass) =>
  ({ kind: "transient", failureClass, cure: TRY_LATER, alsoAt: ABOUT_ACCOUNT }) satisfies Meaning;
const tooLarge = (size: Meaning["size"]): Meaning => ({ kind: "overflow", failureClass: "context_overflow", size });
const objectsTo = (objection: Objection): Meaning => ({ objection, alsoAt: [404, 500] });

const CHECK_OPTIONS = "check that the server takes this model's options, such as --thinking and --sampling";
export const UNEXPLAINED = { kind: "unexplained", failureClass: "bad_request", cure: CHECK_OPTIONS } satisfies Meaning;
const PROMPT = tooLarge("prompt-too-long");
const REPLY = tooLarge("reply-limit-too-high");
const BOTH = tooLarge("prompt-and-reply");
const WINDOW = tooLarge("window");
export const BYTES = { ...tooLarge("too-many-bytes"), cure: "raise the server's limit on the size of a request" };
const RATE = transient("rate_limit");
const OVER_RATE: Meaning = { ...RATE, size: "over-rate-limit-alone", alsoAt: [429] };
const BUSY = transient("overloaded");
const FAULT = transient("server_error");
const NO_ACCESS = fatal("authentication", "check the key, and that its account may use this model from here");
const NO_CREDIT = fatal("usage_limit", "add credit, or wait until the quota is renewed");
const UNSAFE = fatal("safety_refusal", "a refusal on grounds of policy is final, so review the task");
const NO_MODEL = fatal("model_not_found", "check the model's name");
const BAD_REQUEST = fatal("bad_request", CHECK_OPTIONS);
const UNSUPPORTED = fatal("unsupported_parameters", CHECK_OPTIONS);
const NO_TOOLS = fatal("unsupported_parameters", "turn on tool calls in the server, or choose a model that has them");
const WRONG_URL = fatal("setup", "correct the base URL");
const WRONG_PROJECT = fatal("setup", "check the project's billing, region and allowed models");
const UNTRUSTED = fatal(
  "setup",
  "add the certificate's authority to the system's store, or set SSL_CERT_FILE to a PEM file that holds it",
);
const BAD_CERTIFICATE = fatal(
  "setup",
  "set the base URL to a name that the certificate covers, check this machine's clock, or renew the certificate",
);
const BROKEN: Meaning = { kind: "broken-reply", alsoAt: [500] };
const RUNAWAY: Meaning = { kind: "runaway", alsoAt: [500] };
/** The server has a parser, and what the model wrote did not get through it. */
const UNPARSED: Meaning = { failureClass: "broken_reply", inReply: true, alsoAt: [500] };
const IMAGE = objectsTo("image");
const CALL_ID = objectsTo("call-id");

/** Bedrock's 424 is an error of the model behind it, and Groq's 498 a lack of capacity. */
const STATUSES = [
  [UNEXPLAINED, 400, 422],
  [NO_ACCESS, 401, 403],
  [NO_CREDIT, 402],
  [NO_MODEL, 404],
  [WRONG_URL, 405, 505],
  [transient("network"), 408],
  [FAULT, 409, 424, 425, 499, 500],
  [RATE, 429],
  [BUSY, 498],
  [UNSUPPORTED, 501],
] as const;

export const meaningOfStatus = (status: number) =>
  STATUSES.find((row) => row.some((listed) => listed === status))?.[0] ?? (status > 500 ? BUSY : BAD_REQUEST);

// biome-ignore format: one wording a line
export const WORDINGS: [server: string, meaning: Meaning, sign: Sign][] = [
  ["OpenAI", UNSAFE, { codes: ["content_policy_violation", "image_content_policy_violation", "misalignment_policy_violation", "cyber_policy", "bio_policy"] }],
  ["Azure", UNSAFE, { codes: ["content_filter", "ResponsibleAIPolicyViolation"] }],
  ["DashScope", UNSAFE, { codes: ["data_inspection_failed", "DataInspectionFailed"] }],
  ["Z.ai, OpenRouter", UNSAFE, { codes: ["1301", "error_type=refusal", "error_type=content_policy_violation"] }],
  ["DashScope", RATE, { codes: ["insufficient_quota"], words: /Allocated quota exceeded, please increase your quota limit/ }],
  ["OpenAI", NO_CREDIT, { codes: ["insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "usage_limit_reached", "usage_not_included"] }],
  ["OpenAI", NO_CREDIT, { codes: ["credit_balance_exhausted", "organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"] }],
  ["Z.ai", NO_CREDIT, { codes: ["1113", "1304", "1308", "1309", "1310", "1314", "1316", "1317"] }],
  ["Anthropic, LiteLLM, Kimi, Groq, OpenRouter", NO_CREDIT, { codes: ["billing_error", "budget_exceeded", "exceeded_current_quota_error", "blocked_api_access", "error_type=token_limit_exceeded"] }],
  ["OpenAI, Bedrock", NO_ACCESS, { codes: ["invalid_api_key", "CredentialsProviderError", "IncompleteSignature", "NotAuthorized", "RequestExpired"] }],
  ["Z.ai", NO_ACCESS, { codes: ["1110", "1111", "1112", "1121", "1311", "1315"] }],
  ["OpenAI", WRONG_PROJECT, { codes: ["data_residency_mismatch"] }],
  ["OpenAI, Azure, Mistral, Groq", NO_MODEL, { codes: ["model_not_found", "OperationNotSupported", "invalid_model", "unknown_model", "model_decommissioned"] }],
  ["Z.ai", NO_MODEL, { codes: ["1211", "1212", "1221", "1222"] }],
  ["Bedrock, Z.ai", FAULT, { codes: ["MPAgreementBeingCreated", "1234"] }],
  ["OpenAI", IMAGE, { codes: ["invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url", "invalid_image_mode", "image_parse_error", "unsupported_image_media_type"] }],
  ["OpenAI", IMAGE, { codes: ["image_too_large", "image_too_small", "image_file_too_large", "empty_image_file", "failed_to_download_image", "image_file_not_found"] }],
  ["OpenRouter", IMAGE, { codes: ["invalid_image", "image_too_large", "image_too_small", "unsupported_image_format", "image_not_found", "image_download_failed"].map((type) => `error_type=${type}`) }],
  ["Groq", BROKEN, { codes: ["tool_use_failed", "output_parse_failed"] }],
  ["OpenRouter", RUNAWAY, { codes: ["error_type=max_tokens_exceeded"] }],
  ["Node", UNTRUSTED, { codes: ["UNABLE_TO_VERIFY_LEAF_SIGNATURE", "UNABLE_TO_GET_ISSUER_CERT", "UNABLE_TO_GET_ISSUER_CERT_LOCALLY", "DEPTH_ZERO_SELF_SIGNED_CERT", "SELF_SIGNED_CERT_IN_CHAIN", "CERT_UNTRUSTED"] }],
  ["Node", BAD_CERTIFICATE, { codes: ["ERR_TLS_CERT_ALTNAME_INVALID", "CERT_HAS_EXPIRED", "CERT_NOT_YET_VALID", "CERT_REVOKED", "CERT_SIGNATURE_FAILURE", "INVALID_CA", "INVALID_PURPOSE"] }],
  ["Node", WRONG_URL, { codes: ["ERR_INVALID_URL"] }],

  // These quote the model's own text, which may read like anything below.
  ["Groq", BROKEN, /\btool_use_failed\b|Failed to call a function\. Please adjust your prompt/],
  ["Ollama", UNPARSED, /error parsing tool call: raw=|XML syntax error on line \d+|expected element type .{1,40} but have/],
  ["llama.cpp", UNPARSED, /does not match the expected \S+ format|Failed to parse input at pos \d+/],
  ["Ollama", RUNAWAY, /prediction aborted, token repeat limit reached/],

  ["LiteLLM", UNSAFE, /\b(?:ContentPolicyViolation|RejectedRequest)Error\b|\b(?:content|misalignment)_policy_violation\b/],
  ["LiteLLM", UNSAFE, /Violated guardrail policy|Guardrail raised an exception|Blocked entity detected: /],
  ["OpenRouter", UNSAFE, /requires moderation on|"flagged_input":/],
  ["Anthropic", UNSAFE, /Output blocked by content filtering policy|violate our Usage Policy|Cyber Verification Program|safety measures that flagged|triggered cyber-related safeguards/],
  ["OpenAI", UNSAFE, /flagged for possible cybersecurity risk|This request was blocked by our safety systems|Trusted Access for Cyber|limited access to this content for safety reasons/],
  ["Kimi, DeepSeek, MiniMax", UNSAFE, /rejected because it was considered high risk|Content Exists Risk|put new_sensitive\b/],
  ["xAI, Z.ai", UNSAFE, /Content violates usage guidelines|API call blocked by policy/],
  // Without these two, experiments would edit a request until a filter that we do not know lets it pass.
  ["any", UNSAFE, /\bviolat(?:es?|ed|ing) .{0,40}\b(?:content|usage|safety) polic/i],
  ["any", UNSAFE, /\b(?:blocked|flagged|filtered|rejected) (?:by|due to|as a result of) .{0,60}\b(?:content (?:filter|moderation|polic|management)|safety (?:system|filter)|guardrail)/i],

  ["OpenRouter", transient("usage_limit"), /would exceed your available credits given your current in-flight requests/],
  ["Kimi", FAULT, /unable to verify your membership benefits/],
  ["OpenAI, Groq", OVER_RATE, /Request too large for .{1,200}? tokens per min(?:ute)? \(TPM\): Limit (?<tokensPerRequest>\d+), Requested \d+/],
  ["LiteLLM", OVER_RATE, /This request alone is estimated at \d+ input tokens, over the largest tpm limit of (?<tokensPerRequest>\d+)/],
  ["Together", { ...UNEXPLAINED, alsoAt: [403] }, /Input token count \+ .?max_tokens.{0,12} must be less than the context length/],

  ["llama.cpp", PROMPT, /request \((?<prompt>\d+) tokens\) exceeds the available context size \((?<window>\d+) tokens\)/],
  ["llama.cpp", PROMPT, /input \((?<prompt>\d+) tokens\) is larger than the max context size \((?<window>\d+) tokens\)/],
  ["llama.cpp", PROMPT, /"n_prompt_tokens": ?(?<prompt>\d+), ?"n_ctx": ?(?<window>\d+)/],
  ["llama.cpp", PROMPT, /request exceeds the available context size|\bexceed_context_size_error\b/],
  ["llama.cpp", { kind: "transient", size: "pool-full", alsoAt: [500] }, /Context size has been exceeded/],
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
  ["OpenAI, vLLM, OpenRouter", WINDOW, /maximum context length is (?<window>\d+) tokens/],
  ["OpenRouter", PROMPT, /Input length (?<prompt>\d+) exceeds the maximum allowed input length of (?<window>\d+) tokens/],
  ["OpenAI", PROMPT, /exceed the configured limit of (?<window>\d+) tokens\. Your messages resulted in (?<prompt>\d+)/],
  ["Together", WINDOW, /`inputs` tokens \+ `max_new_tokens` must be <= (?<window>\d+)/],
  ["Fireworks", PROMPT, /prompt is too long: (?<prompt>\d+), model maximum context length: (?<window>\d+)/],
  ["DS4", PROMPT, /Prompt has (?<prompt>\d+) tokens?, but the configured context size is (?<window>\d+)/],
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
  ["DeepSeek", REPLY, /the valid range of max_tokens is \[1, (?<replyLimit>\d+)\]/],
  ["Bedrock", REPLY, /maximum tokens you requested exceeds the model limit of (?<replyLimit>\d+)/],
  ["Vertex", REPLY, /maxOutputTokens value of \d+ but the supported range is from 1 \(inclusive\) to (?<overReplyLimit>\d+) \(exclusive\)/],
  ["Gemini", PROMPT, /The input token count (?:\((?<prompt>\d+)\) )?exceeds the maximum number of tokens allowed \(?(?<window>\d+)/],
  ["Mistral", PROMPT, /Prompt contains (?<prompt>\d+) tokens.{0,40}? too large for model with (?<window>\d+) maximum context length/],
  ["xAI", PROMPT, /maximum prompt length is (?<window>\d+) but the request contains (?<prompt>\d+) tokens/],
  ["GitHub Copilot", PROMPT, /prompt token count of (?<prompt>\d+) exceeds the limit of (?<window>\d+)/],
  ["Kimi", WINDOW, /Your request exceeded model token limit ?: (?<window>\d+)/],
  ["DashScope", PROMPT, /Range of input length should be \[1, ?(?<window>\d+)\]/],
  ["MiniMax, Kimi", PROMPT, /context window exceeds limit|Input token length too long/],
  ["Z.ai, Anthropic", PROMPT, /\bPrompt (?:too long|exceeds max length)|\bmodel_context_window_exceeded\b/],
  ["Bedrock", PROMPT, /Input is too long for requested model/],
  ["Groq", PROMPT, /Please reduce the length of the messages or completion/],
  ["LiteLLM", PROMPT, /\bContextWindowExceededError\b/],
  ["OpenAI", PROMPT, /Your input exceeds the context window of this model|\bcontext_length_exceeded\b/],

  ["llama.cpp", IMAGE, /image input is not supported/],
  ["vLLM", objectsTo("image-count"), /At most (?<mostImages>[1-9]\d*) image\(s\) may be provided/],
  ["Groq", objectsTo("image-count"), /This model supports up to (?<mostImages>[1-9]\d*) images/],
  ["SGLang", objectsTo("image-count"), /Image count \d+ exceeds limit (?<mostImages>[1-9]\d*) per request/],
  ["Anthropic", objectsTo("image-count"), /too many images and documents: \d+ \+ \d+ > (?<mostImages>[1-9]\d*)/],
  ["Ollama", objectsTo("image-count"), /this model only supports one image/],
  ["vLLM", IMAGE, /is not a multimodal model|At most 0 image\(s\) may be provided/],
  ["OpenAI", IMAGE, /image_url is only supported by certain models|You uploaded an unsupported image/],
  ["OpenRouter", IMAGE, /No endpoints found that support image input/],
  ["Anthropic", IMAGE, /Could not process image|image exceeds \d+ MB maximum/],
  ["Anthropic", objectsTo("missing-thinking"), /must start with a thinking block|blocks in the latest assistant message cannot be modified/],
  ["Kimi", objectsTo("missing-thinking"), /thinking is enabled but reasoning_content is missing/],
  ["Anthropic", objectsTo("stale-thinking"), /Invalid `signature` in `thinking` block/],
  ["OpenAI", objectsTo("stale-thinking"), /\binvalid_encrypted_content\b|encrypted content .{0,100}could not be verified/],
  ["OpenAI", objectsTo("item-id"), /was provided without its required 'reasoning' item/],
  ["DeepSeek", CALL_ID, /Duplicate value for 'tool_call_id'/],
  ["Anthropic", CALL_ID, /`tool_use` ids must be unique/],
  ["Mistral", CALL_ID, /Tool call id was .{1,100} but must be/],
  ["Qwen's template", objectsTo("developer-role"), /Unexpected message role\./],
  ["Mistral's template", objectsTo("role-order"), /Unexpected role 'user' after role 'tool'|[Cc]onversation roles must alternate/],
  ["OpenAI", objectsTo("limit-field"), /'max_tokens' is not supported with this model/],

  ["vLLM", NO_TOOLS, /tool choice requires --enable-auto-tool-choice/],
  ["Ollama", NO_TOOLS, /does not support tools/],
  ["llama.cpp", { ...NO_TOOLS, alsoAt: [500] }, /tools param requires --jinja flag/],
  ["LiteLLM", NO_MODEL, /Invalid model name passed in/],
  ["OpenRouter", NO_MODEL, /is not a valid model ID\b/],
  ["DeepSeek, Ollama", NO_MODEL, /\bModel Not Exist\b|" does not support chat/],
  ["Bedrock", NO_MODEL, /The provided model identifier is invalid|with on-demand throughput isn.t supported/],
  ["Kimi", NO_CREDIT, /You.ve reached (?:your|kimi) .{0,30}usage limit/],
  ["OpenAI", NO_CREDIT, /You exceeded your current quota, please check your plan and billing details\.(?! For more information on this error, head to)/],
  ["Z.ai", NO_CREDIT, /Insufficient balance or no resource package/],
  ["Anthropic", NO_CREDIT, /Your credit balance is too low|specified (?:workspace )?API usage limits|\benforced_spend_limit_reached\b/],
  ["Gemini, xAI", NO_CREDIT, /\bGenerateRequestsPerDay|used all available credits or reached its monthly spending limit/],
  ["MiniMax", { ...NO_CREDIT, alsoAt: [429, 500] }, /insufficient balance \(1008\)|\(2056\)/],
  ["Fireworks", { ...NO_CREDIT, alsoAt: [412] }, /is suspended, possibly due to reaching the monthly spending limit/],
  ["gateways, as Harbor lists them", NO_CREDIT, /You've hit your usage limit|You have an unpaid invoice|You have no credits remaining|Upgrade to paid credits/],
  ["LiteLLM", NO_CREDIT, /Budget has been exceeded!/],
  ["OpenRouter", NO_CREDIT, /Key limit exceeded/],
  ["Gemini, xAI", NO_ACCESS, /API key not valid|Please pass a valid API key|Incorrect API key provided/],
  ["OpenAI, LiteLLM, Ollama", UNSUPPORTED, /\bunsupported_parameter\b|Invalid service_tier argument|\bUnsupportedParamsError\b|does not support thinking/],

  ["OpenAI, Anthropic, Bedrock", RATE, { types: ["rate_limit_exceeded", "rate_limit_error", "rate_limit_reached_error", "ThrottlingException", "ServiceQuotaExceededException"] }],
  ["OpenAI, Anthropic, Bedrock, Kimi, Z.ai", BUSY, { types: ["server_is_overloaded", "overloaded_error", "ServiceUnavailableException", "engine_overloaded_error", "1305"] }],
  ["Anthropic, Bedrock", NO_ACCESS, { types: ["authentication_error", "permission_error", "AccessDeniedException"] }],
  ["Anthropic", NO_MODEL, { types: ["not_found_error"] }],
  ["Gemini", WRONG_PROJECT, { types: ["FAILED_PRECONDITION"] }],
  ["OpenAI", BAD_REQUEST, { types: ["invalid_prompt"], onlyInStream: true }],
  ["OpenAI, Anthropic, Bedrock", UNEXPLAINED, { types: ["invalid_request_error", "ValidationException"] }],

  ["OpenAI, Anthropic, Gemini, Bedrock, Z.ai", UNSAFE, { finish: /content_?filter|refusal|sensitive|safety|blocklist|prohibited|recitation|spii|guardrail|model_armor|\b(?:language|escalation)$/i }],
  ["Gemini, Bedrock", BROKEN, { finish: /\b(?:malformed_\w+|unexpected_tool_call)$/i }],
  ["vLLM, Gemini", RUNAWAY, { finish: /\b(?:repetition|too_many_tool_calls)$/i }],
  ["Anthropic, Codex", { kind: "paused" }, { finish: /\bpause_turn$/ }],
  ["Gemini", NO_ACCESS, { finish: /\bPUP_LIMITED_DISABLED$/ }],
  ["Gemini", UNEXPLAINED, { finish: /\bMISSING_THOUGHT_SIGNATURE$/ }],
  ["DeepSeek", BUSY, { finish: /\binsufficient_system_resource$/ }],
  ["Together", { stopReason: "stop" }, { finish: /^eos$/ }],
  ["Mistral, Gemini, OpenAI", { stopReason: "length" }, { finish: /\b(?:model_length|CONTINUATION|max_messages)$/ }],
];
