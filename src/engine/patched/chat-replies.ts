/** Reads what servers of chat completions send beyond OpenAI's own format, and returns their signatures to them. */
import type { Api, AssistantMessage, Model } from "../../shapes/types.ts";
import { type CallPiece, withCallsPlaced } from "./chat-calls.ts";

type Fields = Record<string, unknown>;

/** What a block holds for later requests: fields of its call, and fields of its whole message. */
type Block = AssistantMessage["content"][number] & { callFields?: Fields; messageFields?: Fields };

interface Part {
  type?: string;
  text?: string;
  thinking?: Part[] | string;
  summary?: Part[];
}

/** An entry of OpenRouter's `reasoning_details` or LiteLLM's `thinking_blocks`, or a piece of one. */
interface Entry extends Fields {
  index?: number;
  signature?: string | null;
}

interface Delta extends Fields {
  content?: string | Part | Part[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  tool_calls?: CallPiece[] | null;
}

interface Choice {
  delta?: Delta;
  /** OpenRouter's own reason may be just "error" or "stop". */
  native_finish_reason?: string | null;
}

const ORDINARY_REASON = /^(stop|stop_sequence|eos|end_turn|completed|tool_calls|tool_use|length|max_\w*tokens)$/i;
const WORD_FIELDS = ["content", "reasoning_content", "reasoning", "tool_calls"];
const CALL_FIELDS = ["extra_content", "thought_signature", "thoughtSignature"];
const ENTRY_TEXTS = ["text", "summary", "thinking"];

const isThought = ({ type }: Part): boolean => type === "thinking" || type === "reasoning";

const textOf = (parts: Part | string | (Part | string)[] = ""): string =>
  [parts]
    .flat()
    .map((part) => (typeof part === "string" ? part : (part.text ?? textOf(part.thinking ?? part.summary))))
    .join("");

/** Turns a list of parts into the strings that pi expects. True if it held thinking. */
function flattenContent(delta: Delta): boolean {
  if (!delta.content || typeof delta.content === "string") return false;
  const parts = [delta.content].flat();
  const thought = textOf(parts.filter(isThought));
  delta.content = textOf(parts.filter((part) => !isThought(part)));
  if (!thought || delta.reasoning_content) return false;
  delta.reasoning_content = thought;
  return true;
}

function addPiece(entries: Entry[], piece: Entry): void {
  const last = entries.at(-1);
  const field = ENTRY_TEXTS.find((name) => typeof (piece[name] ?? last?.[name]) === "string");
  const isSameEntry = piece.index === undefined ? !last?.signature : piece.index === (last?.index ?? piece.index);
  if (!last || !field || last.type !== piece.type || !isSameEntry) {
    entries.push({ ...piece });
    return;
  }
  // LiteLLM may repeat the whole text beside the signature.
  const isRepeat = piece.signature && piece[field] === last[field];
  if (!isRepeat) last[field] = `${last[field] ?? ""}${piece[field] ?? ""}`;
  for (const [name, value] of Object.entries(piece)) if (!last[name] && name !== field) last[name] = value;
}

/** Unsigned entries stay behind, as in pi. So does a list whose signatures pi has already put on their calls. */
function holdsLostSignature(entries: Entry[], blocks: Block[]): boolean {
  const isOnCall = ({ id }: Entry): boolean =>
    blocks.some((block) => block.type === "toolCall" && block.id === id && block.thoughtSignature);
  return entries.some((entry) => entry.signature || (entry.data && !isOnCall(entry)));
}

interface ChatUsage {
  prompt_tokens?: number;
  total_tokens?: number;
  cache_creation_input_tokens?: number;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null;
}

/** Gateways pass on Anthropic's writes to the cache under its own name, and some leave the cache out of the prompt. */
function mendCacheCounts(usage: ChatUsage): void {
  const details = { cache_write_tokens: usage.cache_creation_input_tokens, ...usage.prompt_tokens_details };
  const [prompt, inCache] = [
    Number(usage.prompt_tokens),
    Number(details.cached_tokens ?? 0) + Number(details.cache_write_tokens ?? 0),
  ];
  usage.prompt_tokens_details = details;
  if (inCache > prompt) usage.prompt_tokens = prompt + inCache;
}

let watcher: ((chunk: object, reply: object) => void) | undefined;

/** Shows every later chunk to `watch`, with the reply that it belongs to. */
export function watchChunks(watch: typeof watcher): void {
  watcher = watch;
}

/** `kept` names the fields of a message that this pi sends back by itself. */
export async function* read<Chunk extends { choices?: Choice[]; usage?: ChatUsage | null } | null>(
  chunks: AsyncIterable<Chunk>,
  reply: { provider: string; content: Block[]; usage: AssistantMessage["usage"]; rawStopReason?: string },
  kept: string[] = [],
): AsyncGenerator<Chunk> {
  const isLost = (name: string): boolean => !kept.includes(name);
  const lists = ["reasoning_details", "thinking_blocks"].filter(isLost).map((name) => [name, [] as Entry[]] as const);
  const singles = ["reasoning_opaque", "extra_content"].filter(isLost);
  const fields: Fields = {};
  let thoughtInParts = false;
  let trueReason: string | undefined;
  let givenReason: string | undefined;

  for await (const chunk of withCallsPlaced(chunks)) {
    if (chunk) watcher?.(chunk, reply);
    const { delta, native_finish_reason: native } = chunk?.choices?.[0] ?? {};
    if (native && !ORDINARY_REASON.test(native)) trueReason ??= native;
    if (delta) {
      if (delta.refusal) [delta.content, trueReason] = [delta.content || delta.refusal, "refusal"];
      if (flattenContent(delta)) thoughtInParts = true;
      for (const name of singles) if (delta[name]) fields[name] = delta[name];
      for (const [name, entries] of lists) {
        if (Array.isArray(delta[name])) for (const piece of delta[name]) if (piece) addPiece(entries, piece);
      }
    }
    // Zeros would replace the counts of an earlier chunk.
    if (chunk?.usage && !Object.values(chunk.usage).some((count) => Number(count) > 0)) chunk.usage = null;
    if (chunk?.usage) mendCacheCounts(chunk.usage);
    yield chunk;
    // Some gateways give a finish reason and then go on. Such a reply must not be ended for a pause.
    const goesOn = givenReason && WORD_FIELDS.some((name) => Object(delta?.[name]).length > 0);
    givenReason = reply.rawStopReason ?? givenReason;
    if (goesOn) reply.rawStopReason = undefined;
    // pi adds the total up itself, which would hide the tokens that only the server's total holds.
    if (chunk?.usage?.total_tokens) reply.usage.totalTokens = chunk.usage.total_tokens;
  }

  if (givenReason) reply.rawStopReason = givenReason;
  // Joined as pi 1.11.0 joins them, which it does only where it knows the server to be OpenRouter.
  if (trueReason && reply.rawStopReason?.includes(trueReason) === false) reply.rawStopReason += `.${trueReason}`;
  for (const [name, entries] of lists) if (holdsLostSignature(entries, reply.content)) fields[name] = entries;
  const thinking = reply.content.find((block) => block.type === "thinking");
  // pi takes this for the name of the field in which the thinking goes back, and such a server has none.
  if (thoughtInParts && thinking) thinking.thinkingSignature = "";
  // OpenCode Go streams the thinking in one field, and wants it back in another.
  if (reply.provider === "opencode-go" && thinking?.thinkingSignature === "reasoning") {
    thinking.thinkingSignature = "reasoning_content";
  }
  const holder: Block | undefined = thinking ?? reply.content[0];
  if (holder && Object.keys(fields).length > 0) holder.messageFields = fields;
}

export function noteCall(block: Block, delta: Fields): void {
  for (const name of CALL_FIELDS) if (delta[name]) block.callFields = { ...block.callFields, [name]: delta[name] };
}

/** Adds a reply's signatures to its converted form. They hold only for the model that made them. */
export function sendBack(converted: { tool_calls?: Fields[] }, reply: AssistantMessage, model: Model<Api>): void {
  if (reply.provider !== model.provider || reply.model !== model.id) return;
  let calls = 0;
  for (const { type, callFields, messageFields } of reply.content as Block[]) {
    Object.assign(converted, messageFields);
    if (type === "toolCall") Object.assign(converted.tool_calls?.[calls++] ?? {}, callFields);
  }
}
