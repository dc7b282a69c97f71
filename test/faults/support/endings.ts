/** What must be true of every run's ending, whatever went wrong on the way. */
import { constants } from "node:os";
import { expect } from "vitest";
import { textOf } from "../../../scripts/scripted/chat.ts";

export const STACK_FRAME = /^\s+at .*:\d+:\d+\)?$/m;

const BRACKETS = ["agent", "turn", "message", "tool_execution", "compaction"];

export const interventions = (run, kind) => run.of("intervention").filter((event) => event.kind === kind);

export const compactionsOf = (run) => run.of("compaction_end").filter((event) => event.result);

/** The whole of a request as text, to look for what the model was told. */
export const toldIn = (request) => request.body.messages.map(textOf).join("\n");

/** Every line is JSON, every start has its end, and the last event agrees with the others and the exit code. */
export function expectSettled(run, ending) {
  expect(run.settled, run.stderr).toMatchObject({ type: "agent_settled", ...ending });
  expect(run.of("agent_settled")).toHaveLength(1);
  expect(run.stdout.endsWith("\n")).toBe(true);
  expect({ code: run.code, signal: run.signal }).toEqual({ code: run.settled.exitCode, signal: null });
  for (const name of BRACKETS) {
    expect(run.of(`${name}_end`).length, `${name}_end for each start`).toBe(run.of(`${name}_start`).length);
  }
  if (run.of("auto_retry_start").length > 0) {
    const retryEvents = run.events.filter((event) => event.type.startsWith("auto_retry_"));
    expect(retryEvents.at(-1).type).toBe("auto_retry_end");
  }
  expect(run.settled.totals).toMatchObject({
    retries: run.of("auto_retry_start").length,
    nudges: interventions(run, "nudge").length,
    loops: interventions(run, "loop").length,
    refusedCalls: interventions(run, "refused_call").length,
    repairs: interventions(run, "repair").length,
    experiments: interventions(run, "diagnosis").reduce((sum, { requests }) => sum + requests, 0),
    commandsLeftRunning: interventions(run, "command_left_running").length,
    services: interventions(run, "service").length,
    prunes: run.of("context_pruned").length,
    compactions: compactionsOf(run).length,
  });
}

export const expectCompleted = (run) =>
  expectSettled(run, { outcome: "completed", reason: "finished", aborted: false, exitCode: 0 });

export const expectLimit = (run, reason) => expectSettled(run, { outcome: "limit", reason, exitCode: 0 });

/** For a run with faults in it, whose outcome at the deadline depends on how much time they took. */
export function expectDeadline(run) {
  const seconds = Number(/^the deadline of (\S+) s was reached/.exec(run.settled.cause)?.[1]);
  expect(seconds, run.settled.cause).toBeGreaterThan(0);
  if (run.settled.totals.lostSeconds > seconds / 10) expectFailed(run, "provider_error", /of it lost/);
  else expectLimit(run, "deadline");
}

export const expectSignalled = (run, signal) =>
  expectSettled(run, {
    outcome: "aborted",
    reason: "signal",
    aborted: true,
    exitCode: 128 + constants.signals[signal],
  });

export function expectFailed(run, reason, cause = /./) {
  expectSettled(run, { outcome: "failed", reason, exitCode: 1 });
  expect(run.settled.cause).toMatch(cause);
  expect(run.lastError).toBe(`pi-headless: ${run.settled.cause}`);
}

/** The run never began: exit 1, with one readable line that says why. */
export function expectRefused(run, ...mentions) {
  expect(run.code, run.stderr).toBe(1);
  expect(run.lastError).toMatch(/^pi-headless: /);
  for (const mention of mentions) expect(run.lastError).toMatch(mention);
  expect(run.stderr).not.toMatch(STACK_FRAME);
}

/** Servers refuse a history in which a call is not followed by exactly its result. */
export function expectPaired({ body }) {
  let waiting = [];
  for (const message of body.messages) {
    if (message.role === "tool") expect(message.tool_call_id).toBe(waiting.shift());
    else {
      expect(waiting, "calls without a result").toEqual([]);
      waiting = (message.tool_calls ?? []).map((call) => call.id);
      for (const call of message.tool_calls ?? []) JSON.parse(call.function.arguments);
    }
  }
  expect(waiting, "calls without a result").toEqual([]);
}
