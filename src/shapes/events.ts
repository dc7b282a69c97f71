import type { ShownBeliefs, WindowSource } from "./beliefs.ts";
import type { Blame, FailureClass } from "./failures.ts";
import type { AgentSessionEvent, Usage } from "./types.ts";

export type Outcome = "completed" | "limit" | "aborted" | "failed";

/** Why a run ended, for programs. `cause` says the same to people. */
export type EndReason =
  | "finished"
  | "deadline"
  | "max_turns"
  | "max_repeats"
  | "max_budget_usd"
  | "max_total_tokens"
  | "signal"
  | "extension_abort"
  | "stdout_closed"
  | "context_overflow"
  | "provider_error"
  | "broken_reply"
  | "max_finish_tries"
  | "setup_error"
  | "internal_error";

/** Why a model call brought no reply. */
export interface GiveUp {
  reason: EndReason;
  failure: FailureClass;
  cause: string;
}

export const noTokens = () => ({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 });

export type TokenTotals = ReturnType<typeof noTokens>;
export type Totals = ReturnType<typeof emptyTotals>;

/** Counts for this process alone: a resumed session starts from zero. Tokens and cost include summaries. */
export const emptyTotals = () => ({
  turns: 0,
  peakContext: 0,
  tokens: noTokens(),
  cost: 0,
  /** Whether the tokens and the cost hold an estimate, for a request whose usage was not reported in full. */
  estimated: false,
  /** False where a model without a known price answered, so that `cost` says too little. */
  costKnown: true,
  prunes: 0,
  compactions: 0,
  retries: 0,
  nudges: 0,
  loops: 0,
  refusedCalls: 0,
  repairs: 0,
  imagesWithheld: 0,
  /** Replies that ended at their reply limit, whether or not the model then got more room. */
  cutOffReplies: 0,
  /** Requests that diagnoses sent. */
  experiments: 0,
  commandsLeftRunning: 0,
  services: 0,
  /** Time that faults took: failed attempts, waits, experiments and silence. */
  lostSeconds: 0,
  /** From each request of the run's own to its first token, or to its end if none came. */
  waitingSeconds: 0,
  /** From each first token to the end of its reply. */
  generatingSeconds: 0,
  /** While any tool was running, which includes the children that it waited for. */
  toolSeconds: 0,
  /** The part of `tokens` and `cost` that extensions spent: in subagents, in processes, or by requests of their own. */
  children: { requests: 0, tokens: noTokens(), cost: 0 },
});

/** Counts for all the starts of a restartable job. */
export interface JobTotals extends Totals {
  starts: number;
  seconds: number;
}

export interface AgentSettledEvent {
  type: "agent_settled";
  aborted: boolean;
  outcome: Outcome;
  reason: EndReason;
  /** Null unless the outcome is "failed". */
  failure: FailureClass | null;
  /** Both follow from `failure`, by the table in failures.ts. Without one they are null and false. */
  blame: Blame | null;
  retryable: boolean;
  cause: string;
  exitCode: number;
  /** The version of pi that ran. */
  engine: string;
  totals: Totals;
  /** Epoch milliseconds. Replies bear only the time at which they began. */
  timestamp: number;
  /** Both come with --restartable. The answer is null unless the job has completed. */
  jobTotals?: JobTotals;
  answer?: string | null;
}

export interface FinishConditionEvent {
  type: "finish_condition";
  condition: "check" | "schema";
  passed: boolean;
  /** The end of the check's output, or the schema's errors. */
  output: string;
}

/** How many parts of each kind a cut took out of the request. */
export interface Elided {
  results: number;
  arguments: number;
  thinking: number;
  images: number;
  texts: number;
}

/** A part that a prune took out. Its message is the one with this `timestamp`. */
export interface RemovedPart {
  kind: keyof Elided;
  timestamp: number;
  /** For a result or an argument. */
  toolCallId?: string;
  chars: number;
  /** The file that its marker names. */
  path?: string;
}

export interface ContextPrunedEvent {
  type: "context_pruned";
  /** "prune" replaced old parts with markers; "clip" also shortened the newest turn. */
  rung: "prune" | "clip";
  tokensBefore: number;
  tokensAfter: number;
  elided: Elided;
  removed: RemovedPart[];
  /** Tokens for each four characters of the request before the cut. */
  ratio: number;
  window: number;
  ceiling: number;
}

export interface ContextStatusEvent {
  type: "context_status";
  sessionId: string;
  /** The size of the latest answered request; null before the first and after a cut. */
  usage: { tokens: number; percent: number; reported: boolean } | null;
  window: number;
  windowSource: WindowSource;
  beliefs: ShownBeliefs;
  ceiling: number;
  /** The latest request's reply limit, where it was lowered to fit. */
  loweredMaxTokens: number | null;
  priceKnown: boolean;
  queued: boolean;
  compacting: boolean;
  compactions: number;
  lastError: string | null;
}

export type InterventionEvent = { type: "intervention"; message: string } & (
  | { kind: "nudge" | "repair" | "image_withheld" }
  | { kind: "loop"; toolName: string; repeats: number }
  | { kind: "diagnosis"; requests: number; usage: Usage }
  | { kind: "refused_call"; toolName: string }
  | { kind: "time_notice"; secondsLeft: number }
  | { kind: "unfinished_commands"; pids: number[] }
  | { kind: "command_left_running" | "command_stopped" | "service"; pid: number; log: string | null }
);

export interface McpServerEvent {
  type: "mcp_server";
  server: string;
  /** "failed" is a server that did not start. A "disconnected" one is connected again at its next call. */
  status: "connected" | "failed" | "disconnected";
  required: boolean;
  /** The names under which its tools are offered. */
  tools: string[];
  error: string | null;
}

/** An event of a session or a process that an extension started. */
export interface ChildEvent {
  type: "child_event";
  /** "session ID" or "process PID". */
  child: string;
  event: RunEvent;
}

/** `turn` is the replayed turn that it concerns. */
export type ReplayEvent = { type: "replay"; turn: number; message: string } & (
  | { kind: "result_differs" | "not_run"; toolCallId: string; toolName: string }
  | { kind: "handed_over" }
);

export type OwnEvent =
  | ReplayEvent
  | ChildEvent
  | McpServerEvent
  | AgentSettledEvent
  | ContextPrunedEvent
  | ContextStatusEvent
  | FinishConditionEvent
  | InterventionEvent;

/** Every line of stdout in JSON mode, after pi's session header. */
export type RunEvent = AgentSessionEvent | OwnEvent;

export type Emit = (event: RunEvent) => void;

/** `customType` of the session entries that we add. The data is the event without its `type`. */
export const PRUNE_ENTRY = "context_pruned";
export const SETTLED_ENTRY = "agent_settled";
/** The pi that a session was begun on. The newer pi's sessions show that by their system messages, and need none. */
export const ENGINE_ENTRY = "engine";
/** The state of a restartable job. */
export const JOB_ENTRY = "job_state";
