import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import {
  answer,
  FINISHED,
  failure,
  intervention,
  ORPHANED,
  phase,
  pruned,
  report,
  transcript,
  working,
  writeTrial,
} from "./logs.ts";

test("prints a row for each trial, the pass rate, and the causes", async () => {
  const box = sandbox();
  writeTrial(box, "job/a__1", { log: FINISHED, reward: 1 });
  writeTrial(box, "job/a__2", { log: FINISHED, reward: 0.5 });
  writeTrial(box, "job/b__1", { log: ORPHANED, reward: 0 });
  writeTrial(box, "job/日本語__1", {
    log: transcript(failure("503 loading"), "a warning", "pi-headless: our own"),
    reward: 0,
  });
  box.write("job/result.json", { n_total_trials: 4 });

  const { stdout, stderr, code } = await box.exec(["--report", "job"]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout.split("\n")).toEqual([
    "job (pi 0.73.1, model)",
    "trial      reward   time  turns   peak  prunes  compactions  signs  retries  calls  errors  tokens  cached     cost  ended                interventions",
    "a__1            1  1m30s      2  2,000       0            0      0        0      1       0    3.2k     75%  $0.5000  finished",
    "a__2          0.5  1m30s      2  2,000       0            0      0        0      1       0    3.2k     75%  $0.5000  finished",
    "b__1            0  1m30s      1  1,000       0            0      0        0      1       0    1.1k     75%  $0.2500  orphaned compaction",
    "日本語__1       0  1m30s      0      -       0            0      0        0      0       0       -       -        -  provider error",
    "",
    "Passed 1 of 4 (25%).",
    "  b__1: orphaned compaction: a compaction interrupted the task, and pi exited without going on",
    "  日本語__1: provider error: 503 loading",
    "95% interval 6% to 73%, over 3 tasks. Mean reward 0.375; pass@2 100% (1 task).",
    "In all: 7.5k tokens, 6m00s, $1.25, $1.25 for each pass.",
    "Passes that needed a cut, retry or repair: 0 of 1.",
    "No failure had a cut.",
    "Skipped 1 text line in 日本語__1.",
    "",
    "Where the points went            job  try next",
    "! pi exited during a compaction    1  Run it with -a pi_headless_harbor:PiHeadless.",
    "! Ended by an error that counts    1  Read the trial with --turns.",
    "✕ No cause stands out              1  Read the trial with --turns.",
    "",
  ]);
});

test("compares two jobs task by task", async () => {
  const box = sandbox();
  writeTrial(box, "old/logs__1", { log: ORPHANED, reward: 0 });
  writeTrial(box, "old/logs__2", { log: FINISHED, reward: 1 });
  writeTrial(box, "old/build__1", { log: FINISHED, reward: 0 });
  writeTrial(box, "new/logs__1", { log: FINISHED, reward: 1 });

  const { stdout } = await box.exec(["--report", "old", "new"]);
  expect(stdout.split("\n\n")[0].split("\n")).toEqual([
    "task   old       new",
    "build  ✕    0/1       -",
    "logs   !✓   1/2  ✓    1/1",
  ]);
});

test("uses what Harbor recorded where the log cannot tell", async () => {
  const box = sandbox();
  writeTrial(box, "job/a__slow", { log: transcript(working()), reward: 0, exception: "AgentTimeoutError" });
  writeTrial(box, "job/b__no-sandbox", { exception: "EnvironmentStartTimeoutError" });
  writeTrial(box, "job/c__no-start", { log: 'Error: Unknown provider "x"\n', reward: 0 });
  writeTrial(box, "job/d__no-verdict", { log: FINISHED, exception: "VerifierTimeoutError" });

  const [{ trials, summary }] = (await report(box, "job")).jobs;
  expect(trials).toMatchObject([
    { ending: "limit" },
    { ending: "no log", cause: "Harbor recorded EnvironmentStartTimeoutError" },
    { ending: "runner error", cause: 'Error: Unknown provider "x"' },
    { ending: "finished", exception: "VerifierTimeoutError" },
  ]);
  expect(summary).toMatchObject({ graded: 2, passed: 0, leftOut: 2, failuresNotTheModels: 2 });
  expect(summary.notTheModels).toEqual({ "no log": 1, "verifier error": 1 });
  expect(summary.verifierErrors).toEqual({ VerifierTimeoutError: 1 });
});

test("counts each failure by its cuts, and takes an unknown cut for one without signs", async () => {
  const box = sandbox();
  const cut = transcript(working(), pruned(16_000, 6000), answer());
  writeTrial(box, "job/a__1", { log: FINISHED, reward: 0 });
  for (const reward of [0, 0.5, 1]) writeTrial(box, `job/b__${reward}`, { log: cut, reward });

  const [{ trials, summary }] = (await report(box, "job")).jobs;
  expect(summary.failuresByCuts).toEqual({ noCut: 1, cut: 2, cutWithSigns: 0 });
  expect(trials.map(({ signs }) => signs)).toEqual([[], null, null, null]);
});

test("--turns names the verifier's failed tests, keeps a log's text as text, and takes one trial", async () => {
  const box = sandbox();
  const call = { type: "toolCall", name: "bash", arguments: { command: "echo \x1b[2J sk-0123456789abcdefgh\u202e" } };
  const reply = { type: "message_end", message: { role: "assistant", content: [call, null, { type: "text" }] } };
  const log = transcript(reply, intervention("nudge", { message: "asking again" }), answer());
  for (const name of ["a__1", "a__2"]) writeTrial(box, `job/${name}`, { log, reward: 0 });
  const tests = [
    { name: "test_a", status: "passed" },
    { name: "test_b", status: "failed", message: "It failed", trace: "def test_b():\nE   AssertionError: no file" },
  ];
  box.write("job/a__1/verifier/ctrf.json", { results: { tests } });
  box.write("job/a__2/verifier/ctrf.json", "{");
  box.write("job/a__2/verifier/test-stdout.txt", "1c1\r\n< 42\r\n");

  expect((await box.exec(["--report", "job/a__1", "--turns"])).stdout.split("\n")).toEqual([
    "a__1: reward 0, finished",
    "Failed tests:",
    "  test_b: AssertionError: no file",
    "",
    "turn  tokens  time  call                        result",
    "      prompt: Do it.",
    "   1       -     -  bash echo [redacted]\\u202e  no result",
    "      nudge: asking again",
    "   2   2,000     -  (reply)                     Done.",
    "",
    "Nothing was cut.",
    "",
  ]);
  expect((await box.exec(["--report", "job/a__2", "--turns"])).stdout).toContain("last lines:\n  1c1\n  < 42\n");
  expect(await box.exec(["--report", "job", "--turns"])).toMatchObject({
    code: 1,
    lastError: expect.stringMatching(/--turns takes only one trial.*a__1$/),
  });
});

test("leaves trials without a readable reward out of the pass rate, and says so", async () => {
  const box = sandbox();
  const rewarded = (rewards) => ({ log: FINISHED, result: { verifier_result: { rewards } } });
  writeTrial(box, "job/a__one-reward", rewarded({ accuracy: 1 }));
  writeTrial(box, "job/b__two-rewards", rewarded({ speed: 1, style: 0 }));
  writeTrial(box, "job/c__torn", { log: FINISHED });
  box.write("job/c__torn/result.json", '{"task_name": "c", "verif');
  box.write("job/d__running/agent/pi.txt", transcript(working()));

  const { stdout } = await box.exec(["--report", "job"]);
  expect(stdout).toContain("Passed 1 of 1 (100%); 3 not graded.");
  expect(stdout).toContain('b__two-rewards: not graded: none of its rewards (speed, style) is named "reward"');
  expect(stdout).toContain("c__torn: not graded: its result.json is not valid JSON");
});

test("reads the session where a trial's transcript is empty, and never both", async () => {
  const box = sandbox();
  const session = FINISHED.replaceAll('"message_end"', '"message"');
  writeTrial(box, "job/a__both", { log: FINISHED, reward: 1 });
  writeTrial(box, "job/b__session", { log: "", reward: 1 });
  for (const name of ["a__both", "b__session"]) box.write(`job/${name}/agent/pi/sessions/one.jsonl`, session);

  expect((await report(box, "job")).jobs[0].trials).toMatchObject(Array(2).fill({ turns: 2, ending: "finished" }));
  expect((await report(box, "job/a__both/agent")).jobs[0].trials).toMatchObject([{ turns: 2 }]);
});

test("joins the steps of a multi-step trial in Harbor's order", async () => {
  const box = sandbox();
  const step_results = ["write", "check"].map((step_name) => ({ step_name, agent_execution: phase(10) }));
  writeTrial(box, "job/a__1", { reward: 0, result: { agent_execution: null, step_results } });
  box.write("job/a__1/steps/write/agent/pi.txt", FINISHED);
  box.write("job/a__1/steps/check/agent/pi.txt", ORPHANED);

  const [trial] = (await report(box, "job")).jobs[0].trials;
  expect(trial).toMatchObject({ context: [1000, 2000, 1000], seconds: 20, ending: "orphaned compaction" });
});

test("finds the jobs below a folder, keeps a job's agents apart, and counts a trial given twice once", async () => {
  const box = sandbox();
  writeTrial(box, "jobs/one/a__1", { log: FINISHED, reward: 1 });
  writeTrial(box, "jobs/two/a__1", { log: FINISHED, reward: 1 });
  writeTrial(box, "jobs/two/a__2", { log: FINISHED, reward: 0, result: { agent_info: { name: "other" } } });

  const { jobs } = await report(box, ".", "jobs/one/a__1/");
  expect(jobs.map(({ name, summary }) => [name, summary.trials, summary.passRate])).toEqual([
    ["one", 1, 1],
    ["two (pi 0.73.1, model)", 1, 1],
    ["two (other)", 1, 0],
  ]);
});
