/** Faults, context pressure and stops, mixed by seed. CHAOS_SEEDS=200 runs more. */
import { expect, test } from "vitest";
import { between, pick } from "../../scripts/scripted/samples.ts";
import { qwenTokens } from "../../scripts/scripted/tokenizer.ts";
import {
  expectCompleted,
  expectDeadline,
  expectFailed,
  expectLimit,
  expectSignalled,
} from "../faults/support/endings.ts";
import { hasLine, isRunning, killAfterTest, until } from "../faults/support/processes.ts";
import { httpError } from "../faults/support/replies.ts";
import { scenario, TASK } from "../support/sandbox.ts";
import { expectFilesUndamaged, expectOpensInStockPi, expectSoundRequests, seedsFrom } from "./checks.ts";
import { FINAL_ANSWER, planFor } from "./plan.ts";

const SILENCE = () => {};

function survived() {
  return {
    last: { text: FINAL_ANSWER },
    check(run, box, plan) {
      expectCompleted(run);
      expect(run.of("turn_end").at(-1).message.content).toMatchObject([{ text: FINAL_ANSWER }]);
      for (const [path, content] of Object.entries(plan.outputs)) expect(box.read(path) === content, path).toBe(true);
    },
  };
}

/** How a run is to end. `last` is the reply once the script is over: silence keeps a run from outrunning its stop. */
const ENDINGS = [
  survived,
  ({ random, replies }) => {
    const signal = pick(random, ["SIGINT", "SIGTERM", "SIGHUP"]);
    const [request, delay] = [between(random, 1, replies.length), between(random, 0, 40)];
    return {
      last: SILENCE,
      async interfere(child, { server }) {
        await until(() => server.requests.length >= request || child.exitCode !== null);
        setTimeout(() => child.kill(signal), delay);
      },
      check: (run) => expectSignalled(run, signal),
    };
  },
  survived,
  ({ random }) => ({
    last: SILENCE,
    args: ["--deadline", String(between(random, 5, 40) / 10)],
    check: expectDeadline,
  }),
  survived,
  ({ random, turns }) => ({
    last: SILENCE,
    args: ["--max-turns", String(between(random, 1, turns))],
    check: (run) => expectLimit(run, "max_turns"),
  }),
  survived,
  ({ random }) =>
    pick(random, [
      { last: httpError(401, "Key revoked"), check: (run) => expectFailed(run, "provider_error", /Key revoked/) },
      { last: {}, check: (run) => expectFailed(run, "broken_reply") },
    ]),
];

const pidsIn = (box, file) => (hasLine(box, file) ? box.read(file).trim().split("\n").map(Number) : []);

test.for(seedsFrom("CHAOS_SEEDS", 4))("a run ends as it should, seed %i", async (seed) => {
  const plan = planFor(seed, { leavesProcesses: true });
  const ending = ENDINGS[seed % ENDINGS.length](plan);
  const script = (_request, step) => plan.replies[step] ?? ending.last;
  const box = await scenario({ ...plan.server, script, countTokens: await qwenTokens() });
  for (const [path, content] of Object.entries(plan.inputs)) box.write(path, content);

  const { child, done } = box.launch([...plan.args, ...(ending.args ?? []), TASK]);
  await ending.interfere?.(child, box);
  const run = await done;
  const [services, commands] = ["services.pid", "commands.pid"].map((file) => pidsIn(box, file).map(killAfterTest));

  ending.check(run, box, plan);
  expectSoundRequests(box.server.requests);
  expectFilesUndamaged(box, plan);
  await until(() => !commands.some(isRunning));
  // A stop may land inside the very call that starts a service, and that call is stopped whole.
  expect(services.filter(isRunning).length).toBeGreaterThanOrEqual(run.settled.totals.services);
  if (box.server.requests.length === 0) return;
  expect(box.entries()[0]).toMatchObject({ type: "session", id: run.events[0].id });
  await expectOpensInStockPi(box);
});
