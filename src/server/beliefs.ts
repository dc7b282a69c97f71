/** The one record of what the run believes about a model and its server, each belief with its evidence. */

import type { Options } from "../config/options.ts";
import { replyLimitIn } from "../config/request-options.ts";
import type { Belief, ModelFacts, ServerRules, ShownBeliefs } from "../shapes/beliefs.ts";
import type { Api, Model } from "../shapes/types.ts";
import type { Failure } from "./failure.ts";
import { WindowBelief } from "./window.ts";
import type { Objection } from "./wordings.ts";

const FALLBACK_WINDOW = 128_000;
/** An inferred limit is put to the test again after this many answers, and after twice as many each later time. */
const FIRST_RETEST = 64;
const LIMITS = ["replyLimit", "mostImages"] as const;

/** Where nothing is stated, images are tried, as long as a refusal of them would be repaired. */
function imageBelief({ input }: Model<Api>, { imagesStatedBy }: ModelFacts, options: Options): Belief<boolean> {
  const { images, repairRequests } = options;
  if (images !== undefined) return { value: images, basis: "stated", evidence: images ? "--images" : "--no-images" };
  if (imagesStatedBy) return { value: input.includes("image"), basis: "stated", evidence: imagesStatedBy };
  return { value: repairRequests || input.includes("image"), basis: "default", evidence: "pi's default" };
}

export class Beliefs {
  readonly window: WindowBelief;
  priceIsKnown: boolean;
  readonly needsBill: boolean;
  /** Whether the model is sent images. */
  images: Belief<boolean>;
  /** Whether anything has ever answered at the server's address. */
  wasReached = false;
  /** Whether a reply has ever come with a finish reason. */
  sendsFinishReason = false;
  longestReply = 0;
  /** Of the requests that were answered: the highest reply limit, and the most that prompt and limit came to. */
  largestLimitTaken = 0;
  largestTotalTaken = 0;
  /** Set once a reply that was cut at this length has made us try the limit's other field. */
  limitFieldSwitch: { cutAt: number; isOpen: boolean } | undefined;
  /** Unknown words whose meaning a diagnosis has found. */
  readonly provenObjections: { failure: Failure; objection: Objection }[] = [];
  private readonly rules: { [Name in keyof ServerRules]?: Belief<ServerRules[Name]> } = {};
  /** Set once the server has refused a reply limit that did not fit beside the prompt. */
  needsFittedReply = false;
  /** The reply limit before any rule lowers it. It is "inferred" once it has been raised. */
  declaredReplyLimit: Belief<number>;
  /** As far as anyone has said. */
  private mostReply: number;
  private readonly mostListedReply: number | undefined;
  private answersToRetest = 0;
  private nextRetest = FIRST_RETEST;

  constructor(model: Model<Api>, declared: ModelFacts, options: Options) {
    const { contextWindow } = options;
    const evidence = "the model's configuration";
    this.window = contextWindow
      ? new WindowBelief("option", contextWindow, "--context-window")
      : declared.windowIsStated
        ? new WindowBelief("model", model.contextWindow, evidence)
        : new WindowBelief("fallback", model.contextWindow || FALLBACK_WINDOW, "nothing states it");
    this.priceIsKnown = declared.priceIsKnown;
    this.needsBill = declared.needsBill;
    this.images = imageBelief(model, declared, options);
    const { field, tokens } = replyLimitIn({ ...Object(model).samplingParams, ...options.sampling });
    const sampledBy = `${field} in ${replyLimitIn(options.sampling).field ? "--sampling" : "samplingParams"}`;
    const value = tokens ?? declared.replyLimit;
    this.mostListedReply = field ? undefined : declared.mostListedReply;
    this.mostReply = this.replyLimitIsChosen ? value : (declared.cataloguedReply ?? Number.POSITIVE_INFINITY);
    const statedBy = field ? sampledBy : this.replyLimitIsChosen ? "maxTokens in models.json" : "the catalogue";
    this.declaredReplyLimit = this.replyLimitOf(value, statedBy);
    // As a rule, it bounds Anthropic's thinking too.
    if (tokens) this.adopt("replyLimit", this.declaredReplyLimit);
    if (model.api === "openai-completions" && (field === "max_tokens" || field === "max_completion_tokens"))
      this.adopt("replyLimitField", { value: field, basis: "stated", evidence: sampledBy });
    if (declared.needsThinkingSwitch)
      this.adopt("thinkingSwitch", { value: "unknown", basis: "default", evidence: "--thinking off" });
    if (declared.bindsThinking)
      this.adopt("thinking", { value: "bound", basis: "stated", evidence: "the model's name" });
  }

  get replyLimit(): number {
    return Math.min(this.declaredReplyLimit.value, this.rule("replyLimit") ?? Number.POSITIVE_INFINITY);
  }

  get replyLimitIsChosen(): boolean {
    return this.mostListedReply === undefined;
  }

  /** What the reply limit may rise to. */
  get highestReplyLimit(): number {
    return Math.min(this.mostReply, this.rule("replyLimit") ?? Number.POSITIVE_INFINITY);
  }

  /** The most that a prompt and its reply limit may come to. */
  get room(): number {
    return Math.min(this.window.working.value, this.rule("tokensPerRequest") ?? Number.POSITIVE_INFINITY);
  }

  get bindsThinking(): boolean {
    return this.rule("thinking") === "bound";
  }

  /** The values alone, for shaping a request. */
  get ruleValues(): Partial<ServerRules> {
    return Object.fromEntries(Object.entries(this.rules).map(([name, { value }]) => [name, value]));
  }

  get shown(): ShownBeliefs {
    const { source, ...window } = this.window.working;
    return { window, replyLimit: this.declaredReplyLimit, ...this.rules };
  }

  rule<Name extends keyof ServerRules>(name: Name): ServerRules[Name] | undefined {
    return this.rules[name]?.value;
  }

  /** Replaces whatever was believed of it before. */
  adopt<Name extends keyof ServerRules>(name: Name, belief: Belief<ServerRules[Name]>): void {
    Object.assign(this.rules, { [name]: belief });
  }

  /** What the server lists takes the place of a default, and never of the user's own figure. */
  listReplyLimit(tokens: number, evidence: string): void {
    if (this.mostListedReply === undefined) return;
    this.mostReply = tokens;
    this.declaredReplyLimit = this.replyLimitOf(Math.min(tokens, this.mostListedReply), evidence);
    this.adopt("listedReplyLimit", { value: tokens, basis: "stated", evidence });
  }

  private replyLimitOf(value: number, statedBy: string): Belief<number> {
    const isStated = value >= this.mostReply;
    return { value, basis: isStated ? "stated" : "default", evidence: isStated ? statedBy : "pi's default" };
  }

  drop(name: keyof ServerRules): void {
    delete this.rules[name];
  }

  /** False where no limit on room rests on an inference. */
  dropInferredLimits(): boolean {
    const limitIsInferred = this.rules.replyLimit?.basis === "inferred";
    if (limitIsInferred) this.drop("replyLimit");
    return this.window.dropInferred() || limitIsInferred;
  }

  /** For a server that now refuses what it has answered before. */
  forgetSizesAnswered(): void {
    this.largestTotalTaken = 0;
    this.window.capAnswered(0);
  }

  answered(promptTokens: number, isCounted: boolean, replyTokens: number, replyLimit = 0): void {
    this.largestLimitTaken = Math.max(this.largestLimitTaken, replyLimit);
    this.largestTotalTaken = Math.max(this.largestTotalTaken, promptTokens + replyLimit);
    this.window.answered(promptTokens, isCounted);
    this.longestReply = Math.max(this.longestReply, replyTokens);
    const inferred = LIMITS.filter((name) => this.rules[name]?.basis === "inferred");
    if (inferred.length === 0 && this.window.working.basis !== "inferred") return;
    // A run that keeps within an inferred limit would never meet the answer that contradicts it.
    if (++this.answersToRetest < this.nextRetest) return;
    [this.answersToRetest, this.nextRetest] = [0, this.nextRetest * 2];
    this.window.retest();
    for (const name of inferred) this.drop(name);
  }
}
