import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import { answer, FINISHED, intervention, report, settled, transcript } from "./logs.ts";
import { ASSERTION, PLANTED, plant, writeLargeJobs } from "./planted.ts";

test("each planted cause is in its group, and a pass with the same log is in none", async () => {
  const box = sandbox();
  for (const [at, trial] of Object.values(PLANTED).entries()) {
    plant(box, `job/t${at}__1`, trial);
    plant(box, `passes/t${at}__1`, { ...trial, reward: 1 });
  }

  const [job, passes] = (await report(box, "job", "passes")).jobs;
  expect(job.trials.map(({ loss }) => loss)).toEqual(Object.keys(PLANTED));
  expect(passes.losses).toMatchObject([{ title: "Left out", trials: 1 }]);
});

test("a reply that was asked for again with more room is no handicap", async () => {
  const box = sandbox();
  const end = settled("finished", "completed", { totals: { cutOffReplies: 1 } });
  plant(box, "job/a__1", { log: transcript(intervention("repair"), answer(), end) });
  plant(box, "job/a__2", { log: transcript(intervention("nudge"), answer(), end) });
  const { trials } = (await report(box, "job")).jobs[0];
  expect(trials.map(({ loss }) => loss)).toEqual(["No cause stands out", "A reply was cut off"]);
});

test("groups are ranked by size, but those that nothing can be done about come last", async () => {
  const box = sandbox();
  const sizes = { "Left out": 5, "No cause stands out": 4, "Stopped by max_turns": 1, "A reply was cut off": 2 };
  for (const [task, [title, size]] of Object.entries(sizes).entries()) {
    for (let at = 0; at < size; at++) plant(box, `job/t${task}__${at}`, PLANTED[title]);
  }

  expect((await box.exec(["--report", "job"])).stdout.split("\n").slice(-6, -1)).toEqual([
    "Where the points went   job  try next",
    "H A reply was cut off     2  Raise --ak max_tokens.",
    "L Stopped by max_turns    1  Raise --ak max_turns.",
    "✕ No cause stands out     4  Read the trial with --turns.",
    "– Left out                5  Fix the cause, and run them again.",
  ]);
});

test("a failed test has its whole assertion, and the only test of a task is no near miss", async () => {
  const box = sandbox();
  plant(box, "job/a__pytest", PLANTED["No cause stands out"]);
  const long = `assert ${"1 + ".repeat(200)}1 == 0`;
  const failed = { name: "test_b", status: "failed", message: "It failed", trace: `def test_b():\nE   ${long}` };
  for (const [name, status] of [
    ["b__one-of-two", "passed"],
    ["c__alone", "skipped"],
  ]) {
    plant(box, `job/${name}`, { log: FINISHED });
    box.write(`job/${name}/verifier/ctrf.json`, { results: { tests: [{ name: "test_a", status }, failed] } });
  }
  plant(box, "job/d__other-output", { log: FINISHED, output: "the secret answer is 42\n" });

  const whole = await report(box, "job");
  expect(whole.jobs[0].trials).toMatchObject([
    { tests: { passed: 1, failed: 2 }, failedTests: [{ message: ASSERTION }, { message: ASSERTION }] },
    { loss: "All tests but one passed", failedTests: [{ name: "test_b", message: long }] },
    { loss: "No cause stands out", tests: { passed: 0, failed: 1 } },
    { tests: null, failedTests: [] },
  ]);
  expect(JSON.stringify(whole)).not.toContain("secret answer");
});

test("three jobs of 89 tasks by 5 take a row for each task and 150 lines at most, unless every trial is asked for", async () => {
  const box = sandbox();
  const jobs = writeLargeJobs(box);

  const lines = (await box.exec(["--report", ...jobs])).stdout.split("\n");
  expect(lines.length).toBeLessThanOrEqual(150);
  expect(lines.slice(1, 90).map((line) => /^(task-\d+)(?: +\S{5} +(?:\d\/\d|-)){3}$/.exec(line)?.[1])).toEqual(
    Array.from({ length: 89 }, (_task, at) => `task-${at + 1}`),
  );
  expect(lines).toContainEqual(expect.stringMatching(/^T Out of time, waiting for the server +0 +0 +\d+ +Run fewer/));
  const { stdout } = await box.exec(["--report", "--all-trials", jobs[0]]);
  expect(stdout.match(/^task-\d+__/gm)).toHaveLength(445);
});
