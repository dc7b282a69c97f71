import { describe, expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import {
  AGENT_END,
  aborted,
  answer,
  failure,
  OUR_STATUS,
  PROMPT,
  report,
  reportOnLog,
  settled,
  transcript,
  working,
  writeTrial,
} from "./logs.ts";

const started = (reason) => ({ type: "compaction_start", reason });
const ended = (reason, more) => ({ type: "compaction_end", reason, aborted: false, willRetry: false, ...more });
const SUMMARY = { result: { tokensBefore: 30_000, estimatedTokensAfter: 9000, usage: { input: 500, output: 50 } } };
const TOO_LONG = failure("400: request (34028 tokens) exceeds the available context size (32768 tokens)");

const endingOf = async (records) => (await reportOnLog(sandbox(), transcript(working(), ...records))).ending;

describe("events in the order that the newer pi prints them", () => {
  const piSettled = (wasAborted) => ({ type: "agent_settled", aborted: wasAborted });
  const abort = [aborted(), AGENT_END, piSettled(true)];

  test.each([
    ["an answer", "finished", [answer(), AGENT_END, piSettled(false)]],
    ["ctx.abort()", "limit", abort],
    ["ctx.compact()", "orphaned compaction", [...abort, started("manual"), ended("manual", SUMMARY)]],
    [
      "ctx.compact() with nothing to compact",
      "orphaned compaction",
      [...abort, started("manual"), ended("manual", { errorMessage: "Compaction failed" })],
    ],
    ["a settled error", "provider error", [failure("503: loading"), AGENT_END, piSettled(false)]],
    ["a recovered overflow", "finished", [TOO_LONG, started("overflow"), ended("overflow", SUMMARY), answer()]],
    [
      "an overflow whose compaction fails",
      "overflow",
      [TOO_LONG, started("overflow"), ended("overflow", { errorMessage: "Recovery failed" }), piSettled(false)],
    ],
    ["a kill during a compaction between turns", "cut off", [started("threshold")]],
  ])("%s ends as %s", async (_name, ending, records) => {
    expect(await endingOf(records)).toBe(ending);
  });

  test("a compaction is counted and marked, and its tokens are added", async () => {
    const log = transcript(working(1000), started("threshold"), ended("threshold", SUMMARY), answer(2000));
    expect(await reportOnLog(sandbox(), log)).toMatchObject({
      compactions: 1,
      tokens: { total: 1100 + 550 + 2100 },
      marks: [{ kind: "compaction", afterTurn: 1, text: "30,000 to 9,000 tokens" }],
    });
  });
});

test.each([
  ["a kill during a command", "cut off", []],
  ["a kill during a second prompt", "cut off", [answer(), AGENT_END, PROMPT]],
  ["a tool that ends the loop", "finished", [AGENT_END]],
  ["a kill of pi-headless during a compaction", "cut off", [OUR_STATUS, started("manual")]],
  ["a signal to pi-headless", "cut off", [{ type: "agent_settled", reason: "signal", cause: "SIGTERM" }]],
  ["a reason from a later version", "runner error", [{ type: "agent_settled", reason: "constructor" }]],
  ["a rate limit that speaks of tokens", "provider error", [failure("429 Too many tokens, please wait")]],
  ["a cache that other clients filled", "provider error", [failure("500 Context size has been exceeded.")]],
])("%s ends as %s", async (_name, ending, records) => {
  expect(await endingOf(records)).toBe(ending);
});

test("each of our reasons has its ending, and one from a later version goes by its outcome", async () => {
  const box = sandbox();
  const cases = [
    [settled("max_repeats", "limit"), "limit"],
    [settled("max_budget_usd", "limit"), "limit"],
    [settled("max_total_tokens", "limit"), "limit"],
    [settled("max_finish_tries", "failed", { failure: "unmet_condition" }), "unmet condition"],
    [settled("max_joules", "limit"), "limit"],
    [settled("answered_before", "completed"), "finished"],
    [settled("power_cut", "aborted"), "cut off"],
    [settled("eclipse", "failed"), "other failure"],
    [{ type: "finish_condition", condition: "check", passed: false }, "cut off"],
  ];
  for (const [index, [last]] of cases.entries()) {
    writeTrial(box, `job/a__${index}`, { log: transcript(OUR_STATUS, answer(), last), reward: 0 });
  }

  const { trials, summary } = (await report(box, "job")).jobs[0];
  expect(trials.map((trial) => trial.ending)).toEqual(cases.map(([, ending]) => ending));
  expect(trials[3]).toMatchObject({ reason: "max_finish_tries", failure: "unmet_condition" });
  expect(summary.notTheModels).toEqual({});
});

test("a crash is quoted by its error, not by the stack below it", async () => {
  const log = transcript(working(), "FATAL ERROR: JavaScript heap out of memory", " 1: 0xb8d0a3 node::Abort()");
  expect(await reportOnLog(sandbox(), log)).toMatchObject({
    ending: "cut off",
    cause: "the log stops in mid-run: FATAL ERROR: JavaScript heap out of memory",
  });
});
