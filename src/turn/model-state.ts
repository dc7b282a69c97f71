import type { Options } from "../config/options.ts";
import { type Budget, budgetFor, roomToThink } from "../context/budget.ts";
import type { Item } from "../context/plan.ts";
import { TokenEstimator } from "../context/token-estimator.ts";
import type { SessionConfig } from "../engine/port.ts";
import { Beliefs } from "../server/beliefs.ts";
import { PROBED_APIS, Prober } from "../server/probe.ts";
import type { ModelRequest } from "../shapes/attempt.ts";
import type { AgentMessage, Api, Model } from "../shapes/types.ts";
import { shapeModel } from "./shape.ts";

/** What a request holds, and its size. */
export interface Measures {
  items: Item[];
  /** The items after the extensions' `context` hooks: what is sent. */
  outgoing: AgentMessage[];
  /** The same for the estimator, behind one message that stands for the system prompt and the tools. */
  counted: AgentMessage[];
  tokens: number;
  /** Tokens besides the items. */
  overhead: number;
  /** The overhead and the task. */
  floor: number;
  budget: Budget;
}

/** One model in one session: the run's beliefs about its server, and how it counts this session's tokens. */
export interface ModelState {
  /** With the settings that its server is believed to need. */
  readonly model: Model<Api>;
  beliefs: Beliefs;
  /** None for a server that is not asked about itself. */
  prober: Prober | undefined;
  estimator: TokenEstimator;
  lastAnswered?: { request: ModelRequest; measured: Measures; maxTokens: number };
  /** The provider's refusal of a summary on grounds of policy. The conversation is not sent to it again. */
  refusal?: string;
  /** The messages whose images have been reported as withheld. */
  withheld: Set<string>;
  /** `floor` is what no cut can remove. */
  budget(floor: number): Budget;
}

/** In place, since pi's `read` and the extensions go by the session's own model, as the providers do. */
function setImageInput(model: Model<Api>, takesImages: boolean): void {
  if (model.input.includes("image") === takesImages) return;
  model.input = takesImages ? [...model.input, "image"] : model.input.filter((kind) => kind !== "image");
}

export class ModelStates {
  private readonly states = new Map<string, ModelState>();

  constructor(
    private readonly config: SessionConfig,
    private readonly options: Options,
    private readonly beliefs: Map<string, Beliefs>,
    private readonly closed: AbortSignal,
  ) {}

  of(model: Model<Api>): ModelState {
    const key = `${model.provider}/${model.id}/${model.baseUrl}`;
    const state = this.states.get(key) ?? this.create(model, key);
    this.states.set(key, state);
    setImageInput(model, state.beliefs.images.value);
    return state;
  }

  private create(model: Model<Api>, key: string): ModelState {
    const { config, options } = this;
    const facts = config.factsAbout(model);
    const beliefs = this.beliefs.get(key) ?? new Beliefs(model, facts, options);
    this.beliefs.set(key, beliefs);
    const isProbed = options.contextGuard && options.windowProbe && facts.ownServer && PROBED_APIS.includes(model.api);
    return {
      get model() {
        return shapeModel(model, beliefs.ruleValues);
      },
      beliefs,
      prober: isProbed ? new Prober(model, beliefs, () => config.headersFor(model), this.closed) : undefined,
      estimator: new TokenEstimator(),
      withheld: new Set(),
      budget(floor) {
        const { room: window, replyLimit, longestReply } = beliefs;
        const thinkingRoom = config.thinkingLevel === "off" ? 0 : roomToThink(model);
        return budgetFor({ ...options, window, replyLimit, longestReply, thinkingRoom, floor });
      },
    };
  }
}
