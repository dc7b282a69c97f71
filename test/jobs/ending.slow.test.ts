import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { expectCompleted, expectLimit, interventions } from "../faults/support/endings.ts";
import { hasLine, pidIn, until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { timesTold, verdicts } from "./support.ts";

const NOTE = "are still running";
const LEAVE = ["--bash-timeout", "0.3"];
const DONE = { text: "Done." };
/** Runs until a file named `go` exists. */
const BUILD = bash("echo $$ > pid; until test -f go; do sleep 0.1; done; touch built");
const kinds = (run) => run.of("intervention").map(({ kind }) => kind);

describe("a model that finishes while a command is left running", () => {
  test("is told once, and what it then leaves is stopped before the check", async () => {
    const box = await scenario({ script: [BUILD, DONE, { text: "Done, really." }] });
    const check = 'case $(ps -o stat= -p "$(cat pid)") in "" | Z*) ;; *) false ;; esac';
    const run = await box.run([...LEAVE, "--finish-check", check, "--output-last-message", "a.txt", TASK]);
    const pid = await pidIn(box, "pid");

    expectCompleted(run);
    expect(kinds(run)).toEqual(["command_left_running", "unfinished_commands", "command_stopped"]);
    expect(run.of("intervention").slice(1)).toMatchObject([{ pids: [pid] }, { pid }]);
    expect(verdicts(run)).toEqual(["check true"]);
    expect(box.server.requests.map((request) => timesTold(request, NOTE))).toEqual([0, 0, 1]);
    expect(textOf(box.server.requests[2].body.messages.at(-1))).toContain(`process ${pid}, \`echo $$ > pid;`);
    expect(box.read("a.txt")).toBe("Done, really.\n");
  });

  test("may wait for it, also in a run that is no job", async () => {
    const wait = bash('touch go; while kill -0 "$(cat pid)"; do sleep 0.05; done', { timeout: 60 });
    const box = await scenario({ script: [BUILD, DONE, wait, DONE] });
    const run = await box.run([...LEAVE, TASK]);

    expectCompleted(run);
    expect(kinds(run)).toEqual(["command_left_running", "unfinished_commands"]);
    expect(existsSync(join(box.work, "built"))).toBe(true);
  });

  test.for([
    ["on its last turn", ["--max-turns", "2"]],
    ["under --max-nudges 0", ["--max-nudges", "0"]],
  ])("has still finished %s, and is not told", async ([, args]) => {
    const box = await scenario({ script: [BUILD, DONE] });
    const run = await box.run([...LEAVE, ...args, TASK]);

    expectCompleted(run);
    expect(kinds(run)).toEqual(["command_left_running", "command_stopped"]);
    expect(box.server.requests).toHaveLength(2);
  });

  test("hears nothing of a command that has ended by then, or of a background job", async () => {
    const end = 'sleep 600 & echo $! > job; touch go; while kill -0 "$(cat pid)"; do sleep 0.05; done';
    const box = await scenario({ script: [BUILD, bash(end, { timeout: 60 }), DONE] });
    const run = await box.run([...LEAVE, "--finish-check", 'kill -0 "$(cat job)"', TASK]);
    await pidIn(box, "job");

    expectCompleted(run);
    expect([interventions(run, "unfinished_commands"), interventions(run, "command_stopped")]).toEqual([[], []]);
    expect(box.server.requests).toHaveLength(3);
  });
});

describe("after a limit's stop, an extension's slow handlers", () => {
  const handlers = (ms) => `
    const { appendFileSync } = require("node:fs");
    for (const name of ["agent_end", "session_shutdown"]) {
      pi.on(name, async () => {
        appendFileSync("began", name + "\\n");
        await new Promise((resolve) => setTimeout(resolve, ${ms}));
        appendFileSync("ended", name + "\\n");
      });
    }`;
  const limited = (box, ms, ...args) => [...box.extension(handlers(ms)), "--max-total-tokens", "1", ...args, TASK];

  test("run to their end", async () => {
    const box = await scenario({ script: [bash("true")] });

    expectLimit(await box.run(limited(box, 1400)), "max_total_tokens");
    expect(box.read("ended")).toBe("agent_end\nsession_shutdown\n");
  });

  test("are left after --shutdown-timeout, or on a signal", async () => {
    const box = await scenario({ script: () => bash("true") });
    const { child, done } = box.launch(limited(box, 600_000, "--shutdown-timeout", "0"));
    await until(() => hasLine(box, "began"));
    child.kill("SIGTERM");

    for (const run of [await done, await box.run(limited(box, 600_000, "--shutdown-timeout", "0.2"))]) {
      expectLimit(run, "max_total_tokens");
      expect(run.stderr).toContain("session_shutdown handler has not ended");
    }
  });
});
