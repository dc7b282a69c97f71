/**
 * Every error and finish reason that the vendors document, with what must follow from it. documented.test.ts puts each
 * row before the real judge, and documented.slow.test.ts sends a sample through the built file.
 *
 * An error is [status, message, what follows, its other fields], and a finish reason is [FINISH, reason, what follows].
 * Figures and names in the messages are ours, and so is the status where a source gives only a code.
 */

/** In place of a status: the error comes inside a stream that began with 200. */
export const STREAM = 200;
export const FINISH = "finish reason";
/** Where the source gives a status or a code, and no words. */
const ANY = "An error.";

const ANSWER = { next: "answer" };
const NUDGE = { next: "nudge" };
/** The request is at fault in a way that only experiments can find. */
const DIAGNOSE = { next: "diagnose" };

const retry = (failure?) => ({ next: "retry", blame: "server", ...(failure && { failure }) });
const RETRY = retry();
const RATE = retry("rate_limit");
const BUSY = retry("overloaded");

const cut = (kind, window?, promptTokens?, replyLimit?) => ({ next: "cut", kind, window, promptTokens, replyLimit });
const cutPrompt = (window?, promptTokens?) => cut("prompt-too-long", window, promptTokens);
const fitReply = (window, promptTokens?) => cut("reply-limit-too-high", window, promptTokens);
const capReply = (replyLimit) => cut("reply-limit-too-high", undefined, undefined, replyLimit);
const CUT_BYTES = cut("too-many-bytes");
const cutToRate = (tokensPerRequest) => ({ ...cut("over-rate-limit-alone"), tokensPerRequest });

const repair = (objection, more?) => ({ next: "repair", objection, ...more });
const IMAGE = repair("image");
const leaveOut = (field) => repair("field", { fields: [field] });

const end = (failure, blame) => ({ next: "end", failure, blame });
const REFUSED = end("safety_refusal", "model");
const SPENT = end("usage_limit", "server");
const BAD_REQUEST = end("bad_request", "server");
const NO_ACCESS = end("authentication", "setup");
const NO_MODEL = end("model_not_found", "setup");
const UNSUPPORTED = end("unsupported_parameters", "setup");
const SETUP = end("setup", "setup");

const QUOTED = "at second hand, as clients' code and other pages quote it";
const PI = "dist/utils/overflow.js of @earendil-works/pi-ai 1.11.0";
const NO_SOURCE = "no source is on record";

const statuses = (list, follows) => list.map((status) => [status, ANY, follows]);
const codes = (status, list, follows) => list.map((code) => [status, ANY, follows, { code }]);
const finishes = (list, follows) => list.map((reason) => [FINISH, reason, follows]);
/** Anthropic's errors and OpenRouter's may come with their status, or in the stream. */
const eitherWay = (status, follows, fields) => [status, STREAM].map((at) => [at, ANY, follows, fields]);
const openRouter = (code, types, follows) =>
  types.flatMap((error_type) => eitherWay(code, follows, { code, metadata: { error_type } }));
const quota = (quotaId) => ({ status: "RESOURCE_EXHAUSTED", details: [{ violations: [{ quotaId }] }] });
const GEMINI_QUOTA =
  "You exceeded your current quota, please check your plan and billing details. For more information on this error, head to: the docs";
const xai = (code, error) => ({ body: { code, error } });

// biome-ignore format: one error a line
const TABLE = [
  ["OpenAI", "chat", "https://developers.openai.com/api/docs/guides/error-codes", [
    [400, "Invalid service_tier argument: The requested service tier is not allowed for this project.", UNSUPPORTED, { type: "invalid_request_error", param: "service_tier" }],
    [401, "Invalid Authentication", NO_ACCESS],
    [401, "Incorrect API key provided", NO_ACCESS, { code: "invalid_api_key" }],
    [401, "You must be a member of an organization to use the API", NO_ACCESS],
    [401, "IP not authorized", NO_ACCESS],
    [403, "Country, region, or territory not supported", NO_ACCESS],
    [429, ANY, SPENT, { code: "credit_balance_exhausted" }],
    [429, "Rate limit reached for requests", RATE],
    [429, ANY, RATE, { type: "rate_limit_error", code: "slow_down" }],
    [500, "The server had an error while processing your request", retry("server_error")],
    [503, ANY, BUSY, { type: "service_unavailable_error", code: "server_is_overloaded" }],
  ]],
  ["OpenAI", "chat", "resources/chat/completions of openai 7.59.0", [
    ...finishes(["stop"], ANSWER),
    // The last two announce a call, and the reply holds none.
    ...finishes(["length", "tool_calls", "function_call"], NUDGE),
    ...finishes(["content_filter"], REFUSED),
  ]],
  ["OpenAI", "responses", "resources/responses of openai 7.59.0", [
    ...codes(STREAM, ["server_error", "vector_store_timeout"], RETRY),
    ...codes(STREAM, ["rate_limit_exceeded"], RATE),
    ...codes(STREAM, ["invalid_prompt"], BAD_REQUEST),
    ...codes(STREAM, ["data_residency_mismatch"], SETUP),
    ...codes(STREAM, ["bio_policy", "misalignment_policy_violation", "image_content_policy_violation"], REFUSED),
    ...codes(STREAM, ["invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url", "invalid_image_mode", "image_parse_error", "unsupported_image_media_type"], IMAGE),
    ...codes(STREAM, ["image_too_large", "image_too_small", "image_file_too_large", "empty_image_file", "failed_to_download_image", "image_file_not_found"], IMAGE),
    ...finishes(["max_output_tokens", "max_messages"], NUDGE),
    ...finishes(["content_filter"], REFUSED),
  ]],
  ["OpenAI", "chat", QUOTED, [
    ...codes(429, ["organization_spend_limit_exceeded", "project_spend_limit_exceeded", "organization_usage_limit_exceeded"], SPENT),
    [STREAM, "You exceeded your current quota, please check your plan and billing details.", SPENT, { code: "insufficient_quota" }],
    [400, "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9100 tokens. Please reduce the length of the messages.", cutPrompt(8192, 9100), { code: "context_length_exceeded" }],
    [400, "This model's maximum context length is 8,192 tokens. However, your messages resulted in 9,100 tokens.", cutPrompt(8192, 9100)],
    [400, "Your input exceeds the context window of this model", cutPrompt()],
    [400, "max_tokens is too large: 9000. This model supports at most 4096 completion tokens", capReply(4096)],
  ]],
  ["OpenAI", "chat", NO_SOURCE, [
    [429, "Request too large for gpt-4o in organization org-x on tokens per min (TPM): Limit 30000, Requested 41000.", cutToRate(30_000)],
    [400, "Unrecognized request argument supplied: stream_options", leaveOut("stream_options")],
    [400, ANY, NO_MODEL, { code: "model_not_found" }],
    [STREAM, ANY, IMAGE, { code: "invalid_image" }],
    [STREAM, ANY, RETRY, { code: "server_error" }],
  ]],

  ["Anthropic", "anthropic", "https://platform.claude.com/docs/en/api/errors, and ErrorType in @anthropic-ai/sdk 0.129.0", [
    ...eitherWay(400, DIAGNOSE, { type: "invalid_request_error" }),
    ...eitherWay(401, NO_ACCESS, { type: "authentication_error" }),
    ...eitherWay(402, SPENT, { type: "billing_error" }),
    ...eitherWay(403, NO_ACCESS, { type: "permission_error" }),
    ...eitherWay(404, NO_MODEL, { type: "not_found_error" }),
    [409, ANY, RETRY, { type: "conflict_error" }],
    [413, "Request exceeds the maximum size", CUT_BYTES, { type: "request_too_large" }],
    ...eitherWay(429, RATE, { type: "rate_limit_error" }),
    ...eitherWay(500, RETRY, { type: "api_error" }),
    ...eitherWay(504, RETRY, { type: "timeout_error" }),
    ...eitherWay(529, BUSY, { type: "overloaded_error" }),
  ]],
  ["Anthropic", "anthropic", "StopReason in @anthropic-ai/sdk 0.129.0", [
    ...finishes(["end_turn", "stop_sequence"], ANSWER),
    ...finishes(["max_tokens", "model_context_window_exceeded", "pause_turn", "tool_use"], NUDGE),
    ...finishes(["refusal"], REFUSED),
  ]],
  ["Anthropic", "anthropic", QUOTED, [
    [429, "You have reached your API usage limits: your organization has crossed its monthly API usage threshold.", SPENT, { type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } }],
    [400, "You have reached your specified API usage limits.", SPENT, { type: "invalid_request_error" }],
    [400, "You have reached your specified workspace API usage limits.", SPENT, { type: "invalid_request_error" }],
    [400, "Your credit balance is too low", SPENT],
    [400, "prompt is too long: 9100 tokens > 8192 maximum", cutPrompt(8192, 9100)],
    [400, "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens", capReply(4096)],
  ]],
  ["Anthropic", "anthropic", NO_SOURCE, [
    [400, "input length and `max_tokens` exceed context limit: 7000 + 4000 > 8192, decrease input length", fitReply(8192, 7000)],
    [400, "store: Extra inputs are not permitted", leaveOut("store")],
    [400, "too many images and documents: 101 + 0 > 100", repair("image-count", { mostImages: 100 })],
  ]],

  ["Gemini", "gemini", "https://ai.google.dev/gemini-api/docs/generate-content/api-errors", [
    [400, "The request body is malformed.", DIAGNOSE, { status: "INVALID_ARGUMENT" }],
    [400, "Gemini API free tier is not available in your country. Please enable billing on your project in Google AI Studio.", SETUP, { status: "FAILED_PRECONDITION" }],
    [403, "Your API key doesn't have the required permissions.", NO_ACCESS, { status: "PERMISSION_DENIED" }],
    [404, "The requested resource wasn't found.", NO_MODEL, { status: "NOT_FOUND" }],
  ]],
  ["Gemini", "gemini", "FinishReason in @google/genai 3.6.1, which serves Vertex too", [
    ...finishes(["STOP"], ANSWER),
    ...finishes(["MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "CONTINUATION"], NUDGE),
    ...finishes(["SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION", "MODEL_ARMOR"], REFUSED),
    ...finishes(["IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"], REFUSED),
    ...finishes(["FINISH_REASON_UNSPECIFIED", "OTHER", "IMAGE_OTHER", "NO_IMAGE"], RETRY),
    // The account is barred, whatever this model wrote.
    ...finishes(["PUP_LIMITED_DISABLED"], NO_ACCESS),
    ...finishes(["MISSING_THOUGHT_SIGNATURE"], DIAGNOSE),
  ]],
  ["Gemini", "gemini", QUOTED, [
    [402, ANY, SPENT, { status: "RESOURCE_EXHAUSTED" }],
    [429, GEMINI_QUOTA, SPENT, quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier")],
    [429, GEMINI_QUOTA, RATE, quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier")],
    [400, "The input token count (9100) exceeds the maximum number of tokens allowed (8192).", cutPrompt(8192, 9100)],
    [400, "The input token count exceeds the maximum number of tokens allowed 8192.", cutPrompt(8192)],
  ]],
  ["Gemini", "chat", QUOTED, [[400, "Please pass a valid API key", NO_ACCESS]]],
  ["Gemini", "chat", NO_SOURCE, [[400, 'Invalid JSON payload received. Unknown name "store": Cannot find field.', leaveOut("store")]]],
  ["Vertex", "vertex", "Google's table, as https://www.developersdigest.tech/errors/api/vertex-ai gives it", [
    [400, ANY, DIAGNOSE, { status: "INVALID_ARGUMENT" }],
    [400, ANY, SETUP, { status: "FAILED_PRECONDITION" }],
    [401, ANY, NO_ACCESS, { status: "UNAUTHENTICATED" }],
    [403, ANY, NO_ACCESS, { status: "PERMISSION_DENIED" }],
    [404, ANY, NO_MODEL, { status: "NOT_FOUND" }],
    [429, "Resource exhausted, please try again later", RATE, { status: "RESOURCE_EXHAUSTED" }],
    [429, "Too many requests. Exceeded the Provisioned Throughput", RATE, { status: "RESOURCE_EXHAUSTED" }],
    [499, ANY, RETRY, { status: "CANCELLED" }],
    [500, ANY, RETRY, { status: "INTERNAL" }],
    [503, ANY, BUSY, { status: "UNAVAILABLE" }],
    [504, ANY, RETRY, { status: "DEADLINE_EXCEEDED" }],
  ]],
  ["Vertex", "vertex", QUOTED, [
    [400, "Unable to submit request because it has a maxOutputTokens value of 9000 but the supported range is from 1 (inclusive) to 4097 (exclusive).", capReply(4096)],
  ]],

  ["Bedrock", "bedrock", "https://docs.aws.amazon.com/bedrock/latest/userguide/troubleshooting-api-error-codes.html", [
    ...codes(400, ["IncompleteSignature", "NotAuthorized", "RequestExpired"], NO_ACCESS),
    ...codes(400, ["ValidationError", "InvalidAction"], DIAGNOSE),
    ...codes(403, ["AccessDeniedException", "InvalidClientTokenId"], NO_ACCESS),
    ...codes(403, ["MPAgreementBeingCreated"], RETRY),
    ...codes(404, ["FTUFormNotFilled", "ResourceNotFound"], NO_MODEL),
    ...codes(500, ["InternalFailure"], RETRY),
    ...codes(503, ["ServiceUnavailable"], BUSY),
  ]],
  ["Bedrock", "bedrock", "the exceptions and StopReason of @aws-sdk/client-bedrock-runtime 3.1197.0", [
    ...codes(400, ["ValidationException"], DIAGNOSE),
    ...codes(400, ["ServiceQuotaExceededException"], RATE),
    ...codes(404, ["ResourceNotFoundException"], NO_MODEL),
    ...codes(408, ["ModelTimeoutException"], RETRY),
    ...codes(424, ["ModelErrorException"], retry("server_error")),
    ...codes(429, ["ThrottlingException", "ModelNotReadyException"], RATE),
    ...codes(500, ["InternalServerException"], RETRY),
    ...codes(503, ["ServiceUnavailableException"], BUSY),
    ...codes(STREAM, ["InternalServerException", "ModelStreamErrorException"], RETRY),
    ...codes(STREAM, ["ThrottlingException"], RATE),
    ...codes(STREAM, ["ServiceUnavailableException"], BUSY),
    ...codes(STREAM, ["ValidationException"], DIAGNOSE),
    ...finishes(["end_turn", "stop_sequence"], ANSWER),
    ...finishes(["max_tokens", "model_context_window_exceeded", "tool_use", "malformed_model_output", "malformed_tool_use"], NUDGE),
    ...finishes(["content_filtered", "guardrail_intervened"], REFUSED),
  ]],
  ["Bedrock", "bedrock", QUOTED, [
    [400, "Input is too long for requested model.", cutPrompt(), { code: "ValidationException" }],
    [400, "The maximum tokens you requested exceeds the model limit of 4096. Try again with a maximum tokens value that is lower than 4096.", capReply(4096), { code: "ValidationException" }],
    [400, "Invocation of model ID m with on-demand throughput isn’t supported. Retry your request with the ID or ARN of an inference profile.", NO_MODEL, { code: "ValidationException" }],
    [429, "Too many tokens, please wait before trying again.", RATE, { code: "ThrottlingException" }],
  ]],

  ["Azure", "azure", "https://learn.microsoft.com/azure/foundry/openai/how-to/troubleshoot-errors", [
    [400, ANY, DIAGNOSE],
    [400, "The response was filtered", REFUSED, { code: "content_filter", param: "prompt", status: 400 }],
    ...statuses([401, 403], NO_ACCESS),
    [404, ANY, NO_MODEL],
    [429, ANY, RATE],
  ]],
  ["Azure", "azure", QUOTED, [
    [404, "The API deployment for this resource does not exist.", NO_MODEL, { code: "DeploymentNotFound" }],
    [400, "The responses operation does not work with the specified model, m. Please choose different model and try again.", NO_MODEL, { code: "OperationNotSupported" }],
    [503, "The service is temporarily unable to process your request. Please try again later.", BUSY],
  ]],

  ["OpenRouter", "chat", "https://openrouter.ai/docs/api/reference/errors-and-debugging, and src/models/apierrortype.ts of its TypeScript SDK", [
    ...openRouter(400, ["invalid_request", "invalid_prompt", "string_too_long"], DIAGNOSE),
    ...openRouter(400, ["context_length_exceeded"], cutPrompt()),
    ...openRouter(400, ["max_tokens_exceeded"], NUDGE),
    ...openRouter(400, ["token_limit_exceeded"], SPENT),
    ...openRouter(400, ["invalid_image", "image_too_large", "image_too_small", "unsupported_image_format", "image_download_failed"], IMAGE),
    ...openRouter(404, ["image_not_found"], IMAGE),
    ...openRouter(401, ["authentication"], NO_ACCESS),
    ...openRouter(402, ["payment_required"], SPENT),
    ...openRouter(403, ["permission_denied"], NO_ACCESS),
    ...openRouter(403, ["content_policy_violation", "refusal"], REFUSED),
    ...openRouter(404, ["not_found"], NO_MODEL),
    ...openRouter(412, ["precondition_failed"], BAD_REQUEST),
    ...openRouter(413, ["payload_too_large"], CUT_BYTES),
    ...openRouter(422, ["unprocessable"], DIAGNOSE),
    ...openRouter(429, ["rate_limit_exceeded"], RATE),
    ...openRouter(500, ["server", "unmapped"], RETRY),
    ...openRouter(502, ["provider_unavailable"], RETRY),
    ...openRouter(503, ["provider_overloaded"], BUSY),
    ...openRouter(504, ["timeout"], RETRY),
    [408, "Your request timed out", RETRY],
    [403, "m requires moderation on OpenAI. Your input was flagged.", REFUSED],
    ...finishes(["error"], RETRY),
  ]],
  ["OpenRouter", "chat", QUOTED, [
    [400, "qwen/m is not a valid model ID", NO_MODEL, { code: 400 }],
    [402, "This request requires more credits, or fewer max_tokens. You requested up to 8192 tokens, but can only afford 663.", SPENT],
    [400, "This endpoint's maximum context length is 8192 tokens. However, you requested about 10100 tokens (9100 of text input, 1000 in the output).", cutPrompt(8192)],
    [400, "Input length 9100 exceeds the maximum allowed input length of 8192 tokens.", cutPrompt(8192, 9100)],
  ]],
  ["OpenRouter", "chat", NO_SOURCE, [
    [402, "This request would exceed your available credits given your current in-flight requests.", RETRY],
    [403, "Forbidden", REFUSED, { metadata: { reasons: ["violence"], flagged_input: "x" } }],
    [403, "Forbidden", NO_ACCESS, { metadata: { reasons: ["region"] } }],
  ]],

  ["LiteLLM", "chat", "exceptions.py, proxy/ and the router of litellm 1.115.1", [
    [400, "litellm.BadRequestError: An error.", DIAGNOSE],
    [400, "litellm.ContextWindowExceededError: litellm._pre_call_checks: Context Window exceeded for given call.", cutPrompt()],
    [400, "litellm.ContentPolicyViolationError: An error.", REFUSED],
    [400, "litellm.RejectedRequestError: An error.", REFUSED],
    [400, "Violated guardrail policy", REFUSED],
    [400, "Guardrail raised an exception, Guardrail: g, Message: An error.", REFUSED],
    [400, "Blocked entity detected: PERSON by Guardrail: g. This entity is not allowed to be used in this request.", REFUSED],
    [400, "litellm.UnsupportedParamsError: m does not support parameters: ['store']", leaveOut("store")],
    [400, "litellm.UnsupportedParamsError: m does not support parameters: ['top_k']", UNSUPPORTED],
    [400, "/chat/completions: Invalid model name passed in model=m. Call `/v1/models` to view available models for your key.", NO_MODEL, { code: "400" }],
    [401, "litellm.AuthenticationError: An error.", NO_ACCESS, { type: "auth_error" }],
    [401, "Authentication Error - Expired Key.", NO_ACCESS, { type: "expired_key" }],
    [402, "litellm.PaymentRequiredError: An error.", SPENT],
    [403, "litellm.PermissionDeniedError: An error.", NO_ACCESS],
    [403, ANY, NO_ACCESS, { type: "key_model_access_denied" }],
    [404, "litellm.NotFoundError: An error.", NO_MODEL],
    [408, "litellm.Timeout: An error.", RETRY],
    [422, "litellm.UnprocessableEntityError: An error.", DIAGNOSE],
    [422, "ExceededBudget: End User=u over budget.", SPENT, { type: "budget_exceeded" }],
    [429, "Budget has been exceeded! Current cost: 2, Max budget: 1", SPENT],
    [429, "litellm.RateLimitError: Deployment over user-defined ratelimit.", RATE],
    [429, "No deployments available for selected model", RATE],
    [429, "litellm.RateLimitError: No deployments available for selected model. Passed model=m. This request alone is estimated at 41000 input tokens, over the largest tpm limit of 30000 in this model group, so retrying cannot help.", cutToRate(30_000)],
    [500, "litellm.APIConnectionError: An error.", RETRY],
    [502, "litellm.BadGatewayError: An error.", RETRY],
    [503, "litellm.ServiceUnavailableError: An error.", BUSY],
    [STREAM, "litellm.MidStreamFallbackError: An error.", RETRY, { code: "503" }],
  ]],

  ["xAI", "chat", "https://docs.x.ai/developers/debugging", [
    [400, ANY, DIAGNOSE],
    ...statuses([401, 403], NO_ACCESS),
  ]],
  ["xAI", "chat", QUOTED, [
    [400, "a wrong key", NO_ACCESS, xai("invalid-argument", "Incorrect API key provided. You can obtain an API key from https://console.x.ai.")],
    [403, "no credit", SPENT, xai("permission-denied", "Your team t has either used all available credits or reached its monthly spending limit.")],
    [403, "a filter", REFUSED, xai("permission-denied", "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE_BIO")],
    [400, "a full window", cutPrompt(8192, 9100), xai("invalid-argument", "This model's maximum prompt length is 8192 but the request contains 9100 tokens.")],
  ]],

  ["DeepSeek", "chat", "https://api-docs.deepseek.com/quick_start/error_codes, and its page on chat completions", [
    [400, "Invalid Format", DIAGNOSE],
    [401, "Authentication Fails", NO_ACCESS],
    [402, "Insufficient Balance", SPENT, { code: "invalid_request_error" }],
    [422, "Invalid Parameters", DIAGNOSE],
    [429, "Rate Limit Reached", RATE],
    [500, "Server Error", RETRY],
    [503, "Server Overloaded", BUSY],
    ...finishes(["insufficient_system_resource"], BUSY),
  ]],
  ["DeepSeek", "chat", QUOTED, [
    [400, "Content Exists Risk", REFUSED, { type: "invalid_request_error", code: "invalid_request_error" }],
    [400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]", capReply(4096)],
    [400, "The reasoning_content in the thinking mode must be passed back to the API.", DIAGNOSE],
  ]],

  ["Kimi", "chat", "https://platform.kimi.com/docs/api/errors", [
    [400, "The request was rejected because it was considered high risk", REFUSED, { type: "content_filter" }],
    [400, "Invalid request: An error.", DIAGNOSE, { type: "invalid_request_error" }],
    [400, "Input token length too long", cutPrompt(), { type: "invalid_request_error" }],
    [400, "Your request exceeded model token limit : 8192", cutPrompt(8192), { type: "invalid_request_error" }],
    [401, "Invalid Authentication", NO_ACCESS, { type: "invalid_authentication_error" }],
    [401, "Incorrect API key provided", NO_ACCESS, { type: "incorrect_api_key_error" }],
  ]],
  ["Kimi", "anthropic", "https://www.kimi.com/code/docs/en/kimi-code/error-reference.html", [
    [401, "The API Key appears to be invalid or may have expired", NO_ACCESS],
    [402, "We're unable to verify your membership benefits at this time.", retry("server_error"), { type: "invalid_request_error" }],
    [403, "Kimi For Coding is currently only available for Coding Agents", NO_ACCESS, { type: "access_terminated_error" }],
    [403, "You've reached your usage limit for this billing cycle. Your quota will be refreshed in the next cycle.", SPENT, { type: "access_terminated_error" }],
    [403, "Access terminated", NO_ACCESS],
    [429, "The engine is currently overloaded", RETRY],
    [429, "We're receiving too many requests at the moment.", RATE],
    [429, "You've reached your usage limit for this period.", SPENT],
  ]],
  ["Kimi", "chat", QUOTED, [
    [429, "Your account o is suspended due to insufficient balance", SPENT, { type: "exceeded_current_quota_error" }],
    [429, ANY, BUSY, { type: "engine_overloaded_error" }],
    [400, "Your request exceeded model token limit: 8192 (requested: 9100)", cutPrompt(8192)],
  ]],
  ["Kimi", "chat", NO_SOURCE, [[429, "You've reached kimi monthly usage limit for this billing cycle.", SPENT, { type: "rate_limit_error" }]]],

  // The page lists statuses and codes apart, so the pairs are our reading.
  ["Z.ai", "chat", "https://docs.z.ai/api-reference/api-code, and its page on chat completions", [
    ...codes(401, ["1000", "1001", "1002", "1003", "1004"], NO_ACCESS),
    ...codes(429, ["1110", "1111", "1112", "1121"], NO_ACCESS),
    ...codes(429, ["1113", "1304", "1308", "1309"], SPENT),
    ...codes(429, ["1120"], RETRY),
    ...codes(429, ["1302", "1303"], RATE),
    ...codes(400, ["1210", "1213", "1214", "1215"], DIAGNOSE),
    ...codes(400, ["1211", "1212", "1221", "1222"], NO_MODEL),
    ...codes(400, ["1234"], RETRY),
    ...codes(403, ["1220"], NO_ACCESS),
    ...codes(500, ["500", "1230"], RETRY),
    [400, "API call blocked by policy", REFUSED, { code: "1300" }],
    [400, "System detected potentially unsafe or sensitive content in input or generation.", REFUSED, { code: "1301" }],
    ...finishes(["sensitive"], REFUSED),
    ...finishes(["network_error"], RETRY),
    ...finishes(["model_context_window_exceeded"], cutPrompt()),
  ]],
  ["Z.ai", "chat", QUOTED, [
    [400, "Prompt too long", cutPrompt(), { code: "1261" }],
    [400, "Prompt exceeds max length", cutPrompt(), { code: "1261" }],
    [429, "Insufficient balance or no resource package. Please recharge.", SPENT, { code: "1113" }],
    [429, "The service may be temporarily overloaded, please try again later", BUSY, { code: "1305" }],
    ...codes(429, ["1310", "1314", "1316", "1317"], SPENT),
    ...codes(429, ["1311", "1315"], NO_ACCESS),
  ]],

  // The page gives no statuses. Those of 1008, 1026 and 2056 are as clients quote them, and the others our reading.
  ["MiniMax", "anthropic", "https://platform.minimax.io/docs/api-reference/errorcode", [
    ...["unknown error (1000)", "request timeout (1001)", "internal error (1024)", "system error (1033)"].map((words) => [500, words, RETRY]),
    ...["rate limit (1002)", "token limit (1039)", "conn limit (1041)", "rate growth limit (2045)"].map((words) => [429, words, RATE]),
    ...["not authorized (1004)", "invalid API Key (2049)"].map((words) => [401, words, NO_ACCESS]),
    ...["invisible character ratio limit (1042)", "invalid params (2013)"].map((words) => [400, words, DIAGNOSE]),
    [402, "insufficient balance (1008)", SPENT, { type: "insufficient_balance_error" }],
    [500, "insufficient balance (1008)", SPENT, { type: "api_error" }],
    [429, "usage limit exceeded (2056)", SPENT, { type: "rate_limit_error" }],
    [422, "input new_sensitive (1026)", REFUSED, { type: "unprocessable_entity_error" }],
    [STREAM, "output new_sensitive (1027)", REFUSED, { type: "api_error" }],
  ]],
  ["MiniMax", "anthropic", PI, [[400, "invalid params, context window exceeds limit (2013)", cutPrompt()]]],

  ["Mistral", "mistral", "https://docs.mistral.ai/resources/error-glossary, https://www.developersdigest.tech/errors/api/mistral-api, and the finish reasons of @mistralai/mistralai 2.7.0", [
    ...statuses([400, 422], DIAGNOSE),
    [400, ANY, NO_MODEL, { type: "invalid_request_error", param: "model", code: "unknown_model" }],
    ...statuses([401, 403], NO_ACCESS),
    [402, ANY, SPENT],
    [404, ANY, NO_MODEL],
    [429, ANY, RATE],
    ...statuses([500, 502, 503, 504], RETRY),
    ...finishes(["stop"], ANSWER),
    ...finishes(["length", "tool_calls"], NUDGE),
    ...finishes(["error"], RETRY),
  ]],
  ["Mistral", "mistral", QUOTED, [
    [400, "Invalid model: m", NO_MODEL, { type: "invalid_model", code: "1500" }],
    [400, "Prompt contains 9100 tokens, too large for model with 8192 maximum context length", cutPrompt(8192, 9100)],
    ...finishes(["model_length"], NUDGE),
  ]],
  ["Mistral", "chat", QUOTED, finishes(["model_length"], NUDGE)],
  ["Mistral", "chat", NO_SOURCE, [[422, "max_completion_tokens: Extra inputs are not permitted", repair("limit-field")]]],

  ["Groq", "chat", "https://console.groq.com/docs/errors, and https://www.developersdigest.tech/errors/api/groq-api", [
    ...statuses([400, 422], DIAGNOSE),
    ...statuses([401, 403], NO_ACCESS),
    [404, ANY, NO_MODEL],
    [413, "", CUT_BYTES],
    [429, ANY, RATE],
    [498, "Flex tier capacity exceeded", BUSY, { code: "capacity_exceeded" }],
    ...statuses([424, 499, 500, 502, 503], RETRY),
  ]],
  ["Groq", "chat", QUOTED, [
    [400, ANY, SPENT, { code: "blocked_api_access" }],
    [400, "The model `m` has been decommissioned and is no longer supported.", NO_MODEL, { code: "model_decommissioned" }],
    [400, ANY, NUDGE, { code: "output_parse_failed" }],
    [400, "Failed to call a function. Please adjust your prompt.", NUDGE, { code: "tool_use_failed", failed_generation: "prompt is too long: 9100 tokens > 8192 maximum" }],
    [400, "Please reduce the length of the messages or completion", cutPrompt()],
    [413, "Request too large for model `m` in organization o on tokens per minute (TPM): Limit 8000, Requested 33128, please reduce your message size and try again.", cutToRate(8000), { type: "tokens", code: "rate_limit_exceeded" }],
  ]],

  ["Together", "chat", "types/chat/chat_completion_chunk.py of togethercomputer/together-py", finishes(["eos"], ANSWER)],
  ["Together", "chat", QUOTED, [
    // It names no figure, and only experiments can tell which of the two must give.
    [403, "Input token count + max_tokens parameter must be less than the context length of the model being queried.", DIAGNOSE, { type: "invalid_request_error" }],
    [400, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8192", cutPrompt(8192)],
    [400, "The input (9100 tokens) is longer than the model's context length (8192 tokens).", cutPrompt(8192, 9100)],
    [404, "Unable to access model m.", NO_MODEL],
  ]],

  ["Fireworks", "chat", "https://docs.fireworks.ai/guides/inference-error-codes", [
    [400, ANY, DIAGNOSE],
    ...statuses([401, 403], NO_ACCESS),
    [402, ANY, SPENT],
    [404, ANY, NO_MODEL],
    // We always post, so the base URL is wrong.
    [405, ANY, SETUP],
    [408, ANY, RETRY],
  ]],
  ["Fireworks", "chat", QUOTED, [
    [412, "Account a is suspended, possibly due to reaching the monthly spending limit or failure to pay past invoices.", SPENT],
    [400, "The prompt is too long: 9100, model maximum context length: 8192", cutPrompt(8192, 9100)],
  ]],

  ["vLLM", "chat", "vllm/renderers/params.py, and FINISH_REASON_STRINGS in copies of vllm/v1/engine", [
    [400, "This model's maximum context length is 8192 tokens. However, your prompt contains at least 8193 input tokens, which exceeds this limit even without any output tokens.", cutPrompt(8192)],
    [400, "This model's maximum context length is 8192 tokens. However, your prompt contains 2000000 characters (more than 1048576 characters, which is the upper bound for 8192 input tokens).", cutPrompt(8192)],
    [400, "max_tokens=9000 cannot be greater than max_model_len=8192. Please request fewer output tokens.", fitReply(8192)],
    ...finishes(["abort", "error"], RETRY),
    ...finishes(["repetition"], NUDGE),
  ]],
  ["vLLM", "chat", NO_SOURCE, [
    [400, "This model's maximum context length is 8192 tokens. However, you requested 10100 tokens (9100 in the messages, 1000 in the completion).", cutPrompt(8192, 9100)],
    [400, "This model's maximum context length is 8192 tokens. However, you requested 8700 tokens (700 in the messages, 8000 in the completion).", fitReply(8192, 700)],
    [400, "'max_tokens' or 'max_completion_tokens' is too large: 8000. This model's maximum context length is 8192 tokens and your request has 700 input tokens (8000 > 8192 - 700).", fitReply(8192, 700)],
    [400, "You passed 4097 input tokens and requested 4096 output tokens. However, the model's context length is only 8192 tokens", fitReply(8192)],
    [400, "Input length (9100) exceeds model's maximum context length (8192).", cutPrompt(8192, 9100)],
    [400, "The decoder prompt (length 9100) is longer than the maximum model length of 8192.", cutPrompt(8192, 9100)],
    [400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set', UNSUPPORTED],
    [400, "At most 4 image(s) may be provided in one prompt.", repair("image-count", { mostImages: 4 })],
    [400, "At most 0 image(s) may be provided in one prompt.", IMAGE],
  ]],

  ["SGLang", "chat", "srt/managers and srt/entrypoints of sglang 1.0.1", [
    [400, "Requested token count exceeds the model's maximum context length. This model's maximum context length is 8192 tokens on this server. You requested a total of 9000 tokens: 5000 tokens from the input messages and 4000 tokens for the completion.", fitReply(8192, 5000)],
    [400, "Input length (9100 tokens) exceeds the maximum allowed length (8186 tokens). This model's maximum context length is 8186 tokens on this server.", cutPrompt(8186, 9100)],
    [400, "max_completion_tokens is too large: 9000.This model supports at most 8192 completion tokens.", fitReply(8192)],
    [400, "Image count 5 exceeds limit 4 per request.", repair("image-count", { mostImages: 4 })],
    [404, "The model 'm' does not exist", NO_MODEL],
    ...["The request queue is full.", "Request waiting timeout reached.", "The request is aborted by a higher priority request."].map((words) => [STREAM, words, BUSY, { code: 503 }]),
    [STREAM, "Out of memory even after retracting all other requests in the decode batch. Aborting the last request.", RETRY, { code: 500 }],
    ...finishes(["abort", "server_interrupted"], RETRY),
  ]],
  ["SGLang", "chat", NO_SOURCE, [
    [400, "Requested token count exceeds the model's maximum context length of 8192 tokens. You requested a total of 9000 tokens: 5000 tokens from the input messages and 4000 tokens for the completion.", fitReply(8192, 5000)],
  ]],

  ["llama.cpp", "chat", "tools/server/server-common.cpp", [
    [400, ANY, DIAGNOSE, { code: 400, type: "invalid_request_error" }],
    [400, ANY, cutPrompt(), { code: 400, type: "exceed_context_size_error" }],
    [401, ANY, NO_ACCESS, { code: 401, type: "authentication_error" }],
    [403, ANY, NO_ACCESS, { code: 403, type: "permission_error" }],
    [404, ANY, NO_MODEL, { code: 404, type: "not_found_error" }],
    [500, ANY, RETRY, { code: 500, type: "server_error" }],
    [501, ANY, UNSUPPORTED, { code: 501, type: "not_supported_error" }],
    [503, "Loading model", BUSY, { code: 503, type: "unavailable_error" }],
  ]],
  ["llama.cpp", "chat", NO_SOURCE, [
    [400, "request (9100 tokens) exceeds the available context size (8192 tokens), try increasing it", cutPrompt(8192, 9100)],
    [400, "the request exceeds the available context size. try increasing the context size", cutPrompt()],
    [400, "input (9100 tokens) is larger than the max context size (8192 tokens). skipping", cutPrompt(8192, 9100)],
    ...[500, STREAM].map((status) => [status, "Context size has been exceeded.", { ...RETRY, kind: "pool-full", window: undefined }, { code: 500 }]),
    [500, "tools param requires --jinja flag", UNSUPPORTED, { code: 500 }],
  ]],

  ["Ollama", "chat", "docs/api/errors.mdx, server/ and llm/ of Ollama 0.40.4", [
    [400, "registry.ollama.ai/library/m does not support tools", UNSUPPORTED],
    [400, '"m" does not support thinking', UNSUPPORTED],
    [400, '"m" does not support chat', NO_MODEL],
    [400, "the prompt is longer than the context length currently available to the model", cutPrompt()],
    [404, 'model "m" not found, try pulling it first', NO_MODEL, { type: "not_found_error" }],
    [429, ANY, RATE],
    [499, "request canceled", RETRY],
    [500, "this model only supports one image while more than one image requested", repair("image-count")],
    [500, "model runner has unexpectedly stopped, this may be due to resource limitations or an internal error", RETRY],
    [500, "prediction aborted, token repeat limit reached", NUDGE],
    [502, ANY, RETRY],
    [503, "server busy, please try again.  maximum pending requests exceeded", BUSY],
  ]],
  ["Ollama", "chat", PI, [[400, "prompt too long; exceeded max context length by 1208 tokens", cutPrompt()]]],

  ["others", "chat", PI, [
    [400, "prompt token count of 9100 exceeds the limit of 8192", cutPrompt(8192, 9100)],
    [400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8192]", cutPrompt(8192)],
    [400, "Prompt has 9100 tokens, but the configured context size is 8192 tokens", cutPrompt(8192, 9100)],
  ]],
  ["others", "chat", NO_SOURCE, [
    [400, "Trying to keep the first 9100 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens, which is not enough.", cutPrompt(8192)],
    [400, "Cannot truncate prompt with n_keep (9100) >= n_ctx (8192)", cutPrompt(8192)],
    [429, "Allocated quota exceeded, please increase your quota limit.", RATE, { code: "insufficient_quota" }],
  ]],
];

export const ROWS = TABLE.flatMap(([vendor, api, source, rows]) =>
  rows.map(([status, words, follows, fields = {}]) => ({
    name: `${vendor}: ${status} ${words} ${JSON.stringify(fields)}`,
    ...{ vendor, api, source, status, words, follows, fields },
  })),
);

/** The JSON in which the row's API sends an error. */
export function bodyOf({ api, status, words: message, fields }) {
  if (fields.body) return fields.body;
  if (api === "bedrock") return { message };
  if (api === "mistral") return { object: "error", message, ...fields };
  if (api === "anthropic") return { type: "error", error: { message, ...fields } };
  return { error: { ...((api === "gemini" || api === "vertex") && { code: status }), message, ...fields } };
}
