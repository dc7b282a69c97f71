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
  /** Earlier thinking is "bound" to an unedited history, or is "required" all the same. */
  thinking: "bound" | "required";
  finishReason: "omitted";
}

export type ShownBeliefs = { window: Belief<number> } & { [Name in keyof ServerRules]?: Belief<ServerRules[Name]> };
