/** What a run holds about its server, as `context_status` shows it. */

export type WindowSource = "option" | "model" | "fallback" | "server" | "refusal" | "truncation";

export interface Belief<Value> {
  value: Value;
  /** "stated" by the user, the catalogue or the server; "inferred" from what the server did; or pi's "default". */
  basis: "stated" | "inferred" | "default";
  evidence: string;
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
}

export type ShownBeliefs = { window: Belief<number> } & { [Name in keyof ServerRules]?: Belief<ServerRules[Name]> };
