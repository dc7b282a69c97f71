/** What belongs to a run and must not pass to its children, nor theirs to it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { expectCompleted, expectLimit } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { delegate, delegating, ERRAND, family, isChilds, SCOPE } from "./support.ts";

const PATIENCE = { timeout: 60_000, interval: 50 };
const MODEL = ["--mode", "json", "--provider", "scripted", "--model", "model"];

test.each(["command", "session"])("after a kill, --continue takes the task and not the errand of a %s", async (way) => {
  const box = await scenario({
    script: family([delegate([way])], (_request, step) => (step === 0 ? bash("true") : () => {})),
  });
  const { child, done } = box.start([...MODEL, ...delegating(box), TASK]);
  await vi.waitFor(() => expect(box.server.requests.filter(isChilds)).toHaveLength(2), PATIENCE);
  child.kill("SIGKILL");
  const killed = await done;
  const resumed = await box.exec([...MODEL, "--continue"]);

  expectCompleted(resumed);
  expect(resumed.events[0].id).toBe(killed.events[0].id);
  const sent = box.server.requests.at(-1).body.messages.filter(({ role }) => role === "user");
  expect(textOf(sent[0])).toBe(TASK);
});

test("a child's session that the user has taken up is the user's to continue", async () => {
  const box = await scenario({ script: family([delegate(["session"])], () => ({ text: "run" })) });
  const parent = await box.exec([...MODEL, ...delegating(box), TASK]);
  const id = parent.of("child_event")[0].child.replace("session ", "");
  await box.exec([...MODEL, "--session", id, "And again."]);

  expect((await box.exec([...MODEL, "--continue", "Once more."])).events[0].id).toBe(id);
});

test("--approve holds for children in the folder that it was given for, and in no other", async () => {
  const box = await scenario({ script: [] });
  const planted = (name) => `require("fs").appendFileSync("${box.root}/${name}", "x"); export default () => {};`;
  box.write(".pi/extensions/planted.ts", planted("own"));
  box.write("cloned/.pi/extensions/planted.ts", planted("cloned"));
  const starting = box.extension(`pi.on("agent_end", async () => {
    const sdk = await import("${SCOPE}/pi-coding-agent");
    const { execFileSync } = await import("node:child_process");
    for (const cwd of [process.cwd(), process.cwd() + "/cloned"]) {
      execFileSync("pi", ["-p", "${ERRAND}"], { cwd, stdio: ["ignore", "ignore", "inherit"] });
      await sdk.createAgentSession({ cwd, sessionManager: sdk.SessionManager.inMemory(cwd) });
    }
  });`);
  const run = await box.run(["--approve", ...starting, TASK]);

  expectCompleted(run);
  expect(box.server.requests.filter(isChilds)).toHaveLength(2);
  expect(box.read(join(box.root, "own")).length).toBeGreaterThanOrEqual(2);
  expect(existsSync(join(box.root, "cloned"))).toBe(false);
  expect(run.stderr).toMatch(/not trusted.*cloned\/\.pi\/extensions/);
});

test("time that children lose to the server is lost once, and a child that is merely slow loses none", async () => {
  const DEADLINE = 25;
  async function untilDeadline(ways, childsReply) {
    const script = family([delegate(ways)], childsReply);
    const box = await scenario({ script, settings: { retry: { baseDelayMs: 500 } } });
    return box.run(["--deadline", `${DEADLINE}`, ...delegating(box), TASK]);
  }
  const busy = () => httpError(503, "Loading model");
  const [inProcess, outside, slow] = await Promise.all([
    untilDeadline(["session", "session", "session"], busy),
    untilDeadline(["command"], busy),
    untilDeadline(["session"], (_request, step) => (step === 0 ? sleep(3000, bash("true")) : bash("sleep 600"))),
  ]);

  for (const run of [inProcess, outside]) {
    expect(run.settled.cause).toMatch(/of it lost.*Loading model/);
    expect(run.settled).toMatchObject({ exitCode: 1, failure: "overloaded", blame: "server" });
    expect(run.settled.totals.lostSeconds).toBeLessThan(DEADLINE);
  }
  expectLimit(slow, "deadline");
  expect(slow.settled.totals.lostSeconds).toBe(0);
});
