/** Chaotic runs, and a plain replay of each from the same starting files. REPLAY_SEEDS=60 runs more. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { between, pick } from "../../scripts/scripted/samples.ts";
import { qwenTokens } from "../../scripts/scripted/tokenizer.ts";
import { seedsFrom } from "../chaos/checks.ts";
import { planFor } from "../chaos/plan.ts";
import { TOTAL_SCHEMA } from "../jobs/support.ts";
import { bash, call, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { filesIn, replayIn } from "./support.ts";

/** Keeps these plans apart from the chaos tests'. */
const FIRST_PLAN = 2_000_000;
const ANSWER = { text: '{"total":1}' };
const TURN_MS = 30;

const EXTENSION = `
pi.on("input", ({ text }) => ({ action: "transform", text: text + " Take care." }));
pi.on("tool_call", ({ input }) => {
  if (/^rm keep|^output-\\d*[05]\\./.test(input.command ?? input.path)) return { block: true, reason: "Not allowed" };
  if (input.command?.startsWith("echo raw")) input.command = input.command.replace("raw", "changed");
});
let turns = 0;
pi.on("turn_end", () => {
  if (++turns === 4) pi.sendUserMessage("And one more thing.", { deliverAs: "followUp" });
});`;

/** Work that leaves a trace each time that it runs. */
const tracesIn = (work, step) => [
  bash(`echo ${step} >>${work}/trace`),
  bash(`cd "${work}" && echo ${step} >>trace; false`),
  bash(`echo raw ${step} >>trace`),
  bash("rm keep.txt"),
  call("write", { path: `${work}/deep/${step}.txt`, content: `in ${work}\n` }),
  { calls: [...call("grep", { pattern: "x", path: work }).calls, ...bash(`echo ${step} >>trace`).calls] },
  { text: "I am done." },
  ANSWER,
];

/** How the first start ends. A second one resumes it. */
const STOPS = [
  () => ({}),
  (random) => ({ signal: "SIGKILL", delay: between(random, 0, TURN_MS) }),
  (random) => ({ args: ["--max-turns", String(between(random, 2, 8))] }),
  () => ({ signal: "SIGKILL" }),
  (random) => ({ signal: "SIGTERM", delay: between(random, 0, TURN_MS) }),
];

const repliesIn = (box) =>
  box.entries().filter(({ message }) => message?.role === "assistant" && !/error|aborted/.test(message.stopReason));

test.for(seedsFrom("REPLAY_SEEDS", 5))("a replay leaves the same files, and no others, seed %i", async (seed) => {
  const plan = planFor(FIRST_PLAN + seed, { leavesProcesses: false });
  const { random } = plan;
  const sometimes = (share, words) => (random() < share ? words : []);
  const stop = STOPS[seed % STOPS.length](random);
  const fatalStep = between(random, 6, plan.replies.length);
  let [replies, victim] = [];
  const script = (_request, step) => {
    if (step !== fatalStep || !stop.signal) return replies[step] ?? ANSWER;
    setTimeout(() => victim.child.kill(stop.signal), stop.delay ?? 0);
    return stop.delay === undefined ? () => {} : replies[step];
  };
  const [recorder, copy] = [await scenario({ ...plan.server, script, countTokens: await qwenTokens() }), sandbox()];
  for (const box of [recorder, copy])
    for (const [path, content] of Object.entries(plan.inputs)) box.write(path, content);
  replies = plan.replies.flatMap((reply, step) => [
    ...sometimes(0.6, [pick(random, tracesIn(recorder.work, step))]),
    reply,
  ]);
  const args = [
    ...plan.args,
    // No command may outlast its call, since what it then does depends on the clock.
    ...["--bash-timeout", "0", "--stall-timeout", "1"],
    ...sometimes(0.5, recorder.extension(EXTENSION)),
    ...sometimes(0.4, ["--tools", pick(random, ["read,write,edit", "bash,grep", "read,bash,write,grep"])]),
    ...sometimes(0.5, ["--finish-check", 'test "$(wc -l <trace)" -gt 3']),
    ...sometimes(0.4, ["--output-schema", recorder.write(join(recorder.root, "schema.json"), TOTAL_SCHEMA)]),
    ...sometimes(0.2, [pick(random, ["--no-strict-calls", "--no-repair-requests"])]),
  ];

  victim = recorder.launch([...args, ...(stop.args ?? []), TASK, ...sometimes(0.6, ["Second.", "Third."])]);
  let recorded = await victim.done;
  if (stop.signal || stop.args) recorded = await recorder.run([...args, "--continue", "Go on."]);
  const left = filesIn(recorder.work);
  recorder.write("trace", "later work\n");
  const outside = () => [filesIn(recorder.root), filesIn(copy.home)];
  const before = outside();
  const run = await replayIn(copy, recorder.sessionFiles()[0]);

  expect(outside()).toEqual(before);
  expect(repliesIn(copy).length, run.stderr).toBe(repliesIn(recorder).length);
  expect(run.settled.outcome === "completed", run.stderr).toBe(recorded.settled.outcome === "completed");
  // Nothing can tell how far a call had come when its run was stopped.
  const wasInCall = stop.delay !== undefined && run.stderr.includes("never ended");
  if (!wasInCall) expect(filesIn(copy.work)).toEqual(left);
});
