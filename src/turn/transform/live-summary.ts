/** A request for a summary that only adds to the last live request, so that the server has nearly all of it cached. */

import type { Options } from "../../config/options.ts";
import { ANTHROPIC_APIS, lacksRoomToThink } from "../../context/budget.ts";
import { Outgoing } from "../../context/outgoing.ts";
import { withOwnWords } from "../../context/own-words.ts";
import { withoutThinking } from "../../context/repairs.ts";
import { lengthLimit, summaryInstruction } from "../../context/summary-text.ts";
import type { EnginePort } from "../../engine/port.ts";
import type { ModelRequest } from "../../shapes/attempt.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import { sumOf } from "../../util/groups.ts";
import { sharedLength } from "../../util/prefix.ts";
import type { Measures } from "../model-state.ts";
import { prepare } from "../prepare.ts";
import type { MeasuredRequest } from "./measure.ts";

export interface SummaryJob {
  request: MeasuredRequest;
  /** The request's items from here on stay. */
  keepFrom: number;
  overflowed: boolean;
  /** What goes, besides the previous summary. */
  messages: AgentMessage[];
  previousSummary: string | undefined;
  instructions: string | undefined;
  /** A longer summary is shortened. */
  mostTokens: number;
  replacedTokens: number;
  signal: AbortSignal;
}

export interface LiveSummary {
  request: ModelRequest;
  instruction: string;
  /** In tokens at the full price. */
  cost: number;
}

/** A new result that stays after the summary would be processed twice, so above this size it is held back. */
const LONGEST_NEW_RESULT = 200;
const HELD_BACK = "This result will follow the summary.";
const INSTRUCTION_TOKENS = 150;
/** With less room than this for the reply, the summary that was wanted cannot be written. */
const LEAST_REPLY = 1000;
/** pi's thinking budgets for Anthropic, by level. The higher levels have the largest. */
const THINKING_BUDGETS: Record<string, number> = { minimal: 1024, low: 2048, medium: 8192 };
const LARGEST_THINKING_BUDGET = 16_384;

/** Anthropic's cache is lost when thinking changes, and pi lowers its budget to fit a lowered reply limit. */
function keepsThinkingBudget({ model, options }: ModelRequest, last: ModelRequest): boolean {
  const level = options.reasoning;
  if (!level || !ANTHROPIC_APIS.includes(model.api) || model.maxTokens === last.model.maxTokens) return true;
  const budgets: Record<string, number | undefined> = { ...THINKING_BUDGETS, ...options.thinkingBudgets };
  return model.maxTokens > (budgets[level] ?? budgets.high ?? LARGEST_THINKING_BUDGET);
}

/** What a cached token costs, as a share of a new one. A server with no prices need not report its cache to have one. */
function cachedPrice({ state }: MeasuredRequest, lastReply: AgentMessage | undefined): number {
  const { input, cacheRead } = state.model.cost;
  if (input === 0) return 0;
  const usesCache = lastReply?.role === "assistant" && lastReply.usage.cacheRead + lastReply.usage.cacheWrite > 0;
  return cacheRead > 0 && usesCache ? cacheRead / input : 1;
}

/** Whether the request only adds to the last one, and an extension's `context` hook hides nothing of what goes. */
function showsAllOnTop({ request, messages }: SummaryJob, measured: Measures): boolean {
  const sent = new Set(request.counted);
  const addsToLast = sharedLength(measured.counted, request.counted) === measured.counted.length;
  return addsToLast && messages.every((message) => sent.has(message));
}

/** Undefined where no such request fits, or the server would not have its start. */
export function onTopOfLiveRequest(job: SummaryJob, port: EnginePort, options: Options): LiveSummary | undefined {
  const { state, counted, items, tokens, budget } = job.request;
  const { ofMessage } = state.estimator;
  const last = state.lastAnswered;
  if (job.overflowed || !last || !showsAllOnTop(job, last.measured)) return undefined;

  const kept = new Set(items.slice(job.keepFrom).map(({ shown }) => shown));
  const newFrom = Math.max(counted.findLastIndex(({ role }) => role === "assistant") + 1, last.measured.counted.length);
  const [known, unseen] = [counted.slice(0, newFrom), counted.slice(newFrom)];
  const added = unseen.map((message): AgentMessage => {
    const waits = message.role === "toolResult" && kept.has(message) && ofMessage(message) > LONGEST_NEW_RESULT;
    return waits ? { ...message, content: [{ type: "text", text: HELD_BACK }] } : message;
  });
  const knownTokens = tokens - sumOf(unseen, ofMessage);
  const addedTokens = sumOf(added, ofMessage) + INSTRUCTION_TOKENS;
  const measured = { ...job.request, counted: [...known, ...added], tokens: knownTokens + addedTokens };
  const room = budget.window - measured.tokens - state.estimator.errorMargin(measured.counted);
  const losesThinking = last.request.options.reasoning && lacksRoomToThink(state.model, room);
  if (room < Math.min(job.mostTokens, LEAST_REPLY) || losesThinking) return undefined;

  const limit = lengthLimit(job.mostTokens, Math.min(room, state.beliefs.replyLimit));
  const instruction = summaryInstruction(limit, job.instructions);
  const messages = withOwnWords(new Outgoing(port.toLlm).convert(measured.counted.slice(1)), instruction);
  // A user message makes many templates drop earlier thinking, and the cache with it.
  const dropsThinking =
    messages.at(-1)?.role === "user" && known.some((message) => withoutThinking(message) !== message);
  const call = {
    model: state.model,
    context: { ...last.request.context, messages },
    options: { ...last.request.options, signal: job.signal },
  };
  const prepared = prepare(call, measured, options);
  if (dropsThinking || "cause" in prepared || !keepsThinkingBudget(prepared.request, last.request)) return undefined;
  const cost = addedTokens + knownTokens * cachedPrice(job.request, known.at(-1));
  return { request: prepared.request, instruction, cost };
}
