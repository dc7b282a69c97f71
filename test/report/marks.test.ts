/** What a report points out about how a job was set up. */
import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import { answer, report, settled, transcript, writeJob, writeTrial } from "./logs.ts";

const status = (windowSource, window) => ({ type: "context_status", windowSource, window });
const finishedOn = (engine) => transcript(answer(), settled("finished", "completed", { engine }));

test("a window that stayed assumed is marked, and a failed install gives its advice without the command's output", async () => {
  const box = sandbox();
  const failed = (exception_message) => ({
    result: { exception_info: { exception_type: "RuntimeError", exception_message } },
  });
  writeTrial(box, "job/a__assumed", { log: transcript(status("fallback", 128_000), answer()) });
  writeTrial(box, "job/b__learned", {
    log: transcript(status("fallback", 128_000), status("refusal", 9000), answer()),
  });
  writeTrial(box, "job/c__no-node", failed("pi-headless: Pass --ak node_binary=FILE.\nCommand failed: curl"));
  writeTrial(box, "job/d__other", failed("Command failed: curl\npi-headless: as a tool printed it"));

  const { stdout } = await box.exec(["--report", "job"]);

  expect(stdout.match(/.*only assumed/g)).toEqual(["a__assumed: the window of 128,000 tokens was only assumed"]);
  expect(stdout).toContain("c__no-node: runner error: Pass --ak node_binary=FILE.\n");
  expect(stdout).toContain("d__other: no log: Harbor recorded RuntimeError\n");
  expect(stdout).not.toContain("curl");
});

test("a verdict says so where the jobs ran on different pis, stock pi's included", async () => {
  const box = sandbox();
  writeJob(box, "stock", { task: [0] });
  writeJob(box, "same", { task: [1] }, { log: finishedOn("0.73.1") });
  writeJob(box, "other", { task: [1] }, { log: finishedOn("1.11.0") });

  const [same, other] = (await report(box, "stock", "same", "other")).differences;

  expect(same.sentence).toMatch(/for that task alone\.$/);
  expect(other.sentence).toMatch(/They ran on different pis, 0\.73\.1 and 1\.11\.0, which alone can move a score\.$/);
});
