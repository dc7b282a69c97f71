/** Restartable jobs whose session, or whose commands, are not where the last start had them. */
import { utimesSync } from "node:fs";
import { expect, test } from "vitest";
import { expectCompleted, expectLimit, expectRefused, interventions } from "../faults/support/endings.ts";
import { isRunning, makeReadOnly, pidIn, unprivileged, until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { timesTold } from "./support.ts";

const JOB = ["--restartable", "--session-id", "nightly"];
const hang = () => {};

test("a job whose session cannot be written is refused before it spends anything, unless it has completed", async () => {
  const box = await scenario({ script: [bash("true")] });
  const done = ["--restartable", "--session-id", "done", TASK];
  expectLimit(await box.run([...JOB, "--max-turns", "1", TASK]), "max_turns");
  expectCompleted(await box.run(done));
  box.write("a.txt", "earlier");
  const options = unprivileged(box);
  makeReadOnly(box.sessions);

  for (const id of ["nightly", "new"]) {
    const run = await box.run(["--restartable", "--session-id", id, "--output-last-message", "a.txt", TASK], options);
    expectRefused(run, /--restartable needs a session that can be written.*EACCES/);
  }
  expect([box.server.requests.length, box.read("a.txt")]).toEqual([2, "earlier"]);
  expectCompleted(await box.run(done, options));
});

test("a job that went on in a copy is found there, even if the first file is newer", async () => {
  const foreign = '{"type":"custom","customType":"other","id":"0badf00d","parentId":null}';
  const box = await scenario({ script: [bash(`echo '${foreign}' >> ../sessions/*.jsonl`), bash("true")] });
  const first = await box.run([...JOB, "--max-turns", "2", TASK]);
  expect(first.stderr).toContain("goes on in a copy");
  utimesSync(box.sessionFiles()[0], new Date(), new Date(Date.now() + 60_000));

  expectLimit(await box.run([...JOB, "--max-turns", "2", TASK]), "max_turns");
  expect(box.server.requests).toHaveLength(2);
  for (let start = 0; start < 2; start++) {
    expect((await box.run([...JOB, TASK])).settled).toMatchObject({ answer: "done", jobTotals: { turns: 3 } });
  }
  expect([box.server.requests.length, box.sessionFiles().length]).toEqual([3, 2]);
});

test("a job goes on in the session that an extension opened", async () => {
  const box = await scenario({ script: [{ text: "A plan." }, hang, { text: "Ready." }, hang, { text: "Three." }] });
  const { requests } = box.server;
  const extension = box.extension(`pi.registerCommand("handoff", {
    handler: (_text, ctx) => ctx.newSession({ withSession: (next) => next.sendUserMessage("Carry out the plan.") }),
  });`);
  const args = [...extension, ...JOB, "Make a plan.", "/handoff", TASK];
  for (const sent of [2, 4]) {
    const { child, done } = box.launch(args);
    await until(() => requests.length === sent);
    child.kill("SIGKILL");
    await done;
  }
  const run = await box.run(args);

  expectCompleted(run);
  expect(run.settled).toMatchObject({ answer: "Three.", jobTotals: { starts: 3, turns: 3 } });
  expect(["Make a plan.", "Carry out the plan.", TASK].map((words) => timesTold(requests[4], words))).toEqual([
    0, 1, 1,
  ]);
  expect(box.sessionFiles()).toHaveLength(2);
});

test("a command that a kill left behind is stopped by the next start, and its background job is not", async () => {
  const box = await scenario({ script: [bash("sleep 600 & echo $! > job; echo $$ > pid; sleep 600; :")] });
  const { child, done } = box.launch([...JOB, TASK]);
  const [pid, job] = [await pidIn(box, "pid"), await pidIn(box, "job")];
  await until(() => box.read(box.sessionFiles()[0]).includes(`"pid":${pid}`));
  child.kill("SIGKILL");
  await done;
  expect(isRunning(pid)).toBe(true);
  const run = await box.run([...JOB, TASK]);

  expectCompleted(run);
  expect(interventions(run, "command_stopped")).toMatchObject([{ pid }]);
  expect([isRunning(pid), isRunning(job), box.server.requests.length]).toEqual([false, true, 2]);
});
