/** Measures what the next request would hold. */

import { SMALLEST_REPLY } from "../../context/budget.ts";
import type { CutHistory } from "../../context/cut-history.ts";
import type { Item } from "../../context/plan.ts";
import { promptsOf } from "../../context/session-prompts.ts";
import type { EnginePort } from "../../engine/port.ts";
import type { AgentMessage, Context } from "../../shapes/types.ts";
import { promptTokensOf } from "../../shapes/usage.ts";
import { sumOf } from "../../util/groups.ts";
import { Memo } from "../../util/memo.ts";
import type { Measures, ModelState, ModelStates } from "../model-state.ts";

export interface MeasuredRequest extends Measures {
  state: ModelState;
}

export type Preamble = Pick<Context, "systemPrompt" | "tools">;

/** Prompts between the first and the current one may take this share of the ceiling after a compaction. */
const EARLIER_PROMPTS_SHARE = 0.15;

export const schemasOf = ({ tools = [] }: Preamble): NonNullable<Context["tools"]> =>
  tools.map(({ name, description, parameters }) => ({ name, description, parameters }));

const contentKey = (message: AgentMessage): string => JSON.stringify({ ...message, timestamp: 0, details: 0 });

function largerServerWindow({ model }: ModelState): string {
  const url = URL.canParse(model.baseUrl) ? ` at ${new URL(model.baseUrl).origin}` : "";
  return `; shorten the task, or give the server${url} a larger window (llama.cpp: --ctx-size; Ollama: OLLAMA_CONTEXT_LENGTH; vLLM: --max-model-len)`;
}

/** Whatever window was stated, it is the server's own that is too small. */
export const whyRefusedAtAnySize = ({ state, tokens }: MeasuredRequest): string =>
  `the task cannot fit: the server refuses even about ${tokens} tokens as too many${largerServerWindow(state)}`;

/** Fails early only if the task is too large even at our lowest estimate. */
export function whyTaskCannotFit({ state, floor, counted, items }: MeasuredRequest): string | undefined {
  const window = state.beliefs.window.stated;
  if (floor + SMALLEST_REPLY <= window) return undefined;
  const task = [...counted.slice(0, 1), ...items.flatMap(({ status, shown }) => (status === "task" ? shown : []))];
  if (floor - state.estimator.errorMargin(task, "high") + SMALLEST_REPLY <= window) return undefined;
  const { source, evidence } = state.beliefs.window.working;
  const isSet = source === "option" || source === "model";
  const cure = isSet ? `, by ${evidence}; raise it, or shorten the task` : largerServerWindow(state);
  return (
    `the task cannot fit: with the system prompt and the tools it takes about ${Math.round(floor)} tokens, ` +
    `and the model's context window is ${window}${cure}`
  );
}

export class RequestMeasurer {
  private lastOutgoing: AgentMessage[] = [];
  private readonly preambleText = new Memo<string>();
  private readonly preamble = new Memo<AgentMessage>();

  constructor(
    private readonly port: EnginePort,
    private readonly models: ModelStates,
    private readonly history: CutHistory,
  ) {}

  /** Runs the extensions' hooks, which expect a model call to follow. */
  async measureRequest(): Promise<MeasuredRequest> {
    const items = this.items();
    const shown = items.map((item) => item.shown);
    const outgoing = await this.port.runContextHooks(shown);
    return this.measureHistory(items, outgoing, outgoing === shown ? shown : this.recognise(outgoing, shown));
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

  /** `known` is `outgoing` as the estimator knows it. */
  measureHistory(items = this.items(), outgoing = items.map(({ shown }) => shown), known = outgoing): MeasuredRequest {
    const { setup } = this.port;
    const state = this.models.of(setup.model);
    const { ofMessage } = state.estimator;
    const addedByHooks =
      known === outgoing ? 0 : sumOf(known, ofMessage) - sumOf(items, ({ shown }) => ofMessage(shown));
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
    const content = this.preambleText.of([systemPrompt, tools], () => {
      const schemas = schemasOf({ tools }).map((schema) => ({ type: "function", function: schema }));
      return `${systemPrompt}\n${JSON.stringify(schemas)}`;
    });
    return this.preamble.of([content], () => ({ role: "user", content, timestamp: 0 }));
  }
}
