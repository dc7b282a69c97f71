import { execFile } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectLimit, expectSignalled, STACK_FRAME, toldIn } from "./support/endings.ts";
import { isRunning, pidIn, until } from "./support/processes.ts";

describe("a stdin that stays open and silent", () => {
  const waiting = ({ stderr }) => /^pi-headless: .*stdin/m.test(stderr);

  test("is waited for, with a word on stderr, and late input is not lost", async () => {
    const box = await scenario({ script: [] });
    const { child, output, done } = box.launch([TASK], { input: null });
    await until(() => waiting(output));
    expect(output.stderr).toContain("--no-stdin");
    expect(box.server.requests).toEqual([]);
    child.stdin.end("The late half.");

    expectCompleted(await done);
    for (const part of [TASK, "The late half."]) expect(toldIn(box.server.requests[0])).toContain(part);
  });

  test("is bounded by the deadline", async () => {
    const box = await scenario({ script: [] });

    expectLimit(await box.run(["--deadline", "1", TASK], { input: null }), "deadline");
    expect(box.server.requests).toEqual([]);
  });

  test("does not hold up a signal", async () => {
    const box = await scenario({ script: [] });
    const { child, output, done } = box.launch([TASK], { input: null });
    await until(() => waiting(output));
    child.kill("SIGTERM");

    expectSignalled(await done, "SIGTERM");
  });

  test("is skipped by --no-stdin", async () => {
    const box = await scenario({ script: [] });
    const run = await box.run(["--no-stdin", TASK], { input: null });

    expectCompleted(run);
    expect(waiting(run)).toBe(false);
  });
});

describe("a reader that goes away", () => {
  test("stops the run and its command, without a stack trace", async () => {
    const box = await scenario({ script: [bash("echo $$ > command.pid; while :; do echo more; sleep 0.05; done")] });
    const { child, done } = box.launch();
    const pid = await pidIn(box, "command.pid");
    child.stdout.destroy();
    const run = await done;

    expect(run.stderr).not.toMatch(STACK_FRAME);
    expect(run.lastError).toMatch(/^pi-headless: .*stdout/);
    const { data } = box.entries().at(-1);
    expect(data).toMatchObject({ reason: "stdout_closed", exitCode: run.code });
    expect(run.code).not.toBe(0);
    await until(() => !isRunning(pid));
  });

  test("before the first line stops the run too", async () => {
    const box = await scenario({ script: () => bash("true") });
    const { child, done } = box.launch();
    child.stdout.destroy();
    const run = await done;

    expect(run.stderr).not.toMatch(STACK_FRAME);
    expect(run.lastError).toMatch(/^pi-headless: .*stdout/);
  });

  test("from stderr alone does not stop the run", async () => {
    const box = await scenario({ script: [bash("true")] });
    const extension = box.extension(`pi.on("turn_end", () => console.error("a note"));`);
    const { child, done } = box.launch([...extension, TASK]);
    child.stderr.destroy();

    expectCompleted(await done);
  });
});

describe("a stdout that cannot be written", () => {
  /** Runs the built file from a shell script, in which it is "$@". */
  const inShell = (box, script, args) =>
    new Promise((resolve) => {
      const command = ["-c", script, "sh", process.execPath, box.program, ...box.flags, "--no-stdin", ...args];
      execFile("sh", command, { cwd: box.work, env: box.env }, (error, _stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stderr }),
      );
    });

  test("on a full disk stops the run, which names the disk", async () => {
    const box = await scenario({ script: () => bash("true") });
    const run = await inShell(box, '"$@" > /dev/full', [TASK]);

    expect(run).toEqual({ code: 141, stderr: "pi-headless: stdout cannot be written: its disk is full\n" });
  });

  test("fails a run that had finished, even if only the end of its answer is lost", async () => {
    const answer = "word ".repeat(2000);
    const box = await scenario({ script: () => ({ text: answer }) });
    const asText = ["--mode", "text", "--no-session", "--context-window", "128000", TASK];

    expect(await inShell(box, '"$@" > /dev/full', asText)).toEqual({ code: 1, stderr: expect.stringMatching(/disk/) });
    expect(await inShell(box, 'ulimit -f 1; "$@" > answer', asText)).toEqual({
      code: 1,
      stderr: expect.stringMatching(/^pi-headless: stdout cannot be written: .*file too large/),
    });
    expect(await inShell(box, '"$@" > answer', asText)).toEqual({ code: 0, stderr: "" });
    expect(box.read("answer")).toBe(`${answer}\n`);
  });
});

describe("a reader that is slow", () => {
  const TURNS = 100;
  const QUIET_MS = 700;

  /** Starts a run that prints some 20 MB, reads nothing, and returns once the run has stopped asking the model. */
  async function blockedRun() {
    const box = await scenario({ script: Array(TURNS).fill(call("read", { path: "page.txt" })) });
    box.write("page.txt", `${"word ".repeat(20)}\n`.repeat(400));
    const launched = box.launch();
    launched.child.stdout.pause();
    const { requests } = box.server;
    await until(() => requests.length > 0);
    for (let seen = 0; seen < requests.length; await sleep(QUIET_MS)) seen = requests.length;
    return { box, ...launched };
  }

  test("holds the run back, and then gets every event", async () => {
    const { box, child, done } = await blockedRun();
    expect(box.server.requests.length).toBeLessThan(TURNS / 2);
    child.stdout.resume();
    const run = await done;

    expectCompleted(run);
    expect(run.results).toHaveLength(TURNS);
  });

  test("does not hold up a signal", async () => {
    const { box, child } = await blockedRun();
    child.kill("SIGTERM");
    const [code] = await once(child, "exit");

    expect(code).toBe(143);
    expect(box.entries().at(-1)).toMatchObject({ customType: "agent_settled", data: { reason: "signal" } });
  });
});
