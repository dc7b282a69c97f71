/** Made-up trials with a planted cause each, and jobs of real size that are drawn from them. */
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import {
  answer,
  FINISHED,
  intervention,
  ORPHANED,
  OUR_STATUS,
  outOfTime,
  pruned,
  settled,
  spoiled,
  toolResult,
  transcript,
  working,
  writeTrial,
} from "./logs.ts";

export const ASSERTION = `AssertionError: Expected 1,024 rows in /app/out/summary.csv, sorted by date and then by name, but found 1,023`;

/** As pytest prints it at 80 columns. */
export const pytestOutput = (passed, ...failed) =>
  [
    "=================================== FAILURES ===================================",
    ...failed.flatMap((name) => [
      `______________ ${name} ______________`,
      "",
      ">       assert rows == 1024",
      `E       ${ASSERTION}`,
      "E       assert 1023 == 1024",
      "",
    ]),
    "=========================== short test summary info ============================",
    ...failed.map((name) => `FAILED ../tests/test_outputs.py::${name.replace(".", "::")} - AssertionError: Exp...`),
    `========================= ${failed.length} failed, ${passed} passed in 0.31s ==========================`,
    "",
  ].join("\n");

const withMessage = (event, more) => ({ ...event, message: { ...event.message, ...more } });
const reading = (size) => [
  withMessage(working(size), { content: [{ type: "toolCall", id: "c", name: "read", arguments: { path: "a.txt" } }] }),
  withMessage(toolResult(false), { toolCallId: "c", content: [{ type: "text", text: "x".repeat(99) }] }),
];
const climbing = (from, to) => Array.from({ length: (to - from) / 800 }, (_turn, at) => working(from + at * 800));
const finished = (...records) =>
  transcript(OUR_STATUS, ...records, answer(9000), settled("finished", "completed", { cause: "the model finished" }));
const stopped = (reason, outcome, more) => ({ log: transcript(working(), settled(reason, outcome, more)) });
const removed = [{ kind: "results", timestamp: working(1000).message.timestamp, toolCallId: "c", chars: 99 }];
const LONG = [...climbing(2000, 15_600), { ...pruned(15_600, 6000), removed: [] }, ...climbing(6000, 9200)];

/** By the title of the group that each belongs in. */
export const PLANTED = {
  "Left out": spoiled(),
  "An image was withheld": { log: finished(working(), intervention("image_withheld")) },
  "Out of time, waiting for the server": { log: outOfTime(80, 5, 5) },
  "Out of time, generating": { log: outOfTime(5, 80, 5) },
  "Out of time, in tools": { log: outOfTime(5, 5, 80) },
  "Out of time": { log: FINISHED, exception: "AgentTimeoutError" },
  "Stopped by max_turns": stopped("max_turns", "limit"),
  "Stopped by max_budget_usd": stopped("max_budget_usd", "limit"),
  "Stopped by another limit": stopped("extension_abort", "aborted"),
  "pi exited during a compaction": { log: ORPHANED },
  "The context overflowed": stopped("context_overflow", "failed", { failure: "context_overflow" }),
  "A reply was cut off": { log: finished(withMessage(answer(), { stopReason: "length" })) },
  "The last reply was broken": stopped("broken_reply", "failed", { failure: "broken_reply" }),
  "The agent was killed": { log: transcript(OUR_STATUS, working()) },
  "Ended by an error that counts": stopped("provider_error", "failed", { failure: "safety_refusal" }),
  "Signs of damage by a cut": { log: finished(...reading(1000), { ...pruned(9, 3), removed }, ...reading(2000)) },
  "All tests but one passed": { log: finished(...LONG), output: pytestOutput(6, "test_row_count") },
  "No cause stands out": { log: finished(...LONG), output: pytestOutput(1, "test_a", "TestRows.test_b[1 2]") },
};

export function plant(box, path, { output, ...trial }) {
  writeTrial(box, path, { reward: 0, ...trial });
  if (output) box.write(`${path}/verifier/test-stdout.txt`, output);
}

const [NEAR, OTHER] = ["All tests but one passed", "No cause stands out"];
const JOBS = {
  baseline: [0, [NEAR, OTHER, OTHER, "A reply was cut off", "A reply was cut off", "Out of time, generating"]],
  "longer-replies": [0.2, [NEAR, OTHER, OTHER, OTHER, "Out of time, generating", "An image was withheld"]],
  "busy-server": [0, [NEAR, OTHER, "Left out", "Out of time, waiting for the server", "Signs of damage by a cut"]],
};

/** Three jobs of five attempts at each task. Returns their names. */
export function writeLargeJobs(box, tasks = 89) {
  const random = seeded(3);
  const chances = Array.from({ length: tasks }, () => random() * 1.4 - 0.2);
  const passing = { log: finished(...LONG), reward: 1 };
  for (const [job, [gain, causes]] of Object.entries(JOBS)) {
    box.write(`${job}/config.json`, {});
    const result = {
      agent_info: { name: "pi-headless", model_info: { name: "scripted" } },
      config: { agent: { kwargs: { profile: job } } },
    };
    for (const [task, chance] of chances.entries()) {
      for (let attempt = 0; attempt < 5; attempt++) {
        const trial = random() < chance + gain ? passing : PLANTED[pick(random, causes)];
        plant(box, `${job}/task-${task + 1}__${attempt}${between(random, 100, 999)}`, {
          ...trial,
          result: { ...result, ...trial.result },
        });
      }
    }
  }
  return Object.keys(JOBS);
}
