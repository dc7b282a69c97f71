import { constants } from "node:os";
import { sourceStack } from "../output/stack.ts";
import { writeErr } from "../output/streams.ts";
import type { AgentSettledEvent, EndReason, Outcome, Totals } from "../shapes/events.ts";
import { FAILURES, type FailureClass } from "../shapes/failures.ts";
import { messageOf } from "../util/errors.ts";

export interface Ending {
  reason: EndReason;
  cause: string;
  /** Needed only where the reason does not imply it. */
  failure?: FailureClass;
  signal?: NodeJS.Signals;
}

const OUTCOMES: Record<EndReason, Outcome> = {
  finished: "completed",
  deadline: "limit",
  max_turns: "limit",
  max_repeats: "limit",
  max_budget_usd: "limit",
  max_total_tokens: "limit",
  signal: "aborted",
  extension_abort: "aborted",
  stdout_closed: "aborted",
  context_overflow: "failed",
  provider_error: "failed",
  broken_reply: "failed",
  max_finish_tries: "failed",
  setup_error: "failed",
  internal_error: "failed",
};

/** The failures after which stock pi exits 0. */
const MODEL_ERRORS: EndReason[] = ["context_overflow", "provider_error", "broken_reply"];

export const FINISHED: Ending = { reason: "finished", cause: "the model finished" };

/** For a bug, ours or an extension's. The stack goes to stderr. */
export function crashed(error: unknown): Ending {
  writeErr(`${sourceStack(error)}\n`);
  return {
    reason: "internal_error",
    cause: `${messageOf(error)}; report this bug of pi-headless or an extension, with the stack on stderr`,
  };
}

export function settledEvent(ending: Ending, totals: Totals, exitZero: boolean): Omit<AgentSettledEvent, "engine"> {
  const { reason, cause, signal } = ending;
  const outcome = OUTCOMES[reason];
  const fails = outcome === "failed" && !(exitZero && MODEL_ERRORS.includes(reason));
  const exitCode = signal ? 128 + constants.signals[signal] : Number(fails);
  const failure = outcome === "failed" ? (ending.failure ?? (reason === "setup_error" ? "setup" : "internal")) : null;
  return {
    type: "agent_settled",
    aborted: outcome === "aborted",
    outcome,
    reason,
    failure,
    ...(failure ? FAILURES[failure] : { blame: null, retryable: false }),
    cause,
    exitCode,
    totals,
    timestamp: Date.now(),
  };
}
