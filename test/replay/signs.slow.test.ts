import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { report, reportOnLog, writeTrial } from "../report/logs.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";

const read = (path, more) => call("read", { path, ...more });
const failingEdit = (path) => call("edit", { path, edits: [{ oldText: "no such text", newText: "x" }] });
const openMarker = ({ body }) => bash(`head -1 ${/elided: (.+?)\]/.exec(body.messages.map(textOf).join())[1]}`);

/** Turns 1 to 4 are pruned while the filler is read, and `ending` follows from turn 10. */
async function pruned(ending, args = []) {
  const filler = [0, 1, 2, 3, 4].map((file) => read(`filler-${file}.txt`));
  const written = call("write", { path: "made.txt", content: sample("prose", 9000) });
  const replies = [read("notes.txt"), bash("seq 400"), read("code.js"), written, ...filler, ...ending];
  const script = (request, step) =>
    (typeof replies[step] === "function" ? replies[step](request) : replies[step]) ?? { text: "Done." };
  const box = await scenario({ script, model: { contextWindow: 100_000 } });
  for (const name of ["notes.txt", "code.js", "fresh.txt"]) box.write(name, sample("prose", 1500));
  for (const file of [0, 1, 2, 3, 4]) box.write(`filler-${file}.txt`, sample("prose", 8000, file));
  const run = await box.run(["--compact-at-tokens", "9000", ...args, TASK]);
  return { box, run, session: box.sessionFiles()[0] };
}

const told = async (box, path) => JSON.parse((await box.exec(["--report", path, "--turns", "--mode", "json"])).stdout);

test("each kind of sign is found, in a transcript and in a session alike, and --turns tells the trial", async () => {
  const { box, run, session } = await pruned([
    bash("cat ./notes.txt"),
    bash("seq 400"),
    failingEdit("code.js"),
    read("made.txt"),
    openMarker,
  ]);
  const transcript = box.write("run.jsonl", run.stdout + run.stderr);
  const [fromTranscript, fromSession] = [await told(box, transcript), await told(box, session)];
  for (const { trial } of [fromTranscript, fromSession]) {
    expect(trial.signs.map(({ kind, turn, removedTurn }) => [kind, turn, removedTurn])).toEqual([
      ["read again", 10, 1],
      ["ran again", 11, 2],
      ["edit failed", 12, 3],
      ["read again", 13, 4],
      ["opened marker", 14, 1],
    ]);
    expect(trial.skipped.textLines).toBe(0);
  }
  expect(fromTranscript.happenings).toEqual(fromSession.happenings);

  // As a transcript of an earlier release, whose cuts only the session itemises.
  writeTrial(box, "job/notes__1", { log: run.stdout.replace(/,"removed":\[.*?\]/g, ""), reward: 0 });
  box.write("job/notes__1/agent/pi/sessions/one.jsonl", box.read(session));
  box.write("job/notes__1/verifier/test-stdout.txt", "== summary ==\nFAILED test_out.py::test_code - assert 1 == 2\n");
  const { stdout } = await box.exec(["--report", "job", "--turns"]);
  expect(stdout).toMatch(/^notes__1: reward 0, finished\nFailed tests:\n {2}test_out.py::test_code: assert 1 == 2\n/);
  expect(stdout).toMatch(/\n {3}2 +[\d,]+ +[\d.]+s +bash seq 400 +ok, 1.49k chars: 1 2 3/);
  expect(stdout).toMatch(
    /prune: .*\n +removed the result of turn 1, read notes.txt \(1.5k chars\); kept in \/.*1.txt\n/,
  );
  expect(stdout).toMatch(/edit code.js +error, .*\n +sign: failed to edit a file whose text was cut from turn 3\n/);

  const plain = await box.exec(["--report", "job", "--html", "page.html"]);
  expect(plain.stdout).toContain(
    "no cut: 0; with a cut: 0; with a cut and signs that the model missed what it removed: 1.",
  );
  expect(plain.stdout + box.read("page.html")).not.toMatch(/notes\.txt|seq 400|Count the dates/);
});

test("calls that only resemble a sign are none", async () => {
  const { box, run } = await pruned([
    read("fresh.txt"),
    read("fresh.txt"),
    failingEdit("fresh.txt"),
    read("notes.txt", { offset: 9 }),
    bash("seq 401"),
    call("write", { path: "code.js", content: "new" }),
    failingEdit("code.js"),
    call("edit", { path: "made.txt" }),
  ]);
  expect(run.settled.totals.prunes).toBeGreaterThan(0);
  expect((await reportOnLog(box, run.stdout)).signs).toEqual([]);
});

test("a compaction removes whole turns, by transcript and by session", async () => {
  const args = ["--compact-at-tokens", "0", "--context-window", "12000"];
  const { box, run, session } = await pruned([read("notes.txt"), read("filler-4.txt")], args);
  const tellings = [await told(box, box.write("run.jsonl", run.stdout)), await told(box, session)];
  const [one, other] = tellings.map(({ happenings }) => happenings.filter(({ kind }) => kind === "compaction"));
  expect(one).toEqual(other);
  expect(one[0].removed[0]).toEqual({ kind: "calls", turn: 1, call: 0, chars: 1500, path: null });
  for (const { trial } of tellings)
    expect(trial.signs).toEqual([{ kind: "read again", turn: 10, call: 0, removedTurn: 1 }]);
});

test("the report's tokens are the runs' own, estimates included", async () => {
  const box = await scenario({ script: [bash("true"), { text: "One." }, bash("true")], reportUsage: () => undefined });
  const runs = [await box.run(), await box.run(["--continue", "Go on."])];
  const total = runs[0].settled.totals.tokens.total + runs[1].settled.totals.tokens.total;
  const logs = [box.write("both.jsonl", runs[0].stdout + runs[1].stdout), box.sessionFiles()[0]];
  const trial = { tokens: { total }, estimated: true, ending: "finished" };
  expect(total).toBeGreaterThan(0);
  expect((await report(box, ...logs)).jobs.flatMap(({ trials }) => trials)).toMatchObject([trial, trial]);
});

test.each([
  ["kill -9 $(cat pid)", "cut off"],
  ["true", "finished"],
])("a run whose finish check is `%s` has %s", async (check, ending) => {
  const box = await scenario({ script: [] });
  const { child, done } = box.launch(["--finish-check", check, TASK]);
  box.write("pid", String(child.pid));
  const log = box.write(join(box.root, "run.jsonl"), (await done).stdout);
  const { jobs } = await report(box, log, box.sessionFiles()[0]);
  expect(jobs.flatMap(({ trials }) => trials)).toMatchObject([
    { ending, turns: 1 },
    { ending, turns: 1 },
  ]);
});
