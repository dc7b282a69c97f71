/** `--rollout`: asks the server for each reply's token ids and log-probabilities, checks them, and writes them down. */
import { appendFileSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { watchChunks } from "../engine/patched/chat-replies.ts";
import type { Failure } from "../server/failure.ts";
import type { AttemptResult } from "../shapes/attempt.ts";
import type { Emit } from "../shapes/events.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AgentEvent, SimpleStreamOptions } from "../shapes/types.ts";
import { messageOf } from "../util/errors.ts";
import { sharedLength } from "../util/prefix.ts";
import type { Stop } from "./stop.ts";

interface Chunk {
  /** vLLM has this in its first chunk, and `token_ids` in each. */
  prompt_token_ids?: number[] | null;
  choices?: { token_ids?: number[] | null; logprobs?: { content?: { logprob: number }[] | null } | null }[];
  /** SGLang has all ids in one last chunk. */
  sglext?: { input_ids?: number[]; output_ids?: number[][] } | null;
  usage?: { prompt_tokens?: number; completion_tokens?: number } | null;
}

interface Tokens {
  prompt: number[];
  completion: number[];
  logprobs: number[];
  usage?: Chunk["usage"];
}

const NEWLINE = 0x0a;
const API = "openai-completions";
const VLLM_FIELDS = { logprobs: true, return_token_ids: true };
const SGLANG_FIELDS = { logprobs: true, return_input_ids_in_sglext: true, return_output_ids_in_sglext: true };
const SGLANG_REFUSAL = "return_token_ids is not supported with streaming";
const OUR_FIELDS = /\b(logprobs|return_token_ids|return_\w+_in_sglext)\b/;
const CURE = "--rollout needs a recent vLLM or SGLang, over chat completions, and no gateway that drops their fields";

/** As a symbol, it follows a reply that is copied, and stays out of the session and the events. */
const TOKENS = Symbol("tokens");
type Reply = { [TOKENS]?: Tokens };

function collect({ prompt_token_ids, choices, sglext, usage }: Chunk, reply: Reply): void {
  reply[TOKENS] ??= { prompt: [], completion: [], logprobs: [] };
  const tokens = reply[TOKENS];
  tokens.prompt = sglext?.input_ids ?? prompt_token_ids ?? tokens.prompt;
  tokens.completion = sglext?.output_ids?.[0] ?? tokens.completion;
  tokens.usage = usage ?? tokens.usage;
  for (const id of choices?.[0]?.token_ids ?? []) tokens.completion.push(id);
  for (const { logprob } of choices?.[0]?.logprobs?.content ?? []) tokens.logprobs.push(logprob);
}

function faultIn(tokens: Tokens | undefined): string | undefined {
  if (!tokens || tokens.prompt.length + tokens.completion.length === 0) return "no token ids";
  const { prompt, completion, logprobs, usage } = tokens;
  if (!usage) return "no usage to check its token ids against";
  if (prompt.length !== usage.prompt_tokens)
    return `${prompt.length} ids for a prompt of ${usage.prompt_tokens} tokens`;
  const reply = `for a reply of ${usage.completion_tokens} tokens`;
  if (completion.length !== usage.completion_tokens) return `${completion.length} ids ${reply}`;
  const usable = logprobs.filter(Number.isFinite).length;
  return usable === completion.length ? undefined : `${usable} log-probabilities ${reply}`;
}

const wrongSetup = (what: string): Failure => ({
  kind: "fatal",
  failureClass: "unsupported_parameters",
  message: `the server ${what}; ${CURE}`,
});

export class Rollout {
  private readonly path: string;
  private fields: object = VLLM_FIELDS;
  private hasHadIds = false;
  /** The prompt and the reply of the last line. */
  private previous: number[] = [];

  constructor(
    path: string,
    private readonly stop: Stop,
    private readonly emit: Emit,
  ) {
    this.path = resolve(path);
    // A run that was killed may have left half a line.
    const isTorn = statSync(this.path, { throwIfNoEntry: false })?.size && readFileSync(this.path).at(-1) !== NEWLINE;
    this.write(isTorn ? "\n" : "");
    watchChunks((chunk, reply) => collect(chunk, reply));
  }

  asking<Options extends SimpleStreamOptions>(options: Options): Options {
    const onPayload: Options["onPayload"] = async (payload, model) => {
      const asked = model.api === API ? { ...Object(payload), ...this.fields } : payload;
      return (await options.onPayload?.(asked, model)) ?? asked;
    };
    return { ...options, onPayload };
  }

  /** Undefined where the attempt is to be judged as in any run, and "again" where it is now asked in other words. */
  review({ message, refusal, closedStream }: AttemptResult): Failure | "again" | undefined {
    if (this.fields === VLLM_FIELDS && refusal?.body.includes(SGLANG_REFUSAL)) {
      this.fields = SGLANG_FIELDS;
      this.emit({ type: "intervention", kind: "repair", message: "asking for token ids in SGLang's way" });
      return "again";
    }
    const refused = !this.hasHadIds && refusal && refusal.status < 500 && OUR_FIELDS.exec(refusal.body);
    if (refused) return wrongSetup(`refuses the field ${refused[0]}`);
    if (hasFailed(message) || "replayed" in message) return undefined;
    const fault = faultIn((message as Reply)[TOKENS]);
    this.hasHadIds ||= !fault;
    if (!fault) return undefined;
    if (closedStream || message.api !== API) return wrongSetup(`sent ${fault}`);
    return { kind: "transient", failureClass: "connection_closed", message: `the stream ended early, with ${fault}` };
  }

  /** Writes each reply that enters the history. Of its prompt, only what the last line does not already hold. */
  observe(event: AgentEvent): void {
    if (event.type !== "message_end" || event.message.role !== "assistant") return;
    const { timestamp, [TOKENS]: tokens } = event.message as typeof event.message & Reply;
    delete (event.message as Reply)[TOKENS];
    if (!tokens || hasFailed(event.message)) return;
    const { prompt, completion, logprobs } = tokens;
    const shared = sharedLength(this.previous, prompt);
    const line = { timestamp, shared, promptIds: prompt.slice(shared), completionIds: completion, logprobs };
    this.previous = prompt.concat(completion);
    this.write(`${JSON.stringify(line)}\n`);
  }

  private write(text: string): void {
    try {
      appendFileSync(this.path, text);
    } catch (error) {
      this.stop.request({ reason: "setup_error", cause: `--rollout cannot write its file: ${messageOf(error)}` });
    }
  }
}
