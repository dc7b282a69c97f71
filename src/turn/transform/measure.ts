/** Measures what the next request would hold. */
import { SMALLEST_REPLY } from "../../context/budget.ts";
import type { CutHistory } from "../../context/cut-history.ts";
import type { Item } from "../../context/plan.ts";
import { promptsOf } from "../../context/session-prompts.ts";
import { sumOf } from "../../context/token-estimator.ts";
import type { EnginePort } from "../../engine/port.ts";
import type { AgentMessage, Context } from "../../shapes/types.ts";
import { promptTokensOf } from "../../shapes/usage.ts";
import type { Measures, ModelState, ModelStates } from "../model-state.ts";

export interface MeasuredRequest extends Measures {
  state: ModelState;
}

type Preamble = Pick<Context, "systemPrompt" | "tools">;

/** Prompts between the first and the current one may take this share of the ceiling after a compaction. */
const EARLIER_PROMPTS_SHARE = 0.15;

const contentKey = (message: AgentMessage): string => JSON.stringify({ ...message, timestamp: 0, details: 0 });

export function cureForSmallWindow({ model, beliefs }: ModelState): string {
  const { source, evidence } = beliefs.window.working;
  if (source === "option" || source === "model") return `, by ${evidence}; raise it, or shorten the task`;
  const url = URL.canParse(model.baseUrl) ? ` at ${new URL(model.baseUrl).origin}` : "";
  return `; shorten the task, or give the server${url} a larger one (llama.cpp: --ctx-size; Ollama: OLLAMA_CONTEXT_LENGTH; vLLM: --max-model-len)`;
}

/** Fails early only if the task is too large even at our lowest estimate. */
export function whyTaskCannotFit({ state, floor, counted, items }: MeasuredRequest): string | undefined {
  const window = state.beliefs.window.stated;
  if (floor + SMALLEST_REPLY <= window) return undefined;
  const task = [...counted.slice(0, 1), ...items.flatMap(({ status, shown }) => (status === "task" ? shown : []))];
  if (floor - state.estimator.errorMargin(task, "high") + SMALLEST_REPLY <= window) return undefined;
  return (
    `the task cannot fit: with the system prompt and the tools it takes about ${Math.round(floor)} tokens, ` +
    `and the model's context window is ${window}${cureForSmallWindow(state)}`
  );
}

export class RequestMeasurer {
  private lastOutgoing: AgentMessage[] = [];
  private preamble: (Preamble & { text: string; message: AgentMessage }) | undefined;

  constructor(
    private readonly port: EnginePort,
    private readonly models: ModelStates,
    private readonly history: CutHistory,
  ) {}

  /** Runs the extensions' hooks, which expect a model call to follow. */
  async measureRequest(): Promise<MeasuredRequest> {
    const items = this.items();
    const shown = items.map((item) => item.shown);
    return this.measure(items, shown, await this.port.runContextHooks(shown));
  }

  measureHistory(): MeasuredRequest {
    const items = this.items();
    const shown = items.map((item) => item.shown);
    return this.measure(items, shown, shown);
  }

  /** Lets the estimator start from the last usage that a saved, uncut history holds. */
  resume(): void {
    const { messages } = this.port.history;
    const last = messages.findLast((message) => message.role === "assistant" && promptTokensOf(message.usage) > 0);
    if (last?.role !== "assistant" || last.model !== this.port.setup.model.id) return;
    const { counted, state } = this.measureHistory();
    const position = counted.indexOf(last);
    if (position >= 0) state.estimator.observe(counted.slice(0, position), promptTokensOf(last.usage));
  }

  private items(): Item[] {
    const { estimator, budget } = this.models.of(this.port.setup.model);
    const { messages, currentPrompt, entries } = this.port.history;
    const allPrompts = (): AgentMessage[] => promptsOf(entries(), messages);
    return this.history.items(
      { messages, currentPrompt, allPrompts },
      (prompts) => sumOf(prompts, estimator.ofMessage) <= budget(0).ceiling * EARLIER_PROMPTS_SHARE,
    );
  }

  private measure(items: Item[], shown: AgentMessage[], outgoing: AgentMessage[]): MeasuredRequest {
    const { setup } = this.port;
    const state = this.models.of(setup.model);
    const { ofMessage } = state.estimator;
    const known = outgoing === shown ? shown : this.recognise(outgoing, shown);
    const addedByHooks = known === shown ? 0 : sumOf(known, ofMessage) - sumOf(shown, ofMessage);
    const preamble = this.asMessage(setup);
    const counted = [preamble, ...known];
    const overhead = ofMessage(preamble) + Math.max(0, addedByHooks);
    const floor = overhead + sumOf(items, ({ status, shown }) => (status === "task" ? ofMessage(shown) : 0));
    const tokens = Math.round(state.estimator.ofRequest(counted));
    return { state, items, outgoing, counted, tokens, overhead, floor, budget: state.budget(floor) };
  }

  /** The hooks work on clones. The estimator knows messages by identity, so each clone gives way to its original. */
  private recognise(outgoing: AgentMessage[], shown: AgentMessage[]): AgentMessage[] {
    const known = new Map([...this.lastOutgoing, ...shown].map((message) => [contentKey(message), message]));
    this.lastOutgoing = outgoing.map((message) => known.get(contentKey(message)) ?? message);
    return this.lastOutgoing;
  }

  /** The same message for as long as the text is the same, so that the estimator keeps what it measured. */
  private asMessage({ systemPrompt, tools }: Preamble): AgentMessage {
    const known = this.preamble;
    if (known && known.systemPrompt === systemPrompt && known.tools === tools) return known.message;
    const schemas = tools?.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name, description, parameters },
    }));
    const text = `${systemPrompt}\n${JSON.stringify(schemas ?? [])}`;
    const message: AgentMessage = known?.text === text ? known.message : { role: "user", content: text, timestamp: 0 };
    this.preamble = { systemPrompt, tools, text, message };
    return message;
  }
}
