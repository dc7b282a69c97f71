import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { bash, call, jsonLines, scenario, TASK } from "../support/sandbox.ts";
import { startTokenServer } from "./token-server.ts";

const ROLLOUT = ["--rollout", "rollout.jsonl"];
const OUTAGE = { status: 503, body: { error: { message: "Loading model" } } };

async function withTokens(options, model = {}) {
  const [box, server] = [await scenario({ script: [] }), await startTokenServer(options)];
  onTestFinished(() => server.close());
  box.config("models.json", modelsFor(server.url, model));
  return { ...box, server };
}

/** As the manual says to read the file. */
function turnsIn(text) {
  let previous = [];
  return jsonLines(text).map(({ shared, promptIds, completionIds, logprobs }) => {
    const prompt = [...previous.slice(0, shared), ...promptIds];
    previous = [...prompt, ...completionIds];
    return { prompt, completion: completionIds, logprobs };
  });
}

/** What the server sent for the replies that the runs kept. */
const keptBy = (runs, { sent }) =>
  runs
    .flatMap((run) => run.of("message_end"))
    .filter(({ message }) => message.role === "assistant" && message.stopReason !== "error")
    .map(({ message }) => sent.find(({ id }) => id === message.responseId))
    .map(({ prompt, completion, logprobs }) => ({ prompt, completion, logprobs }));

test.for(["vllm", "sglang"])(
  "the file has what %s sent for each kept reply, across cuts and a resume",
  async (dialect) => {
    const read = call("read", { path: "log.txt" }, { thinking: "Once more." });
    const long = { ...read, text: sample("prose", 6000) };
    const troubles = [OUTAGE, { text: "" }, { ...read, fault: "closes" }, { text: "Half of", finish: "length" }];
    const script = [read, ...troubles, ...Array(6).fill(read), ...Array(8).fill(long)];
    const box = await withTokens({ script, dialect }, { contextWindow: 12_000, maxTokens: 2000 });
    box.write("log.txt", sample("logs", 3000));

    const runs = [await box.run([...ROLLOUT, "--max-turns", "9", TASK]), await box.run([...ROLLOUT, "--continue"])];

    expect(runs.map(({ settled }) => settled.reason)).toEqual(["max_turns", "finished"]);
    for (const kind of ["prunes", "compactions", "nudges", "retries"])
      expect(runs[0].settled.totals[kind] + runs[1].settled.totals[kind], kind).toBeGreaterThan(0);
    const turns = turnsIn(box.read("rollout.jsonl"));
    expect(turns).toHaveLength(17);
    expect(turns).toEqual(keptBy(runs, box.server));
    expect(runs[0].stdout + box.read(box.sessionFiles()[0])).not.toMatch(/logprob|token_ids/);
  },
);

test("the file grows with the tokens, and a run goes on after half a line", async () => {
  const box = await withTokens({ script: Array.from({ length: 40 }, (_, at) => bash(`seq ${at} ${at + 40}`)) });
  box.write("rollout.jsonl", '{"timestamp":1,"sha');
  await box.run([...ROLLOUT, TASK]);

  const [torn, ...lines] = box.read("rollout.jsonl").split("\n");
  expect(torn).toBe('{"timestamp":1,"sha');
  const saved = jsonLines(lines.join("\n")).flatMap((line) => [...line.promptIds, ...line.completionIds]);
  const { prompt, completion } = box.server.sent.at(-1);
  expect(saved).toEqual([...prompt, ...completion]);
});

test.for([
  ["drops markup", /sent \d+ ids for a reply of \d+ tokens/],
  ["no logprobs", /sent 0 log-probabilities for a reply of \d+ tokens/],
  ["no usage", /sent no usage to check/],
])("a reply with the fault '%s' fails the run at once, and its call does not run", async ([fault, cause]) => {
  const box = await withTokens({ script: [bash("true"), { ...bash("touch made"), fault }] });
  const run = await box.run([...ROLLOUT, TASK]);

  expect(run.settled).toMatchObject({ outcome: "failed", blame: "setup", cause: expect.stringMatching(cause) });
  expect(box.server.requests).toHaveLength(2);
  expect(turnsIn(box.read("rollout.jsonl"))).toHaveLength(1);
  expect(existsSync(join(box.work, "made"))).toBe(false);
});

const OPENAI_REFUSAL = {
  message: "Unrecognized request argument supplied: return_token_ids",
  type: "invalid_request_error",
};

test.for([
  ["sends no ids", { text: "Done." }, "sent no token ids"],
  ["refuses the field", { status: 400, body: { error: OPENAI_REFUSAL } }, "refuses the field return_token_ids"],
])("a server that %s is a wrong set-up", async ([_name, reply, cause]) => {
  const box = await scenario({ script: [reply] });
  const run = await box.run([...ROLLOUT, TASK]);

  expect(run.settled).toMatchObject({ blame: "setup", retryable: false, cause: expect.stringContaining(cause) });
  expect(run.code).toBe(1);
  expect(box.server.requests).toHaveLength(1);
});

test("a file that cannot be written ends the run before any request", async () => {
  const box = await withTokens({ script: [] });
  const run = await box.run(["--rollout", "no/such/folder.jsonl", TASK]);

  expect(run.settled).toMatchObject({ blame: "setup", cause: expect.stringContaining("--rollout cannot write") });
  expect(box.server.requests).toEqual([]);
});

test("the option adds two fields to a request and nothing else, and a replayed reply gets no line", async () => {
  const box = await withTokens({ script: [bash("echo one"), { text: "Done." }, { text: "Done too." }] });
  await box.run();
  const run = await box.run([
    ...ROLLOUT,
    "--replay",
    box.sessionFiles()[0],
    "--replay-turns",
    "1",
    "--replay-in-place",
  ]);

  const [, plain, asking] = box.server.requests.map(({ body }) => body);
  expect(Object.keys(plain).join()).not.toMatch(/logprobs|return_/);
  expect(asking).toEqual({ ...plain, logprobs: true, return_token_ids: true });
  expect(run.settled.outcome).toBe("completed");
  expect(turnsIn(box.read("rollout.jsonl")).map(({ prompt }) => prompt)).toEqual([box.server.sent[2].prompt]);
});

test("a replay does not add to the recorded run's file", async () => {
  const box = await withTokens({ script: [bash("echo one"), { text: "Done." }, { text: "Done too." }] });
  await box.run([...ROLLOUT, TASK]);
  const recorded = box.read("rollout.jsonl");
  const run = await box.run(["--replay", box.sessionFiles()[0], "--replay-turns", "1", "--replay-in-place"]);

  expect(run.settled.outcome).toBe("completed");
  expect(box.read("rollout.jsonl")).toBe(recorded);
});
