/** Trajectories written by hand, after Harbor's models of ATIF. test/harbor/test_terminus.py reads real ones. */
import { expect, test } from "vitest";
import { sandbox } from "../support/sandbox.ts";
import { FINISHED, report, writeTrial } from "./logs.ts";

const metrics = { prompt_tokens: 1000, cached_tokens: 400, completion_tokens: 50, cost_usd: 0.25 };
const PROMPT = { source: "user", message: [{ type: "text", text: "Do it." }] };
const REPLY = { source: "agent", message: "Done.", metrics };
const CALL = {
  ...REPLY,
  tool_calls: [{ tool_call_id: "c", function_name: "Bash", arguments: { command: "ls /app" } }],
  observation: { results: [{ source_call_id: "c", content: "a.txt" }] },
};
const delegating = (...subagent_trajectory_ref) => ({
  source: "system",
  observation: { results: [{ subagent_trajectory_ref }] },
  extra: { context_management: { type: "compaction", boundary: "replace" } },
});

function writeAtif(box, path, trajectory, trial = {}) {
  writeTrial(box, path, { reward: 0, ...trial });
  box.write(`${path}/agent/trajectory.json`, trajectory);
}

test("continuations and subagents are counted once, and --turns tells them", async () => {
  const box = sandbox();
  const copied = { ...CALL, is_copied_context: true };
  const refs = [
    { trajectory_path: "/logs/agent/sub/1.json" },
    { trajectory_id: "inner", trajectory_path: "twin.json" },
  ];
  writeAtif(box, "job/a__1", {
    steps: [PROMPT, CALL, { ...REPLY, extra: { is_sidechain: true } }, delegating(...refs)],
    subagent_trajectories: [{ trajectory_id: "inner", steps: [REPLY] }],
    continued_trajectory_ref: "next.json",
    final_metrics: { total_prompt_tokens: 2000 },
  });
  for (const name of ["sub/1", "twin"]) box.write(`job/a__1/agent/${name}.json`, { steps: [copied, REPLY] });
  const next = { steps: [copied, REPLY], continued_trajectory_ref: "trajectory.json" };
  box.write("job/a__1/agent/next.json", `\uFEFF${JSON.stringify(next)}`);

  const { jobs } = await report(box, "job", "job/a__1/agent/trajectory.json");
  const trial = { turns: 2, toolCalls: 1, compactions: 1, prunes: 0, cost: 1.25, cacheShare: 0.4, warnings: [] };
  const tokens = { input: 3000, cacheRead: 2000, output: 250, total: 5250 };
  expect(jobs.flatMap(({ trials }) => trials)).toMatchObject(Array(2).fill({ ...trial, tokens }));
  expect((await box.exec(["--report", "job", "--turns"])).stdout.split("\n").slice(2, -1)).toEqual([
    "turn  tokens  time  call          result",
    "      prompt: Do it.",
    "   1   1,000     -  Bash ls /app  5 chars: a.txt",
    "      compaction: size unknown; this log does not say what it removed",
    "   2   1,000     -  (reply)       Done.",
  ]);
});

test("what a trajectory does not say is unknown, and is neither zero nor blame", async () => {
  const box = sandbox();
  const bare = { steps: [PROMPT, { source: "agent", message: "Done." }] };
  writeAtif(box, "job/a__bare", bare);
  writeAtif(
    box,
    "job/b__totals",
    { ...bare, final_metrics: { total_prompt_tokens: 900, total_completion_tokens: 100 } },
    { reward: 1 },
  );
  writeTrial(box, "ours/a__1", { log: FINISHED, reward: 1 });

  const { jobs, differences } = await report(box, "job", "ours");
  const unknown = { prunes: null, compactions: null, retries: null, toolErrors: null, cacheShare: null, blame: null };
  expect(jobs[0].trials).toMatchObject([
    { ...unknown, ending: "unknown", counts: true, tokensKnown: false, loss: "No cause stands out" },
    { ...unknown, tokens: { total: 1000 }, tokensKnown: true, costKnown: false },
  ]);
  expect(jobs[0].summary).toMatchObject({ graded: 2, failuresNotTheModels: 0, assistedPasses: null });
  expect(differences[0].tokens).toEqual({ a: null, b: 3200 });
  const { stdout } = await box.exec(["--report", "job"]);
  expect(stdout).toMatch(/^a__bare +0 +1m30s +1(?: +-){10} +unknown$/m);
  expect(stdout).toContain("In all: over 1k tokens");
  expect(stdout).not.toMatch(/had a cut|needed a cut/);
});

test("a server that reports no cached tokens has no cache share", async () => {
  const box = sandbox();
  box.write("run.jsonl", FINISHED.replace(/"cacheRead":\d+/g, '"cacheRead":0'));
  expect((await report(box, "run.jsonl")).jobs[0].trials).toMatchObject([{ cacheShare: null }]);
});

test("pi's log goes before a trajectory, and a file that is torn, missing or elsewhere is named", async () => {
  const box = sandbox();
  writeAtif(box, "job/a__pi", { steps: [REPLY] }, { log: FINISHED });
  writeAtif(box, "job/b__torn", '{"steps": [');
  writeAtif(box, "job/c__gaps", {
    steps: [REPLY, delegating({ trajectory_path: "../../a__pi/agent/trajectory.json" })],
    continued_trajectory_ref: "gone.json",
  });
  const metadata = { api_request_times_msec: [40_000, 41_000] };
  writeAtif(
    box,
    "job/d__slow",
    { steps: [null, 7, { source: "agent", tool_calls: [null], metrics: "no" }] },
    { exception: "AgentTimeoutError", result: { agent_result: { metadata } } },
  );

  expect((await report(box, "job")).jobs[0].trials).toMatchObject([
    { ending: "finished", turns: 2 },
    { ending: "no log", warnings: ["skipped trajectory.json: it is not valid JSON"] },
    { tokens: { total: 1050 }, estimated: true, warnings: Array(2).fill(expect.stringContaining("no such file")) },
    { turns: 1, timeSpent: { requests: 81 }, loss: "Out of time, in requests" },
  ]);
});
