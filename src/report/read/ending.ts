/** Why a run ended. pi-headless says so itself; for stock pi it is read from the end of the log. */

import { type Blame, FAILURES, type FailureClass } from "../../shapes/failures.ts";
import type { Ending, TrialEnding } from "../../shapes/report.ts";
import { excerpt } from "./fields.ts";
import type { HarborResult } from "./harbor.ts";
import { type LoggedRun, NAMES_ERROR, type Tail } from "./history.ts";

const ENDING_OF_REASON = new Map<string, Ending>([
  ["finished", "finished"],
  ["deadline", "limit"],
  ["max_turns", "limit"],
  ["max_repeats", "limit"],
  ["max_budget_usd", "limit"],
  ["max_total_tokens", "limit"],
  // This is how Harbor enforces its max_turns.
  ["extension_abort", "limit"],
  ["signal", "cut off"],
  ["stdout_closed", "cut off"],
  ["context_overflow", "overflow"],
  ["provider_error", "provider error"],
  ["broken_reply", "broken reply"],
  ["max_finish_tries", "unmet condition"],
  ["setup_error", "runner error"],
  ["internal_error", "runner error"],
]);

/** For a reason from a later version. */
const ENDING_OF_OUTCOME = new Map<string, Ending>([
  ["completed", "finished"],
  ["limit", "limit"],
  ["aborted", "cut off"],
  ["failed", "other failure"],
]);

export const HARBOR_TIMEOUT = "AgentTimeoutError";

export const FINISHED: TrialEnding = { ending: "finished", cause: "the model finished" };

function cutOff(lastWords: string): TrialEnding {
  const why = NAMES_ERROR.test(lastWords) ? excerpt(lastWords) : "it was killed, or is still running";
  return { ending: "cut off", cause: `the log stops in mid-run: ${why}` };
}

/** A threshold compaction never counts: 0.73.1 starts one only after the run is over, and 1.x goes on after it. */
function orphanedCompaction({ reply, compaction }: Tail): string | undefined {
  if (!compaction || compaction.reason === "threshold") return undefined;
  if (reply?.kind === "overflow") {
    return compaction.state === "failed"
      ? undefined
      : "pi exited without going on from its compaction after an overflow";
  }
  const wasWorking = !reply || reply.kind === "calls" || reply.kind === "aborted";
  return wasWorking ? "a compaction interrupted the task, and pi exited without going on" : undefined;
}

function stockVerdict(tail: Tail, lastWords: string): TrialEnding {
  const orphaned = orphanedCompaction(tail);
  if (orphaned) return { ending: "orphaned compaction", cause: orphaned };
  switch (tail.reply?.kind) {
    case "answer":
      return FINISHED;
    case "overflow":
      return { ending: "overflow", cause: tail.reply.error };
    case "error":
      return { ending: "provider error", cause: tail.reply.error };
    case "aborted":
      return { ending: "limit", cause: "an extension stopped the run" };
    case "length":
      return { ending: "broken reply", cause: "the last reply ran into its token limit" };
    case "empty":
      return { ending: "broken reply", cause: "the last reply held neither an answer nor a tool call" };
    case "calls":
      // A tool may end the loop on purpose.
      return tail.loopEnded ? FINISHED : cutOff(lastWords);
    default:
      return cutOff(lastWords);
  }
}

function endingInLog(run: LoggedRun, { exception, advice }: HarborResult): TrialEnding {
  const { recognised, ours, tail, lastWords } = run;
  // Harbor's time-out does not reach the process, so the log may go on to any ending.
  if (exception === HARBOR_TIMEOUT) return { ending: "limit", cause: "Harbor's time-out for the agent" };
  const recorded = exception && `Harbor recorded ${exception}`;
  if (!recognised && (lastWords || advice)) return { ending: "runner error", cause: excerpt(lastWords) || advice };
  if (!recognised) return { ending: "no log", cause: recorded ?? "the agent has written no log" };
  if (run.isTrajectory) return { ending: "unknown", cause: recorded ?? "a trajectory does not say why its run ended" };
  if (tail.settled) {
    const { reason, outcome, cause } = tail.settled;
    return { ending: ENDING_OF_REASON.get(reason) ?? ENDING_OF_OUTCOME.get(outcome) ?? "runner error", cause };
  }
  if (run.wasKilled) return cutOff(lastWords);
  return ours ? FINISHED : stockVerdict(tail, lastWords);
}

/** These are the model's own, and so do not explain why a trial was left out. */
const OWN_ENDINGS: Ending[] = ["finished", "limit", "broken reply", "unmet condition", "overflow"];

export function verdictOf(run: LoggedRun, result: HarborResult): TrialEnding {
  const { ending, cause } = endingInLog(run, result);
  const { reward, exception } = result;
  if (!exception || !OWN_ENDINGS.includes(ending)) return { ending, cause };
  if (ending === "finished" && reward === null)
    return { ending, cause: `${cause}, and the verifier ended with ${exception}` };
  return {
    ending,
    cause: trialCounts(result, run.tail.settled) ? cause : `${cause}, and Harbor recorded ${exception}`,
  };
}

type Settled = Tail["settled"];

/** A transcript from before `blame` has only the failure. */
export const blameOf = (settled: Settled): Blame | null =>
  (settled?.blame as Blame) || (FAILURES[settled?.failure as FailureClass]?.blame ?? null);

/** Whether a trial's result is the model's own: as Harbor says, or else by the blame in the run's `agent_settled`. */
export function trialCounts({ reward, rewardValid, exception }: HarborResult, settled: Settled): boolean {
  if (rewardValid) return true;
  // With no exception, Harbor only says that there is no reward, as when its verifier is switched off.
  if (exception && (rewardValid === false || reward === null)) return false;
  return (blameOf(settled) ?? "model") === "model";
}
