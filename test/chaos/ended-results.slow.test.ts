/** After kill -9, --continue goes on with the task and every result that had ended. RESULT_RUNS=50 runs more seeds. */
import { expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { bash, jsonLines, scenario, TASK } from "../support/sandbox.ts";
import { expectOpensInStockPi, expectSoundRequests, seedsFrom } from "./checks.ts";

const together = (...commands) => ({ calls: commands.flatMap((command) => bash(command).calls) });
/** Lasts as long as the runner does. */
const HANG = "while kill -0 $PPID; do sleep 0.1; done";
/** The note that asks the model to go on ends the last result. */
const RESUME_NOTE = "\n\nThe run was interrupted here. Go on with the task.";
const resultsIn = ({ body }) =>
  body.messages
    .filter(({ role }) => role === "tool")
    .map((result) => ({ ...result, content: result.content.replace(RESUME_NOTE, "") }));
const textsIn = (request) => resultsIn(request).map(({ content }) => content.trim());
const wholeEvents = (stdout) => jsonLines(stdout.slice(0, stdout.lastIndexOf("\n") + 1));
const ends = (events) => events.filter(({ type }) => type === "tool_execution_end");

/** Kills the run as soon as `isDue` holds for what it has printed, and returns all that it printed. */
async function killWhen({ child, output, done }, isDue) {
  child.stdout.on("data", () => isDue(wholeEvents(output.stdout)) && child.kill("SIGKILL"));
  const run = await done;
  expect(run.signal, run.stderr).toBe("SIGKILL");
  return wholeEvents(run.stdout);
}

test.each([
  ["in order", [], ["echo first", HANG], ["first", "No result provided"]],
  [
    "out of order",
    ["--no-safe-tools"],
    [HANG, "echo second", "echo third", HANG],
    ["No result provided", "second", "third", "No result provided"],
  ],
])("results that ended %s beside a call that still ran", async (_name, args, commands, expected) => {
  const box = await scenario({ script: [together(...commands), { text: "done" }, { text: "again" }] });
  const echoes = commands.filter((command) => command !== HANG).length;
  await killWhen(box.launch([...args, TASK]), (events) => ends(events).length === echoes);

  expectCompleted(await box.run(["--continue"]));
  expectCompleted(await box.run(["--continue", "Once more."]));
  expect(box.server.requests.slice(1).map(textsIn)).toEqual([expected, expected]);
  expectSoundRequests(box.server.requests);
  await expectOpensInStockPi(box);
});

test("a result that an extension's handler holds up is on disk all the same", async () => {
  const box = await scenario({ script: [bash("echo only"), { text: "done" }] });
  const killing = box.extension(`
    pi.on("tool_execution_end", () => new Promise(() => setTimeout(() => process.kill(process.pid, "SIGKILL"), 100)));`);

  expect((await box.run([...killing, TASK])).signal).toBe("SIGKILL");
  expectCompleted(await box.run(["--continue"]));
  expect(textsIn(box.server.requests[1])).toEqual(["only"]);
});

test("a run that is not killed sends each result once, and saves a lone call's once", async () => {
  const script = [together("until [ -e b ]; do sleep 0.05; done; echo a", "echo b; touch b"), bash("echo c")];
  const box = await scenario({ script });

  expectCompleted(await box.run(["--no-safe-tools", TASK]));
  expectCompleted(await box.run(["--continue", "Go on."]));
  expect(box.server.requests.slice(2).map(textsIn)).toEqual([
    ["a", "b", "c"],
    ["a", "b", "c"],
  ]);
  expect(box.entries().filter(({ customType }) => customType === "early_result")).toHaveLength(1);
});

test.for(seedsFrom("RESULT_RUNS", 4))("no result that had ended is lost, seed %i", async (seed) => {
  const random = seeded(seed);
  const command = (name) => `sleep ${pick(random, [0, 0, 0.05, 0.2])}; echo ${name}; exit ${pick(random, [0, 0, 1])}`;
  const replies = [0, 1, 2].map((turn) =>
    together(...Array.from({ length: between(random, 1, 4) }, (_call, at) => command(`result-${turn}-${at}`))),
  );
  const args = seed % 2 ? [] : ["--no-safe-tools"];
  // Each call prints two events of this kind, so the kill comes at the start or the end of any of them.
  const fatalEvent = between(random, 1, 2 * replies.flatMap(({ calls }) => calls).length);
  let killed = false;
  const box = await scenario({
    script: (_request, step) => (killed ? { text: "done" } : (replies[step] ?? (() => {}))),
  });
  const isOfCall = ({ type }) => /^tool_execution_(start|end)$/.test(type);
  const printed = await killWhen(box.launch([...args, TASK]), (events) => events.filter(isOfCall).length >= fatalEvent);
  killed = true;

  expectCompleted(await box.run([...args, "--continue"]));
  expectSoundRequests(box.server.requests);
  const sent = resultsIn(box.server.requests.at(-1)).map(({ tool_call_id, content }) => [tool_call_id, content]);
  for (const { toolCallId, result } of ends(printed)) expect(sent).toContainEqual([toolCallId, result.content[0].text]);
});
