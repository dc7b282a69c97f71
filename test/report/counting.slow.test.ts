/** Which trials count, and what the report says of the others. */
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { seeded } from "../../scripts/scripted/samples.ts";
import { FAILURES } from "../../src/shapes/failures.ts";
import { bash, sandbox, scenario, TASK } from "../support/sandbox.ts";
import {
  answer,
  FINISHED,
  lines,
  ORPHANED,
  OUR_STATUS,
  outOfTime,
  report,
  settled,
  spoiled,
  transcript,
  working,
  writeJob,
  writeTrial,
} from "./logs.ts";

const failed = (more) => transcript(working(), settled("provider_error", "failed", more));
const valid = (reward_valid) => ({ result: { reward_valid } });

test("a trial counts as Harbor says, or else by its blame, or else by the table", async () => {
  const box = sandbox();
  const cases = [
    [true, { log: failed({ failure: "setup", blame: "setup" }), exception: "OddError", ...valid(true) }],
    [false, { log: FINISHED, reward: 1, exception: "ApiError", ...valid(false) }],
    [true, { log: ORPHANED, ...valid(true) }],
    [true, { log: ORPHANED }],
    [true, { log: transcript(OUR_STATUS, working()), exception: "NonZeroAgentExitCodeError" }],
    [true, { log: FINISHED, reward: undefined, ...valid(false) }],
    [false, { log: failed({ failure: "of_a_later_version", blame: "server" }) }],
    [true, { log: failed({ failure: "bad_request", blame: "model" }) }],
    [true, { log: failed({ failure: "constructor" }) }],
    ...Object.entries(FAILURES).map(([failure, { blame }]) => [blame === "model", { log: failed({ failure }) }]),
  ];
  for (const [at, [, trial]] of cases.entries()) writeTrial(box, `job/a__${at}`, { reward: 0, ...trial });

  const { trials } = (await report(box, "job")).jobs[0];
  expect(trials.map(({ counts }) => counts)).toEqual(cases.map(([counts]) => counts));
});

test("a job is not told apart from its copy with 15% of the trials spoiled", async () => {
  const box = sandbox();
  const random = seeded(5);
  for (let task = 0; task < 89; task++) {
    const chance = random() * 1.4;
    for (let attempt = 0; attempt < 5; attempt++) {
      const trial = { log: FINISHED, reward: +(random() < chance), ...valid(true) };
      const isSpoiled = ((task * 5 + attempt) * 67) % 445 < 67;
      writeTrial(box, `job/t${task}__${attempt}`, trial);
      writeTrial(box, `copy/t${task}__${attempt}`, isSpoiled ? spoiled() : trial);
      writeTrial(box, `zeroed/t${task}__${attempt}`, isSpoiled ? { ...trial, reward: 0 } : trial);
    }
  }

  const { jobs, differences } = await report(box, "job", "copy", "zeroed");
  expect(differences).toMatchObject([
    { verdict: "not told apart", trialsLeftOut: { a: 0, b: 67 } },
    { verdict: "worse", trialsLeftOut: { a: 0, b: 0 } },
  ]);
  expect(differences[0].sentence).toMatch(/on these 89 shared tasks, with 67 trials of copy left out\.$/);
  const { passed, passRate, meanReward, passRateBounds } = jobs[1].summary;
  expect([passRate, meanReward]).toEqual([passed / 378, passed / 378]);
  expect(passRateBounds).toEqual([jobs[2].summary.passRate, (passed + 67) / 445]);
});

test("says what was left out, and prints a command that runs just those again", async () => {
  const box = sandbox();
  const job = "it's a $job";
  writeJob(box, job, { a: [1, 0] }, { exception: "NonZeroAgentExitCodeError" });
  writeTrial(box, `${job}/b__outage`, spoiled());
  writeTrial(box, `${job}/c__older`, {
    log: failed({ failure: "setup" }),
    reward: 0,
    exception: "NonZeroAgentExitCodeError",
  });
  expect((await report(box, job)).jobs[0].rerun).toBeNull();
  box.write(`${job}/config.json`, {});

  const { stdout } = await box.exec(["--report", job]);
  expect(stdout).toContain("Passed 1 of 2 (50%); 2 left out.");
  expect(stdout).toContain("Had those left out all failed, the pass rate would be 25%; had they all passed, 75%.");
  const command = /run those left out again: (.*)/.exec(stdout)[1];
  const words = execFileSync("bash", ["-c", `harbor() { printf '%s\\n' "$@"; }; ${command}`], { encoding: "utf8" });
  expect(words).toBe(lines("job", "resume", "-p", join(box.work, job), "-f", "ApiInternalServerError"));
  expect(readdirSync(join(box.work, job)).sort()).toEqual(["a__0", "a__1", "b__outage", "config.json"]);
});

test.each([
  [FINISHED, undefined, "finished: the model finished, and the verifier ended with VerifierOutputParseError"],
  [FINISHED, 0, "finished: the model finished, and Harbor recorded VerifierOutputParseError"],
  [outOfTime(1, 1, 1), undefined, "limit: deadline, and Harbor recorded VerifierOutputParseError"],
])("says why a trial is left out where its run's own ending does not: %#", async (log, reward, words) => {
  const box = sandbox();
  writeTrial(box, "job/a__lost", { log, reward, exception: "VerifierOutputParseError", ...valid(false) });
  writeTrial(box, "job/a__fine", { log: FINISHED, reward: 0 });

  const { stdout } = await box.exec(["--report", "job"]);
  expect(stdout.split("\n").filter((line) => line.startsWith("  a__"))).toEqual([`  a__lost: ${words}`]);
});

test("says where the time of trials that ran out of it went, and warns only where two jobs differ much in that", async () => {
  const box = sandbox();
  const inTime = { waitingSeconds: 9, generatingSeconds: 9, toolSeconds: 72 };
  writeJob(box, "calm", { a: [0] }, { log: outOfTime(9, 72, 9) });
  writeJob(box, "alike", { a: [0] }, { log: outOfTime(18, 63, 9) });
  writeJob(
    box,
    "quick",
    { a: [1] },
    { log: transcript(answer(), settled("finished", "completed", { totals: inTime })) },
  );
  writeJob(box, "stock", { a: [0] }, { exception: "AgentTimeoutError" });
  // Harbor stopped this one, so that only its session has the times.
  writeJob(box, "queued", { a: [0] }, { log: transcript(OUR_STATUS, working()), exception: "AgentTimeoutError" });
  const turn = {
    type: "custom",
    customType: "turn_time",
    data: { waitingSeconds: 40.5, generatingSeconds: 4.5, toolSeconds: 0 },
  };
  box.write("queued/a__0/agent/pi/sessions/1.jsonl", transcript(turn, turn));

  const { differences } = await report(box, "calm", "alike", "quick", "stock", "queued");
  expect(differences.map(({ timeWarning }) => timeWarning !== null)).toEqual([false, false, false, true]);
  const { stdout } = await box.exec(["--report", "quick", "queued", "stock"]);
  expect(stdout).toContain("1 trial ran out of time: 90% waiting for the server, 10% generating, 0% in tools.");
  expect(stdout).toContain("1 trial ran out of time: nothing says where it went.");
  expect(stdout).toContain(
    "waiting for the server differs much: 10% in quick (none ran out), and 90% in queued (1 ran out).",
  );
});

test("a killed run's tokens hold its children's and are marked, and a run that ended counts them once", async () => {
  const box = sandbox();
  const child = { type: "child_event", child: "process 7", event: working(49_900) };
  const tokens = { input: 12_725, cacheRead: 38_175, output: 200 };
  const killed = transcript(OUR_STATUS, working(), child);
  const ended = killed + lines(settled("finished", "completed", { totals: { tokens } }));
  for (const [at, log] of [killed, ended, killed + ended].entries()) box.write(`logs/${at}.jsonl`, log);

  expect((await report(box, "logs")).jobs[0].trials).toMatchObject([
    { tokens: { total: 51_100 }, estimated: true },
    { tokens: { total: 51_100 }, estimated: false },
    { tokens: { total: 102_200 }, estimated: true },
  ]);
});

test.each([
  ["was killed", "kill -9 $PPID", [], true],
  ["reached a limit", "true", ["--max-turns", "1"], false],
  ["finished", "true", [], false],
])(
  "a session whose first run %s is marked accordingly once a second has finished",
  async (_how, command, args, marked) => {
    const box = await scenario({ script: [bash(command), { text: "Done." }, { text: "Done again." }] });
    await box.run([...args, TASK]);
    expect((await box.run(["--continue", "Go on."])).settled.reason).toBe("finished");

    expect((await report(box, box.sessions)).jobs[0].trials).toMatchObject([{ ending: "finished", estimated: marked }]);
  },
);
