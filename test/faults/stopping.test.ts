import { describe, expect, test } from "vitest";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import {
  expectCompleted,
  expectDeadline,
  expectLimit,
  expectPaired,
  expectSignalled,
  toldIn,
} from "./support/endings.ts";
import { FILLING_WINDOW, NO_PRUNING } from "./support/history.ts";
import { hasLine, isRunning, pidIn, until } from "./support/processes.ts";
import { httpError, repeatUntilClosed, textChunk } from "./support/replies.ts";

const endlessReply = { text: "On", ending: (response) => repeatUntilClosed(response, textChunk(" and on")) };
const printed = (type) => (_box, stdout) => stdout.includes(`"type":"${type}"`);

/** States that a run never leaves by itself, and how to tell that it got there. */
const STUCK = {
  "the wait for a reply": { options: { script: [() => {}] }, reached: (box) => box.server.requests.length > 0 },
  "a reply": { options: { script: [endlessReply] }, reached: (box) => box.server.requests.length > 0 },
  "a command": {
    options: { script: [bash("trap '' TERM INT HUP; sleep 300 & echo $! > command.pid; wait")] },
    reached: (box) => hasLine(box, "command.pid"),
  },
  "a retry wait": {
    options: { script: [httpError(429, "Slow down", { "retry-after": "300" })] },
    reached: printed("auto_retry_start"),
  },
  "a compaction": {
    options: { ...FILLING_WINDOW, summary: (_request, step) => (step === 0 ? endlessReply : { text: "A summary." }) },
    args: NO_PRUNING,
    reached: (box) => box.server.requests.some((request) => request.isSummary),
  },
};

/** Nothing is left running, the session says how the run ended, and the task can be taken up again. */
async function expectCleanStop(box, run) {
  if (hasLine(box, "command.pid")) {
    const pid = await pidIn(box, "command.pid");
    await until(() => !isRunning(pid));
  }
  const { outcome, reason } = run.settled;
  expect(box.entries().at(-1)).toMatchObject({ customType: "agent_settled", data: { outcome, reason } });
  expect(run.settled.totals.compactions).toBe(0);

  expectCompleted(await box.run(["--continue", "Go on."]));
  expect(toldIn(box.server.requests.at(-1))).toContain(TASK);
  expectPaired(box.server.requests.at(-1));
}

describe("--deadline", () => {
  test.for(Object.keys(STUCK))("stops the run in the middle of %s", async (state) => {
    const { options, args = [], reached } = STUCK[state];
    // A loaded machine may need a longer deadline to get as far.
    for (const seconds of [1.5, 4, 12, 40]) {
      const box = await scenario(options);
      const run = await box.run([...args, "--deadline", String(seconds), "--stall-timeout", "0", TASK]);
      expectDeadline(run);
      if (reached(box, run.stdout)) return expectCleanStop(box, run);
    }
    expect.unreachable(`the run never got to ${state}`);
  });

  test("that has passed before the first request still ends with agent_settled", async () => {
    const box = await scenario({ script: [] });

    expectLimit(await box.run([TASK], { env: { PI_HEADLESS_DEADLINE: "0.001" } }), "deadline");
  });

  test.for(["0", "3600", "99999999"])("of %s neither stops nor holds a short run", async (seconds) => {
    const box = await scenario({ script: [bash("sleep 0.1")] });

    expectCompleted(await box.run(["--deadline", seconds, TASK]));
  });
});

describe("a signal", () => {
  test.for([
    ...Object.keys(STUCK).map((state) => ["SIGTERM", state]),
    ["SIGINT", "a command"],
    ["SIGINT", "a compaction"],
    ["SIGHUP", "a command"],
    ["SIGHUP", "a compaction"],
  ])("%s stops the run in the middle of %s", async ([signal, state]) => {
    const { options, args = [], reached } = STUCK[state];
    const box = await scenario(options);
    const { child, output, done } = box.launch([...args, TASK]);
    await until(() => reached(box, output.stdout));
    child.kill(signal);
    const run = await done;

    expectSignalled(run, signal);
    await expectCleanStop(box, run);
  });

  test("keeps its exit code under --exit-zero", async () => {
    const box = await scenario({ script: [endlessReply] });
    const { child, done } = box.launch(["--exit-zero", TASK]);
    await until(() => box.server.requests.length > 0);
    child.kill("SIGTERM");

    expectSignalled(await done, "SIGTERM");
  });
});

describe("--max-turns", () => {
  const forever = (_request, step) => bash(`echo ${step} >> turns`);

  test("lets the last turn's commands finish, and asks for no more", async () => {
    const box = await scenario({ script: forever });
    const run = await box.run(["--max-turns", "3", TASK]);

    expectLimit(run, "max_turns");
    expect(box.read("turns")).toBe("0\n1\n2\n");
    expect(box.server.requests).toHaveLength(3);
    expect(run.settled.totals.turns).toBe(3);
  });

  test("is no limit for a model that finishes on the last turn", async () => {
    const box = await scenario({ script: [bash("true"), { text: "done" }] });

    expectCompleted(await box.run(["--max-turns", "2", TASK]));
  });

  test("counts across prompts", async () => {
    const box = await scenario({ script: [] });
    const run = await box.run(["--max-turns", "2", "One.", "Two.", "Three."]);

    expectLimit(run, "max_turns");
    expect(box.server.requests).toHaveLength(2);
  });

  test("does not count retries", async () => {
    const busy = httpError(503, "Busy");
    const box = await scenario({ script: [busy, busy, bash("true"), busy, bash("true"), bash("true")] });
    const run = await box.run(["--max-turns", "2", TASK]);

    expectLimit(run, "max_turns");
    expect(run.settled.totals).toMatchObject({ turns: 2, retries: 3 });
    expect(run.results).toHaveLength(2);
  });

  test("stops a command that was left running", async () => {
    const box = await scenario({ script: [bash("echo $$ > command.pid; exec sleep 300")] });
    const run = await box.run(["--max-turns", "1", "--bash-timeout", "1", TASK]);

    expectLimit(run, "max_turns");
    expect(run.settled.totals.commandsLeftRunning).toBe(1);
    await expectCleanStop(box, run);
  });

  test("does not wait for a compaction that is due after the last turn", async () => {
    const rehearsal = await scenario(FILLING_WINDOW);
    await rehearsal.run([...NO_PRUNING, TASK]);
    const turns = rehearsal.server.requests.findIndex((request) => request.isSummary);
    expect(turns).toBeGreaterThan(0);

    const box = await scenario({ ...FILLING_WINDOW, summary: () => endlessReply });
    expectLimit(await box.run([...NO_PRUNING, "--max-turns", String(turns), TASK]), "max_turns");
  });

  test("does not wait for a compaction that an extension asks for in the last turn", async () => {
    const box = await scenario({ ...FILLING_WINDOW, summary: () => endlessReply });
    const extension = box.extension(
      `pi.on("turn_end", (event, ctx) => { if (event.turnIndex === 2) ctx.compact(); });`,
    );

    expectLimit(await box.run([...extension, "--max-turns", "3", TASK]), "max_turns");
  });
});
