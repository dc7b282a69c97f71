import { copyFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import {
  answer,
  FINISHED,
  failure,
  intervention,
  lines,
  pruned,
  report,
  settled,
  toolResult,
  transcript,
  UNPRICED,
  working,
  writeJob,
  writeTrial,
} from "./logs.ts";

test("a job has its interval, mean reward, pass@k and totals", async () => {
  const box = sandbox();
  writeJob(box, "job", { a: [1, 0, 0.5], b: [0, 0, 0], c: [1] });
  writeTrial(box, "job/c__crashed", {
    reward: 0,
    exception: "NonZeroAgentExitCodeError",
    result: { agent_execution: null },
  });

  const { summary } = (await report(box, "job")).jobs[0];
  expect(summary).toMatchObject({
    tasks: 3,
    passRate: 2 / 8,
    meanReward: 2.5 / 8,
    passAtK: [
      { k: 1, rate: expect.closeTo((1 / 3 + 0 + 1 / 2) / 3, 9), tasks: 3 },
      { k: 2, rate: expect.closeTo((2 / 3 + 0 + 1) / 3, 9), tasks: 3 },
      { k: 3, rate: 0.5, tasks: 2 },
    ],
    totals: { tokens: 7 * 3200, cost: 3.5, seconds: 7 * 90, costPerPass: 1.75 },
  });
  expect((await box.exec(["--report", "job"])).stdout).toMatch(
    /^95% interval \d+% to \d+%, over 3 tasks\. Mean reward 0\.313; pass@2 56%; pass@3 50% \(2 tasks\)\.$/m,
  );
});

test("an unknown cost stays unknown, and a free model is free", async () => {
  const box = sandbox();
  const said = (log, totals) => log + lines(settled("finished", "completed", { totals }));
  const jobs = {
    unpriced: [{ log: UNPRICED }],
    mixed: [{ log: FINISHED }, { log: UNPRICED }],
    disowned: [{ log: said(FINISHED, { costKnown: false }) }],
    "two-models": [{ log: FINISHED + UNPRICED }],
    "lost-log": [{ log: FINISHED }, {}],
    free: [{ log: said(UNPRICED, { costKnown: true }) }],
    refused: [{ log: FINISHED }, { log: transcript(failure("401 bad key")) }],
    harbors: [{ log: UNPRICED, result: { agent_result: { cost_usd: 2 } } }],
    estimated: [{ log: said(FINISHED, { costKnown: true, estimated: true }) }],
  };
  for (const [name, trials] of Object.entries(jobs)) {
    for (const [index, trial] of trials.entries()) writeTrial(box, `${name}/a__${index}`, { reward: 1, ...trial });
  }

  const { jobs: read } = await report(box, ...Object.keys(jobs));
  expect(read.map(({ summary: { totals } }) => [totals.cost, totals.costPerPass])).toEqual([
    ...Array(5).fill([null, null]),
    [0, 0],
    [0.5, 0.25],
    [2, 2],
    [0.5, 0.5],
  ]);
  expect(read[0].trials[0]).toMatchObject({ cost: 0, costKnown: false });
  const { stdout } = await box.exec(["--report", "mixed", "estimated"]);
  expect(stdout).toContain("In all: 6.4k tokens, 3m00s, cost unknown for 1 trial and $0.5000 for the rest.");
  expect(stdout).toMatch(/~3\.2k +75% +~\$0\.5000.*Some usage was estimated\./s);
});

test("thirty failing calls read as such, with the interventions of any kind", async () => {
  const box = sandbox();
  const calls = Array(30)
    .fill([working(), toolResult(true)])
    .flat();
  const usage = { input: 400, output: 1, cost: { total: 0.5 } };
  const kinds = [intervention("loop"), intervention("loop"), intervention("diagnosis", { requests: 3, usage })];
  const log = transcript(working(), toolResult(false), ...calls, ...kinds, intervention("__proto__"));
  const file = box.write("run.jsonl", log + lines(settled("max_repeats", "limit")));

  const [trial] = (await report(box, file)).jobs[0].trials;
  expect(trial).toMatchObject({ toolCalls: 31, toolErrors: 30, reason: "max_repeats", turns: 31 });
  expect(trial).toMatchObject({ tokens: { total: 31 * 1100 + 401 }, cost: 31 * 0.25 + 0.5, peakContext: 1000 });
  const { stdout } = await box.exec(["--report", file]);
  expect(stdout).toMatch(/ 31 +30 .* limit +2 loop, 1 diagnosis, 1 __proto__$/m);
});

test("counts the passes that needed a cut, retry or repair, and no others", async () => {
  const box = sandbox();
  const helps = [pruned(9, 3), { type: "auto_retry_start" }, intervention("repair"), intervention("nudge")];
  for (const [index, event] of [...helps, intervention("service")].entries()) {
    writeTrial(box, `job/a__${index}`, { log: transcript(working(), event, answer()), reward: 1 });
  }
  writeTrial(box, "job/a__failed", { log: transcript(working(), pruned(9, 3), answer()), reward: 0 });

  expect((await box.exec(["--report", "job"])).stdout).toContain("Passes that needed a cut, retry or repair: 4 of 5.");
});

describe("the time of a transcript", () => {
  const oneReply = (start, more = {}) =>
    lines(
      { type: "message_end", message: { role: "user", timestamp: start } },
      { type: "message_end", message: { ...answer().message, timestamp: start, ...more } },
    );

  test("runs to the end of the last reply where the log has that, and else is marked as too short", async () => {
    const box = sandbox();
    const start = Date.now() - 200_000;
    box.write(
      "logs/1-ours.jsonl",
      oneReply(start) + lines(settled("finished", "completed", { timestamp: start + 150_000 })),
    );
    box.write("logs/2-successor.jsonl", oneReply(start, { durationMs: 150_000 }));
    box.write("logs/3-copy.jsonl", oneReply(start));

    expect((await report(box, "logs")).jobs[0].trials).toMatchObject([
      { seconds: 150, secondsAtLeast: false },
      { seconds: 150, secondsAtLeast: false },
      { seconds: 0, secondsAtLeast: true },
    ]);
    expect((await box.exec(["--report", "logs"])).stdout).toMatch(/3-copy\.jsonl +- +>0\.0s/);
  });

  test("runs to the last write of the file that the run itself wrote", async ({ skip }) => {
    const box = sandbox();
    const file = box.write("logs/1-original.jsonl", "");
    skip(!statSync(file).birthtimeMs, "this file system keeps no time of creation");
    const start = Date.now() + 1000;
    box.write(file, oneReply(start));
    const touched = join(box.work, "logs/2-touched.jsonl");
    copyFileSync(file, touched);
    utimesSync(file, new Date(), new Date(start + 150_000));
    utimesSync(touched, new Date(), new Date(start + 86_400_000));

    expect((await report(box, "logs")).jobs[0].trials).toMatchObject([
      { seconds: 150, secondsAtLeast: false },
      { seconds: 0, secondsAtLeast: true },
    ]);
  });
});
