/** Asks the model for a summary, in a request that fits, and leaves it alone for a while after it fails. */

import type { Options } from "../../config/options.ts";
import { lacksRoomToThink } from "../../context/budget.ts";
import { clipText } from "../../context/elide.ts";
import { hasSubstance, lengthLimit, ownPartOf, shortened } from "../../context/summary-text.ts";
import type { EnginePort } from "../../engine/port.ts";
import { warn } from "../../output/streams.ts";
import { giveUp, isPolicyRefusal } from "../../server/failure.ts";
import { Retries } from "../../server/retries.ts";
import type { ModelRequest, RetryPolicy } from "../../shapes/attempt.ts";
import { contentText } from "../../shapes/content.ts";
import { hasFailed } from "../../shapes/replies.ts";
import type { AssistantMessage, Usage } from "../../shapes/types.ts";
import { addUsage, noUsage } from "../../shapes/usage.ts";
import { messageOf } from "../../util/errors.ts";
import { callsIn } from "../calls.ts";
import { gainsFrom, LIMIT_RISE } from "../reply-limit.ts";
import { shapeRequest } from "../shape.ts";
import { beforeCalls, endsInCall } from "../text-call.ts";
import { judge, lacksFinish, toolNames, type Unfinished } from "../verdict.ts";
import type { CompactionSlot } from "./compaction-slot.ts";
import { saveSummary } from "./cut-log.ts";
import { onTopOfLiveRequest, type SummaryJob } from "./live-summary.ts";

export interface SummaryOutcome {
  text?: string;
  /** The model did not finish the text. */
  isCut?: boolean;
  error?: string;
  /** What the model wrote, where that is not used. */
  rejected?: string;
  /** Of every call that was made, also a failed one. */
  usage?: Usage;
}

/** A reply, and the instruction that it answers. */
interface Written {
  reply: AssistantMessage;
  instruction: string;
  /** Undefined for a reply that is whole. */
  flaw: Unfinished | undefined;
  maxTokens: number;
}

class TooLarge extends Error {}

/** pi's instructions and system prompt for a summary. */
const PROMPT_TOKENS = 500;
/** The share of its room that the conversation may take by our estimate, which no report has confirmed for this text. */
const SAFE_SHARE = 0.85;
/** The share of the window that a summary and its thinking may take: at first, and once they have needed more. */
const REPLY_SHARE = { first: 1 / 4, second: 1 / 2 };
/** Compactions that go straight to the digest after a failure. It doubles with each failure in a row. */
const FIRST_REST = 2;
/** A summary that shares the cache must save more than this, since pi's own request is the harder one to mistake. */
const LEAST_SAVING = 500;
/** A reply this much longer than what it replaces has run away, and is no summary to shorten. */
const MOST_GROWTH = 1.25;

const firstLimit = ({ request: { state, budget } }: SummaryJob): number =>
  Math.floor(Math.min(state.beliefs.replyLimit, budget.window * REPLY_SHARE.first));

/** What pi's own request leaves for the conversation. */
const roomBeside = (maxTokens: number, { request: { budget } }: SummaryJob): number =>
  (Math.min(budget.ceiling, budget.window - maxTokens) - PROMPT_TOKENS) * SAFE_SHARE;

/** The text to use, made to fit. Throws where the reply does not earn the history's place. */
function accept({ reply, flaw, instruction }: Written, job: SummaryJob, tools: string[]): string {
  const { request, mostTokens, replacedTokens } = job;
  const { ofText } = request.state.estimator;
  const text = ownPartOf(contentText(reply.content), flaw !== undefined);
  const isOnlyCall = endsInCall(text, tools) && !hasSubstance(beforeCalls(text), instruction);
  if (callsIn(reply).length > 0 || isOnlyCall) throw new Error("the summary was a tool call");
  if (flaw && !flaw.keep) throw new Error(`the summary failed: ${flaw.message}`);
  if (!hasSubstance(text, instruction)) throw new Error("the summary had no substance");
  if (ofText(text) > MOST_GROWTH * replacedTokens)
    throw new Error("the summary was longer than what it was to replace");
  // One that is cut shares its room with the digest.
  return shortened(text, flaw ? mostTokens / 2 : mostTokens, ofText);
}

export class Summariser {
  private rest = 0;
  private nextRest = FIRST_REST;
  /** False once the model has taken an instruction at the end of the conversation for part of its task. */
  private heedsInstruction = true;

  constructor(
    private readonly port: EnginePort,
    private readonly options: Options,
    private readonly slot: CompactionSlot,
  ) {}

  async write(job: SummaryJob): Promise<SummaryOutcome> {
    const usage = noUsage();
    if (this.rest > 0 || this.slot.hasOpenCall || this.slot.digestsOnly) {
      this.rest = Math.max(0, this.rest - 1);
      return { usage };
    }
    let written: Written | undefined;
    try {
      written = (await this.askInLiveRequest(job, usage)) ?? (await this.askInOwnRequest(job, usage));
      written = (await this.askWithMoreRoom(job, usage, written)) ?? written;
      const text = accept(written, job, this.port.setup.tools?.map(({ name }) => name) ?? []);
      this.nextRest = FIRST_REST;
      return { text, isCut: written.flaw !== undefined, usage };
    } catch (error) {
      [this.rest, this.nextRest] = [this.nextRest, this.nextRest * 2];
      if (written) this.heedsInstruction = false;
      return { error: messageOf(error), rejected: written && contentText(written.reply.content), usage };
    }
  }

  /** On top of the live request, which the server has cached. Undefined where pi's own request has to do it. */
  private async askInLiveRequest(job: SummaryJob, usage: Usage): Promise<Written | undefined> {
    const live = this.heedsInstruction && onTopOfLiveRequest(job, this.port, this.options);
    if (!live) return undefined;
    const conversation = `${job.previousSummary ?? ""}${this.port.conversationText(job.messages)}`;
    const ownRequestCost =
      PROMPT_TOKENS + Math.min(job.request.state.estimator.ofText(conversation), roomBeside(firstLimit(job), job));
    if (live.cost > ownRequestCost - LEAST_SAVING) return undefined;
    try {
      const written = await this.complete(job, usage, live.request, live.instruction);
      const { reply } = written;
      this.heedsInstruction =
        !callsIn(reply).length && !endsInCall(contentText(reply.content), toolNames(live.request));
      if (this.heedsInstruction) return written;
      warn("the model called a tool when it was asked for a summary; asking again without tools");
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    }
    return undefined;
  }

  /** Undefined unless the summary reached a limit that can rise. */
  private askWithMoreRoom(job: SummaryJob, usage: Usage, { reply, maxTokens }: Written): Promise<Written> | undefined {
    const { state, budget } = job.request;
    const wanted = Math.max(state.beliefs.replyLimit, maxTokens * LIMIT_RISE);
    const higher = Math.floor(Math.min(wanted, state.beliefs.highestReplyLimit, budget.window * REPLY_SHARE.second));
    if (!this.options.repairRequests || !gainsFrom(higher, maxTokens, reply, state)) return undefined;
    const message = `a summary reached its limit of ${maxTokens} tokens; asking again with ${higher}`;
    this.port.emit({ type: "intervention", kind: "repair", message });
    return this.askInOwnRequest(job, usage, higher);
  }

  /** pi's own request: the conversation as one text, under a system prompt for summaries. */
  private async askInOwnRequest(job: SummaryJob, usage: Usage, maxTokens = firstLimit(job)): Promise<Written> {
    const { model, estimator } = job.request.state;
    const { ofText } = estimator;
    const room = roomBeside(maxTokens, job);
    const gap = (chars: number): string => `[${chars} characters left out]`;
    const previousSummary = job.previousSummary && clipText(job.previousSummary, room / 2, ofText, gap);
    const instructions = [job.instructions, lengthLimit(job.mostTokens, maxTokens)].filter(Boolean).join("\n");
    const { context, options } = await this.port.summaryRequest({
      messages: job.messages,
      previousSummary,
      instructions,
      model,
      thinkingLevel: lacksRoomToThink(model, maxTokens) ? "off" : this.port.config.thinkingLevel,
      fit: (conversation) => clipText(conversation, room - ofText(`${previousSummary}${instructions}`), ofText, gap),
    });
    const request = { model: { ...model, maxTokens }, context, options: { ...options, maxTokens, signal: job.signal } };
    const prompt = contentText(context.messages[0]?.content ?? "");
    const instruction = prompt.split(/<\/(?:conversation|previous-summary)>/).at(-1) as string;
    const shaped = shapeRequest(request, job.request.state.beliefs.ruleValues).options;
    const endsOnRepetition = this.options.maxNudges > 0;
    return this.complete(job, usage, { ...request, options: shaped, endsOnRepetition }, instruction);
  }

  /** Retries once at most, and soon: a digest now is better than a summary in ten minutes. */
  private retryPolicy(): RetryPolicy {
    const policy = this.port.config.retryPolicy(this.options.retryBudget);
    return { ...policy, maxRetries: Math.min(1, policy.maxRetries), maxAskedDelayMs: 0 };
  }

  private async complete(job: SummaryJob, usage: Usage, request: ModelRequest, instruction: string): Promise<Written> {
    const { state } = job.request;
    const { maxTokens = request.model.maxTokens } = request.options;
    const retries = new Retries(() => this.retryPolicy(), this.port.emit, job.signal);
    for (;;) {
      const attempt = this.port.send(request, "side");
      this.slot.holdUntil(attempt.settled);
      const result = await attempt.result;
      addUsage(usage, result.message.usage);
      // Where the server names no finish reason, only the count shows that the limit was reached.
      if (lacksFinish(result) && result.message.usage.output >= maxTokens) result.message.stopReason = "length";
      const needsFinish = this.options.strictCalls && !state.beliefs.rule("finishReason");
      const verdict = judge(result, request, needsFinish ? "strict" : "closed-stream");
      const mayPass = verdict.kind === "transient" && !result.interruption;
      const remedy = mayPass ? retries.wait(verdict, state, result.silentMs) : undefined;
      if (typeof remedy === "function") {
        await remedy();
        continue;
      }
      const isWritten = verdict.kind === "whole" || (verdict.kind === "unfinished" && !hasFailed(result.message));
      const error = "message" in verdict ? `the summary failed: ${verdict.message}` : "the summary was cancelled";
      if (isPolicyRefusal(verdict)) state.refusal = giveUp({ ...verdict, message: error }).cause;
      retries.end(isWritten ? undefined : error);
      const flaw = verdict.kind === "unfinished" ? verdict : undefined;
      if (verdict.kind === "whole") saveSummary(this.port, request.context, result.message);
      if (isWritten) return { reply: result.message, instruction, flaw, maxTokens };
      throw verdict.kind === "overflow" ? new TooLarge(error) : new Error(error);
    }
  }
}
