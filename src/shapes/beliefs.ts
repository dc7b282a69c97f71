/** What a run holds about its server, as `context_status` shows it. */

export type WindowSource = "option" | "model" | "fallback" | "server" | "refusal" | "truncation";

export interface Belief<Value> {
  value: Value;
  /** "stated" by the user, the catalogue or the server; "inferred" from what the server did; or pi's "default". */
  basis: "stated" | "inferred" | "default";
  evidence: string;
}

/** What the command line, the configuration and the catalogue say about a model. */
export interface ModelFacts {
  /** False where the model's window is only what pi fills in. */
  windowIsStated: boolean;
  /** Undefined where the model's `input` is only what pi fills in. */
  imagesStatedBy: string | undefined;
  /** What pi sends. */
  replyLimit: number;
  /** What the catalogue allows, which may be more. */
  cataloguedReply: number | undefined;
  /** The most that a limit which the server lists may make of it. Undefined where the user has stated one. */
  mostListedReply: number | undefined;
  /** True where the user pointed the model at a server, which may then be asked for its window. */
  ownServer: boolean;
  /** The user asked for no thinking, and pi may not know how to tell this model so. */
  needsThinkingSwitch: boolean;
  /** False where a cost of 0 means only that nobody has said what the model costs. */
  priceIsKnown: boolean;
  /** A router has no price of its own, so only the bill that comes with a reply says what it cost. */
  needsBill: boolean;
  /** The server refuses signed thinking once the history before it has changed. */
  bindsThinking: boolean;
}

/** What a server may turn out to need besides a window. */
export interface ServerRules {
  replyLimit: number;
  /** The most that the server lists for one reply, thinking included. */
  listedReplyLimit: number;
  /** A rate limit that one request alone can exceed. */
  tokensPerRequest: number;
  replyLimitField: "max_tokens" | "max_completion_tokens";
  systemRole: "system";
  roleOrder: "alternating";
  /** Optional fields that pi adds, and that are left out. */
  omittedFields: string[];
  callIds: "renumbered";
  /** A Responses item goes without its id where the reasoning that it came with is gone. */
  itemIds: "dropped";
  /** The older ones become notes. */
  mostImages: number;
  /** Tools that are offered with a plainer schema, and those that are not offered. */
  plainSchemas: string[];
  omittedTools: string[];
  /** Earlier thinking is "bound" to an unedited history, or is "required" all the same. */
  thinking: "bound" | "required";
  finishReason: "omitted";
  /** The field that switches thinking off, where the user has asked for that. */
  thinkingSwitch: "chat_template_kwargs" | "reasoning_effort" | "unknown";
}

export type ShownBeliefs = { window: Belief<number> } & { [Name in keyof ServerRules]?: Belief<ServerRules[Name]> };
