/** Asks the model for a summary, in a request that fits, and leaves it alone for a while after it fails. */

import type { Options } from "../../config/options.ts";
import { lacksRoomToThink } from "../../context/budget.ts";
import { clipText } from "../../context/elide.ts";
import { hasSubstance, lengthLimit, ownPartOf, shortened } from "../../context/summary-text.ts";
import type { EnginePort } from "../../engine/port.ts";
import { warn } from "../../output/streams.ts";
import type { ModelRequest, RetryPolicy } from "../../shapes/attempt.ts";
import { contentText } from "../../shapes/content.ts";
import { hasFailed } from "../../shapes/replies.ts";
import type { AssistantMessage, Usage } from "../../shapes/types.ts";
import { addUsage, noUsage } from "../../shapes/usage.ts";
import { messageOf } from "../../util/errors.ts";
import { callsIn } from "../calls.ts";
import { Retries } from "../remedies/retries.ts";
import { shapeRequest } from "../shape.ts";
import { endsInCall } from "../text-call.ts";
import { judge, toolNames } from "../verdict.ts";
import type { CompactionSlot } from "./compaction-slot.ts";
import { onTopOfLiveRequest, type SummaryJob } from "./live-summary.ts";

export interface SummaryOutcome {
  text?: string;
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
}

class TooLarge extends Error {}

/** pi's instructions and system prompt for a summary. */
const PROMPT_TOKENS = 500;
/** The share of its room that the conversation may take by our estimate, which no report has confirmed for this text. */
const SAFE_SHARE = 0.85;
/** What pi allows a summary with its default settings. */
const LONGEST_SUMMARY = 13_107;
/** Compactions that go straight to the digest after a failure. It doubles with each failure in a row. */
const FIRST_REST = 2;
/** A summary that shares the cache must save more than this, since pi's own request is the harder one to mistake. */
const LEAST_SAVING = 500;
/** A reply this much longer than what it replaces has run away, and is no summary to shorten. */
const MOST_GROWTH = 1.25;

const callsTool = (reply: AssistantMessage, tools: string[] = []): boolean =>
  callsIn(reply).length > 0 || endsInCall(contentText(reply.content), tools);

/** The reply limit of pi's own request, and the room in it for the conversation. */
function roomInOwnRequest({ request: { state, budget } }: SummaryJob): { maxTokens: number; room: number } {
  const maxTokens = Math.floor(Math.min(state.beliefs.replyLimit, LONGEST_SUMMARY, budget.window / 4));
  return { maxTokens, room: (Math.min(budget.ceiling, budget.window - maxTokens) - PROMPT_TOKENS) * SAFE_SHARE };
}

/** The text to use, made to fit. Throws where the reply does not earn the history's place. */
function accept({ reply, instruction }: Written, { request, mostTokens, replacedTokens }: SummaryJob): string {
  const { ofText } = request.state.estimator;
  const text = ownPartOf(contentText(reply.content), reply.stopReason === "length");
  if (callsTool(reply)) throw new Error("the summary was a tool call");
  if (!hasSubstance(text, instruction)) throw new Error("the summary had no substance");
  if (ofText(text) > MOST_GROWTH * replacedTokens)
    throw new Error("the summary was longer than what it was to replace");
  return shortened(text, mostTokens, ofText);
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
      const text = accept(written, job);
      this.nextRest = FIRST_REST;
      return { text, usage };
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
      PROMPT_TOKENS + Math.min(job.request.state.estimator.ofText(conversation), roomInOwnRequest(job).room);
    if (live.cost > ownRequestCost - LEAST_SAVING) return undefined;
    try {
      const reply = await this.complete(job, usage, live.request);
      this.heedsInstruction = !callsTool(reply, toolNames(live.request));
      if (this.heedsInstruction) return { reply, instruction: live.instruction };
      warn("the model called a tool when it was asked for a summary; asking again without tools");
    } catch (error) {
      if (!(error instanceof TooLarge)) throw error;
    }
    return undefined;
  }

  /** pi's own request: the conversation as one text, under a system prompt for summaries. */
  private async askInOwnRequest(job: SummaryJob, usage: Usage): Promise<Written> {
    const { model, estimator } = job.request.state;
    const { ofText } = estimator;
    const { maxTokens, room } = roomInOwnRequest(job);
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
    const shaped = { ...request, options: shapeRequest(request, job.request.state.beliefs.ruleValues).options };
    return { reply: await this.complete(job, usage, shaped), instruction };
  }

  /** Retries once at most, and soon: a digest now is better than a summary in ten minutes. */
  private retryPolicy(): RetryPolicy {
    const policy = this.port.config.retryPolicy(this.options.retryBudget);
    return { ...policy, maxRetries: Math.min(1, policy.maxRetries), maxAskedDelayMs: 0 };
  }

  private async complete(job: SummaryJob, usage: Usage, request: ModelRequest): Promise<AssistantMessage> {
    const { state } = job.request;
    const retries = new Retries(() => this.retryPolicy(), this.port.emit, job.signal);
    for (;;) {
      const attempt = this.port.send(request, "side");
      this.slot.holdUntil(attempt.settled);
      const result = await attempt.result;
      addUsage(usage, result.message.usage);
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
      retries.end(isWritten ? undefined : error);
      if (isWritten) return result.message;
      throw verdict.kind === "overflow" ? new TooLarge(error) : new Error(error);
    }
  }
}
