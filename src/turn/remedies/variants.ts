/** The requests that a diagnosis sends: controls, a control of the refused size, and the refused one with repairs. */
import { roomToThink } from "../../context/budget.ts";
import { withOwnWords } from "../../context/own-words.ts";
import type { Item } from "../../context/plan.ts";
import { optionalFieldsOf } from "../../server/optional-fields.ts";
import type { ModelRequest } from "../../shapes/attempt.ts";
import type { AgentMessage, Message, SimpleStreamOptions } from "../../shapes/types.ts";
import { sumOf } from "../../util/groups.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { shapeRequest, withReplyLimit } from "../shape.ts";
import type { Experiment } from "./experiments.ts";
import { joinRules, type Repair } from "./repairs.ts";

/** A request with nothing wrong in it. */
export interface Control extends Experiment {
  maxTokens: number;
  /** What it holds of the history, and the same as the estimator counts it. */
  items: Item[];
  counted: AgentMessage[];
}

/** Small enough for any server's limit, and for what any window leaves beside a prompt that it holds. */
const SMALL_REPLY = 256;
/** Padding is more than what it stands for, so that our estimate's error cannot make the request the smaller one. */
const PADDING_FACTOR = 1.3;
const PADDING = "This line only stands in for other text. ";
/** One for each word and the full stop. No tokenizer gives fewer, while our estimate of the line may be too high. */
const PADDING_TOKENS = 9;

const isReply = ({ role }: AgentMessage): boolean => role === "assistant";

const withMessages = (request: ModelRequest, messages: Message[]): ModelRequest => ({
  ...request,
  context: { ...request.context, messages },
});

export class Variants {
  /** The optional fields that pi was seen to add. */
  fieldsSent: string[] = [];
  readonly smallLimit: number;
  readonly lastAnswered: Control | undefined;
  /** The conversation before its first reply. It serves a resumed run, and a server that has changed. */
  readonly opening: Control | undefined;

  constructor(
    private readonly turn: TurnParts,
    private readonly sent: PreparedRequest,
  ) {
    const { lastAnswered: last, beliefs } = sent.measured.state;
    this.smallLimit = roomToThink(sent.request.model) || SMALL_REPLY;
    this.lastAnswered = last && {
      ...last.measured,
      request: shapeRequest(last.request, beliefs.ruleValues),
      maxTokens: last.maxTokens,
    };
    this.opening = this.openingOf(sent);
  }

  /** Whether the refused request is larger than the control, in its prompt or its reply limit. */
  isLargerThan(control: Control): boolean {
    return this.tokensBeyond(control) > 0 || this.sent.maxTokens > control.maxTokens;
  }

  /** The control with plain words to make up the refused request's size, and with its reply limit. */
  padded(control: Control): Experiment {
    const { request, measured, maxTokens } = this.sent;
    const base = this.tokensBeyond(control) >= 0 ? control : (this.opening ?? control);
    const missing = Math.max(0, this.tokensBeyond(base));
    const free = Math.max(0, measured.budget.window - measured.tokens - maxTokens);
    const padding = Math.min(missing * PADDING_FACTOR, missing + free);
    const words = PADDING.repeat(
      Math.ceil(padding / Math.min(PADDING_TOKENS, measured.state.estimator.ofText(PADDING))),
    );
    const { context } = base.request;
    return {
      request: withMessages({ ...request, context }, withOwnWords(context.messages, words)),
      tokens: Math.round(measured.tokens - missing + padding),
    };
  }

  /** Undefined where the refused request's limit is no larger. */
  withSmallLimit({ request, tokens }: Experiment): Experiment | undefined {
    const { smallLimit } = this;
    return smallLimit < this.sent.maxTokens
      ? { request: withReplyLimit(request, smallLimit, smallLimit), tokens }
      : undefined;
  }

  async repaired(repairs: Repair[]): Promise<Experiment> {
    const { request, measured } = this.sent;
    const edited = (item: Item): AgentMessage =>
      repairs.reduce((shown, { edit }) => edit?.({ ...item, shown }) ?? shown, item.shown);
    const changed = repairs.some(({ edit }) => edit) ? await this.holding(measured.items.map(edited)) : this.unchanged;
    const nudge = repairs.find((repair) => repair.nudge)?.nudge;
    const { messages } = changed.request.context;
    const added = joinRules({}, ...repairs.map(({ rules }) => rules));
    const rules = joinRules(measured.state.beliefs.ruleValues, added);
    const shaped = shapeRequest(withMessages(request, nudge ? withOwnWords(messages, nudge) : messages), rules);
    const limited = added.replyLimit ? withReplyLimit(shaped, added.replyLimit, added.replyLimit) : shaped;
    return { request: { ...limited, options: this.notingFields(limited.options) }, tokens: changed.tokens };
  }

  get unchanged(): Experiment {
    return { request: this.sent.request, tokens: this.sent.measured.tokens };
  }

  /** The refused request with these messages in place of its history. */
  async holding(messages: AgentMessage[]): Promise<Experiment> {
    const { request, measured } = this.sent;
    const { estimator, beliefs } = measured.state;
    const removed =
      sumOf(measured.items, ({ shown }) => estimator.ofMessage(shown)) - sumOf(messages, estimator.ofMessage);
    const converted = this.turn.outgoing.convert(await this.turn.port.runContextHooks(messages));
    return {
      request: shapeRequest(withMessages(request, converted), beliefs.ruleValues),
      tokens: Math.round(measured.tokens - removed),
    };
  }

  private openingOf({ request, measured, maxTokens }: PreparedRequest): Control | undefined {
    const { messages } = request.context;
    const firstReply = messages.findIndex(isReply);
    if (firstReply <= 0) return undefined;
    const counted = measured.counted.slice(0, measured.counted.findIndex(isReply));
    const firstItem = measured.items.findIndex(({ source }) => isReply(source));
    return {
      request: withMessages(request, messages.slice(0, firstReply)),
      tokens: Math.round(sumOf(counted, measured.state.estimator.ofMessage)),
      maxTokens,
      items: measured.items.slice(0, Math.max(0, firstItem)),
      counted,
    };
  }

  private tokensBeyond({ counted }: Control): number {
    const { ofMessage } = this.sent.measured.state.estimator;
    return sumOf(this.sent.measured.counted, ofMessage) - sumOf(counted, ofMessage);
  }

  private notingFields(options: SimpleStreamOptions): SimpleStreamOptions {
    const onPayload: SimpleStreamOptions["onPayload"] = (payload, model) => {
      this.fieldsSent = optionalFieldsOf(payload);
      return options.onPayload?.(payload, model);
    };
    return { ...options, onPayload };
  }
}
