import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isSameTask } from "../../src/run/job/task.ts";
import { expectCompleted, expectFailed, expectLimit, expectRefused } from "../faults/support/endings.ts";
import { pidIn, until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { timesTold, tokensOf, verdicts } from "./support.ts";

const JOB = ["--restartable", "--session-id", "nightly"];
const hang = () => {};

async function killWhen(box, args, isDue) {
  const { child, done } = box.launch(args);
  await isDue();
  child.kill("SIGKILL");
  await done;
}

test("a job goes on after kills in a request and in the check, then repeats its answer", async () => {
  const box = await scenario({ script: [{ text: "Ready." }, hang, { text: "Three." }] });
  const { requests } = box.server;
  const check = "test -f pid || { echo $$ > pid; exec sleep 600; }";
  const args = [...JOB, "--finish-check", check, "--output-last-message", "a.txt", "Get ready.", TASK];
  await killWhen(box, args, () => until(() => requests.length === 2));
  await killWhen(box, args, () => pidIn(box, "pid"));
  const run = await box.run(args);

  expectCompleted(run);
  expect(verdicts(run)).toEqual(["check true"]);
  expect(requests).toHaveLength(3);
  expect([timesTold(requests[2], "Get ready."), timesTold(requests[2], TASK)]).toEqual([1, 1]);
  const { totals, jobTotals } = run.settled;
  expect(totals).toMatchObject({ turns: 0, tokens: { total: 0 }, estimated: false });
  expect(jobTotals).toMatchObject({ starts: 3, turns: 2, estimated: true });
  expect(jobTotals.tokens.total / tokensOf(requests)).toBeCloseTo(1, 1);

  rmSync(join(box.work, "a.txt"));
  const entries = box.entries();
  const [again, text] = [await box.run(args), await box.run(["--mode", "text", ...args])];
  expectCompleted(again);
  expect(again.settled).toMatchObject({ answer: "Three.", jobTotals });
  expect([text.code, text.stdout, box.read("a.txt")]).toEqual([0, "Three.\n", "Three.\n"]);
  expectRefused(await box.run([...JOB, "Another task."]), /'nightly' is a job with other prompts/);
  expect([requests.length, box.entries()]).toEqual([3, entries]);
});

test("turns and tokens count across starts, and a higher limit lets the job go on", async () => {
  const script = [bash("echo $$ > pid; exec sleep 600"), bash("echo 1"), bash("echo 2")];
  const box = await scenario({ script });
  const { requests } = box.server;
  await killWhen(box, [...JOB, TASK], () => pidIn(box, "pid"));

  expectLimit(await box.run([...JOB, "--max-turns", "2", TASK]), "max_turns");
  expectLimit(await box.run([...JOB, "--max-total-tokens", `${tokensOf(requests)}`, TASK]), "max_total_tokens");
  expect(requests).toHaveLength(2);
  const run = await box.run([...JOB, "--max-total-tokens", "100000", TASK]);
  expectCompleted(run);
  expect(run.settled.jobTotals).toMatchObject({ turns: 4, estimated: false, tokens: { total: tokensOf(requests) } });
});

test("the time of a start that was killed in a long command counts towards the deadline", async () => {
  const box = await scenario({ script: [bash("echo $$ > pid; exec sleep 600")] });
  const clock = () => box.entries().findLast(({ customType }) => customType === "job_state").data.totals.seconds;
  await killWhen(box, [...JOB, "--deadline", "100", TASK], async () => {
    await pidIn(box, "pid");
    const began = clock();
    await until(() => clock() > began + 1);
  });
  const spent = clock();
  const run = await box.run([...JOB, "--deadline", `${spent}`, TASK]);

  expectLimit(run, "deadline");
  expect(box.server.requests).toHaveLength(1);
});

test("tries and repeats that are used up stay so", async () => {
  const box = await scenario({ script: (request) => (timesTold(request, "Loop.") ? bash("true") : { text: "done" }) });
  const tries = [...JOB, "--finish-check", "false", "--max-finish-tries", "1", TASK];
  const repeats = ["--restartable", "--session-id", "loop", "--max-repeats", "3", "Loop."];
  const sent = [];
  for (let start = 0; start < 2; start++) {
    expectFailed(await box.run(tries), "max_finish_tries");
    expectLimit(await box.run(repeats), "max_repeats");
    sent.push(box.server.requests.length);
  }

  expect(sent[1]).toBe(sent[0]);
});

test("a job may edit a file that is attached to it, but the user may not", async () => {
  const box = await scenario({ script: [bash("echo done >> todo.md")] });
  box.write("todo.md", "count\n");
  const args = [...JOB, "@todo.md", TASK];

  expectCompleted(await box.run(args));
  expectCompleted(await box.run(args));
  box.write("todo.md", "something else\n");
  expectRefused(await box.run(args), /other prompts or attached files/);
  expect(box.server.requests).toHaveLength(2);
});

test("after a kill, only a change to an attached file is taken for the job's own", () => {
  const first = { prompts: "p", words: "w", files: "f" };

  expect(isSameTask(first, { prompts: "q", words: "w", files: "g" }, undefined)).toBe(true);
  expect(isSameTask(first, { prompts: "q", words: "x", files: "g" }, undefined)).toBe(false);
  expect(isSameTask(first, { prompts: "q", words: "w", files: "f" }, undefined)).toBe(false);
});

test("--restartable needs a session of its own", async () => {
  const box = await scenario({ script: [] });
  await box.run(["--session-id", "nightly", TASK]);

  expectRefused(await box.run([...JOB, TASK]), /was not started with --restartable/);
  expectRefused(await box.run(["--restartable", TASK]), /needs a --session-id/);
  expectRefused(await box.run([...JOB, "--no-session", TASK]), /--no-session/);
  expect(box.server.requests).toHaveLength(1);
});
