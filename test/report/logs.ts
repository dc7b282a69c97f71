/** Logs and Harbor folders written by hand, for cases that a real run cannot be made to produce. */
import { join } from "node:path";
import { expect } from "vitest";

const START = Date.parse("2026-01-01T00:00:00Z");

export const HEADER = { type: "session", version: 3, id: "id", timestamp: "2026-01-01T00:00:00.000Z", cwd: "/app" };
export const PROMPT = { type: "message_end", message: { role: "user", content: "Do it.", timestamp: START } };
export const AGENT_END = { type: "agent_end", messages: [] };

/** Three quarters of each prompt come from the cache. */
const reply = (stopReason, content, prompt, more = {}) => ({
  type: "message_end",
  message: {
    role: "assistant",
    content,
    stopReason,
    usage: {
      input: prompt / 4,
      cacheRead: (prompt * 3) / 4,
      cacheWrite: 0,
      output: prompt ? 100 : 0,
      cost: { total: prompt ? 0.25 : 0 },
    },
    timestamp: START + prompt * 10,
    ...more,
  },
});

export const working = (prompt = 1000) => reply("toolUse", [{ type: "toolCall", name: "bash" }], prompt);
export const answer = (prompt = 2000) => reply("stop", [{ type: "text", text: "Done." }], prompt);
export const failure = (errorMessage) => reply("error", [], 0, { errorMessage });
export const aborted = () => reply("aborted", [], 0);

export const toolResult = (isError) => ({ type: "message_end", message: { role: "toolResult", isError } });
export const intervention = (kind, more) => ({ type: "intervention", kind, message: "", ...more });
export const settled = (reason, outcome, more) => ({ type: "agent_settled", outcome, reason, cause: reason, ...more });

export const pruned = (tokensBefore, tokensAfter) => ({
  type: "context_pruned",
  rung: "prune",
  tokensBefore,
  tokensAfter,
  window: 20_000,
  ceiling: 15_000,
});

/** Strings stand as they are. */
export const lines = (...records) =>
  records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");

export const transcript = (...records) => lines(HEADER, PROMPT, ...records);

export const FINISHED = transcript(working(), answer(), AGENT_END);
export const UNPRICED = FINISHED.replaceAll('"total":0.25', '"total":0');
export const ORPHANED = transcript(working(), { type: "compaction_start", reason: "manual" });

export const OUR_STATUS = { type: "context_status", usage: null, window: 32_768, ceiling: 24_576 };

export const outOfTime = (waitingSeconds, generatingSeconds, toolSeconds) =>
  transcript(working(), settled("deadline", "limit", { totals: { waitingSeconds, generatingSeconds, toolSeconds } }));

/** A trial that an outage ended, as Harbor records it. */
export const spoiled = (exception_type = "ApiInternalServerError") => ({
  log: transcript(
    working(),
    settled("provider_error", "failed", { failure: "server_error", blame: "server", cause: "503 Loading model" }),
  ),
  reward: 0,
  result: { reward_valid: false, exception_info: { exception_type, policy: { has_valid_reward: false } } },
});

export const phase = (seconds) => ({
  started_at: new Date(START).toISOString(),
  finished_at: new Date(START + seconds * 1000).toISOString(),
});

/** `path` is JOB/TASK__ID. */
export function writeTrial(box, path, { log, reward, exception, result }) {
  box.write(join(path, "trial.log"), "");
  if (log !== undefined) box.write(join(path, "agent/pi.txt"), log);
  box.write(join(path, "result.json"), {
    task_name: path.split("/").at(-1).split("__")[0],
    agent_info: { name: "pi", version: "0.73.1", model_info: { name: "model" } },
    verifier_result: reward === undefined ? null : { rewards: { reward } },
    exception_info: exception ? { exception_type: exception, exception_message: "" } : null,
    agent_execution: phase(90),
    ...result,
  });
}

/** `rewards` has a list for each task. */
export function writeJob(box, job, rewards, trial = {}) {
  for (const [task, own] of Object.entries(rewards)) {
    for (const [index, reward] of own.entries())
      writeTrial(box, `${job}/${task}__${index}`, { log: FINISHED, reward, ...trial });
  }
}

export async function report(box, ...paths) {
  const run = await box.exec(["--report", "--mode", "json", ...paths]);
  expect(run.stderr).toBe("");
  expect(run.code).toBe(0);
  return JSON.parse(run.stdout);
}

export async function reportOnLog(box, log) {
  const { jobs } = await report(box, box.write("run.jsonl", log));
  return jobs[0].trials[0];
}
