/** Anthropic's rules on history, from its "Extended thinking" and "Preserved thinking" pages. */
import { bindingAt, blocksOf, readSignature } from "../apis/anthropic.ts";
import { digest } from "../apis/wire.ts";

const MIN_THINKING_BUDGET = 1024;

const ofType = (message, type) => (message ? blocksOf(message).filter((block) => block.type === type) : []);

const thinkingBlocks = ({ messages }) =>
  messages.flatMap((message, index) =>
    ofType(message, "thinking").map((block) => ({ index, block, signed: readSignature(block.signature) })),
  );

function unpairedCall({ messages }) {
  for (let index = 0; index <= messages.length; index++) {
    const calls = ofType(messages[index - 1], "tool_use").map((block) => block.id);
    const results = ofType(messages[index], "tool_result").map((block) => block.tool_use_id);
    if (calls.some((id) => !results.includes(id))) {
      return `messages.${index - 1}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after`;
    }
    if (results.length > calls.length) {
      return `messages.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks`;
    }
  }
}

function editedThinking(body) {
  const edited = thinkingBlocks(body).find(({ block, signed }) => signed.text !== digest(block.thinking));
  return edited && `messages.${edited.index}.content.0: Invalid \`signature\` in \`thinking\` block`;
}

function badBudget({ thinking, max_tokens }) {
  if (thinking?.type !== "enabled") return;
  if (thinking.budget_tokens < MIN_THINKING_BUDGET) {
    return `thinking.enabled.budget_tokens: Input should be greater than or equal to ${MIN_THINKING_BUDGET}`;
  }
  if (max_tokens <= thinking.budget_tokens) return "`max_tokens` must be greater than `thinking.budget_tokens`.";
}

/** Thinking may be dropped from the front or the end, but not from between other thinking. */
function reboundThinking(body) {
  const rebound = thinkingBlocks(body).find(({ index, signed }) => {
    const { prefix, previous } = bindingAt(body, index);
    return signed.prefix !== prefix || (previous !== "none" && signed.previous !== previous);
  });
  return (
    rebound &&
    `messages.${rebound.index}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a ` +
      'different conversation. Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
  );
}

/** A loop of tool calls is one assistant turn: it starts after the last user message that holds no result. */
function turnWithoutThinking({ thinking, messages }) {
  const start = messages.findLastIndex((message) => message.role === "user" && !ofType(message, "tool_result")[0]) + 1;
  const found = messages[start] && blocksOf(messages[start])[0].type;
  if (thinking?.type !== "enabled" || !found || found === "thinking") return;
  return (
    `messages.${start}.content.0.type: Expected \`thinking\` or \`redacted_thinking\`, but found \`${found}\`. When ` +
    "`thinking` is enabled, a final `assistant` message must start with a thinking block (preceeding the lastmost " +
    "set of `tool_use` and `tool_result` blocks). To avoid this requirement, disable `thinking`."
  );
}

function noRoomForReply({ max_tokens }, tokens, window) {
  if (tokens + max_tokens <= window) return;
  return (
    `input length and \`max_tokens\` exceed context limit: ${tokens} + ${max_tokens} > ${window}, ` +
    "decrease input length or `max_tokens` and try again"
  );
}

const commonRules = (body) => unpairedCall(body) ?? editedThinking(body) ?? badBudget(body);

/** The newest models, which bind each thinking block to everything before it. */
export const boundThinkingRules = (body) => commonRules(body) ?? reboundThinking(body);

/** Older models, which want the turn in progress to start with thinking, and room for the whole reply. */
export const leadingThinkingRules = (body, tokens, window) =>
  commonRules(body) ?? turnWithoutThinking(body) ?? noRoomForReply(body, tokens, window);
