import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";
import { reportOnLog } from "../report/logs.ts";
import { bash, byEngine, call, ENGINE, ROOT, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { IN_PLACE, replayIn } from "./support.ts";

const PRICES = { input: 3, output: 15, cacheRead: 0, cacheWrite: 0 };
const FREE = { tokens: { total: 0 }, cost: 0, costKnown: true, estimated: false };

const repliesOf = (run) =>
  run.of("message_end").flatMap(({ message }) => (message.role === "assistant" ? message : []));
const cutsOf = (run) =>
  run.events.flatMap(({ type }, at) =>
    type === "context_pruned" ? run.events.slice(0, at).filter((event) => event.type === "turn_end").length : [],
  );

function writeLogs(box, count) {
  for (let file = 0; file < count; file++) box.write(`${file}.txt`, sample("logs", 4000, file));
  return Array.from({ length: count }, (_, file) => call("read", { path: `${file}.txt` }));
}

test.each([
  ["ours", false],
  ["stock pi's", true],
])("a session of %s runs again with no server and no key, and a changed result is an event", async (_name, stock) => {
  const script = [
    { ...call("write", { path: "a.txt", content: "one\n" }), thinking: "First the file." },
    { status: 503, body: { error: { message: "Loading model" } } },
    { calls: [bash("cat a.txt").calls[0], bash("echo same; cat weather").calls[0]] },
    { text: "All done." },
  ];
  const recorder = await scenario({ script, model: { cost: PRICES } });
  recorder.write("weather", "rain\n");
  await recorder.run([TASK], { stock });
  const [session] = recorder.sessionFiles();
  const before = recorder.read(session);

  const box = sandbox();
  box.write("weather", "sun\n");
  // With no engine asked for, the session's own runs.
  const run = await replayIn(box, session, [], { input: TASK, env: { PI_HEADLESS_ENGINE: undefined } });
  expect(run.settled).toMatchObject({
    outcome: "completed",
    engine: ENGINE,
    totals: { turns: 3, retries: 0, ...FREE },
  });
  expect(box.read("a.txt")).toBe("one\n");
  expect(repliesOf(run).map(({ replayed }) => replayed)).toEqual([true, true, true]);
  expect(run.of("replay")).toMatchObject([
    {
      kind: "result_differs",
      turn: 2,
      toolName: "bash",
      message: expect.stringContaining('line 2 was "rain" and is "sun"'),
    },
  ]);
  expect(recorder.read(session)).toBe(before);
  expect(recorder.server.requests).toHaveLength(4);
  expect(await reportOnLog(box, run.stdout)).toMatchObject({ replayedTurns: 3, cost: 0, costKnown: true });

  const other = await replayIn(box, session, ["--engine", byEngine(NEWER_PI, OLDER_PI), "--mode", "text"]);
  expect(other).toMatchObject({ code: 0, stdout: "All done.\n" });
});

test("cuts fall where they fell, or by this run's options, and a summary is a digest", async () => {
  const script = [];
  // Counts that our own estimate would not arrive at.
  const countTokens = (text) => Math.ceil(text.length / 1.5);
  const pages = { "/props": { default_generation_settings: { n_ctx: 24_000 } } };
  const recorder = await scenario({ script, countTokens, window: 24_000, pages });
  script.push(...writeLogs(recorder, 16));
  const recorded = await recorder.run();
  const [session] = recorder.sessionFiles();
  const [requests, pagesAsked] = [recorder.server.requests.length, recorder.server.pagesAsked.length];
  expect(cutsOf(recorded).length).toBeGreaterThan(1);

  const box = sandbox();
  writeLogs(box, 16);
  const same = await replayIn(box, session);
  expect(cutsOf(same)).toEqual(cutsOf(recorded));
  expect(same.of("replay")).toEqual([]);

  const unpruned = await recorder.run(["--replay", session, IN_PLACE, "--compact-at-tokens", "0", TASK]);
  expect(unpruned.settled).toMatchObject({ outcome: "completed", totals: { prunes: 0, turns: 17, ...FREE } });
  expect(unpruned.of("compaction_end")[0].result.details.method).toBe("digest");
  expect(unpruned.stderr).not.toContain("warning");
  expect([recorder.server.requests.length, recorder.server.pagesAsked.length]).toEqual([requests, pagesAsked]);
});

test("the live model takes over at the first cut or after a turn, and only its turns cost anything", async () => {
  let reads;
  const script = ({ body }) => reads[body.messages.filter(({ role }) => role === "tool").length] ?? { text: "Done." };
  const box = await scenario({ script, model: { contextWindow: 100_000, cost: PRICES } });
  reads = writeLogs(box, 10);
  const [firstCut] = cutsOf(await box.run(["--compact-at-tokens", "8000", TASK]));
  const [session] = box.sessionFiles();

  for (const [asked, turn] of [
    ["first-cut", firstCut],
    ["2", 2],
  ]) {
    const earlier = box.server.requests.length;
    const run = await box.run([
      "--replay",
      session,
      IN_PLACE,
      "--replay-turns",
      asked,
      "--compact-at-tokens",
      "0",
      TASK,
    ]);
    const live = box.server.requests.slice(earlier);
    const total = live.reduce((sum, request) => sum + request.promptTokens + request.completionTokens, 0);
    expect(run.of("replay")).toMatchObject([{ kind: "handed_over", turn }]);
    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 11, tokens: { total } } });
    expect(live).toHaveLength(11 - turn);
    expect(repliesOf(run).filter(({ replayed }) => replayed)).toHaveLength(turn);
    const results = live[0].body.messages.filter(({ role }) => role === "tool").map(textOf);
    expect(results).toEqual(Array.from({ length: turn }, (_, file) => box.read(`${file}.txt`)));
  }
});

test("a resumed session is replayed whole, a call that was cut off stays unrun, and the end is a limit", async () => {
  const script = [
    { calls: [{ name: "bash", args: '{"command": "touch half' }], finish: "length" },
    { text: sample("prose", 600), finish: "length" },
    { text: " The rest." },
    bash("echo 1 >>log"),
    bash("echo 2 >>log"),
  ];
  const recorder = await scenario({ script, provider: { compat: { maxTokensField: "max_tokens" } } });
  await recorder.run(["--max-turns", "3", TASK, "Second."]);
  await recorder.run(["--continue", "--max-turns", "1", "Third."]);

  for (const prompts of [[], [TASK, "Second.", "Third."]]) {
    const box = sandbox();
    const run = await replayIn(box, recorder.sessionFiles()[0], prompts);
    expect(run.settled).toMatchObject({ reason: "max_turns", cause: "the replayed session has no reply after turn 5" });
    expect([existsSync(join(box.work, "half")), box.read("log")]).toEqual([false, "1\n2\n"]);
    const said = (entries) =>
      entries.flatMap(({ message }) =>
        /user|assistant/.test(message?.role) ? `${message.role} ${textOf(message)}` : [],
      );
    expect(said(box.entries())).toEqual(said(recorder.entries()));
  }
});

test("what is no session, and a prompt that is not the recorded one, are refused before anything runs", async () => {
  const box = await scenario({ script: [bash("touch ran")] });
  const transcript = box.write("pi.txt", (await box.run()).stdout);
  const [session] = box.sessionFiles();
  rmSync(join(box.work, "ran"));

  const cases = [
    [["--replay", "nowhere.jsonl"], "nowhere.jsonl does not exist"],
    [["--replay", box.write("notes.txt", "hello\n")], "notes.txt is not one"],
    [["--replay", box.work], "is not one"],
    [["--replay", transcript], "is a transcript"],
    [["--replay", box.write("empty.jsonl", box.entries()[0])], "holds no reply"],
    [
      ["--replay", session, IN_PLACE, "Do something else."],
      '"Do something else." is not the recorded one, "Count the dates',
    ],
    [["--replay", session, IN_PLACE, TASK, "And more."], '"And more." is not the recorded one'],
    [["--replay", session, IN_PLACE, ...box.extension(""), "Do something else."], "is not the recorded one"],
    [["--replay", session, "--continue"], "cannot be combined with --continue"],
    [["--replay", session, "--replay-turns", "-1"], "must be first-cut or a whole number"],
    [["--replay-turns", "2", TASK], "goes with --replay"],
    [[IN_PLACE, TASK], "goes with --replay"],
  ];
  for (const [args, words] of cases) {
    expect(await box.run(args), words).toMatchObject({ code: 1, lastError: expect.stringContaining(words) });
  }
  expect(existsSync(join(box.work, "ran"))).toBe(false);
});

test("a replay that is stopped while it waits for stdin ends with its cause, and no stack", async () => {
  const session = join(ROOT, "test/fixtures/format-2/session.jsonl");
  const run = await replayIn(sandbox(), session, ["--deadline", "3"], { input: null });
  expect(run.settled).toMatchObject({ reason: "deadline", totals: { turns: 0 } });
  expect(run.stderr).not.toContain("TypeError");
});

test.each([
  [1, 13],
  [2, 7],
])("the stored session of format %i is replayed", async (format, turns) => {
  const run = await replayIn(sandbox(), join(ROOT, `test/fixtures/format-${format}/session.jsonl`));
  expect(run.settled).toMatchObject({ reason: "max_turns", cause: expect.stringContaining(`after turn ${turns}`) });
  expect(run.stderr).toContain("the session does not hold its run's options");
});
