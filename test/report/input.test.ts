import { execFileSync } from "node:child_process";
import { appendFileSync, rmSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { describe, expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { startProgress } from "../../src/report/text/terminal.ts";
import { sandbox } from "../support/sandbox.ts";
import {
  answer,
  FINISHED,
  failure,
  lines,
  pruned,
  report,
  reportOnLog,
  transcript,
  working,
  writeTrial,
} from "./logs.ts";

const MEGABYTE = 1024 * 1024;

/** Sampled, because the kernel's maxRSS starts from that of the parent process. */
const PRINT_PEAK_MEMORY = `let peak;
  setInterval(() => { peak = Math.max(peak ?? 0, process.memoryUsage.rss()); }, 2).unref();
  process.on("exit", () => require("node:fs").writeSync(2, String(peak)));`;

describe("an untidy log", () => {
  test.each([
    ["a BOM", `\uFEFF${FINISHED}`],
    ["CRLF", FINISHED.replaceAll("\n", "\r\n")],
    ["blank lines", FINISHED.replaceAll("\n", "\n\n \n")],
    ["no last newline", FINISHED.trimEnd()],
    ["spaces after colons", FINISHED.replaceAll('":', '": ')],
    ["a time before each line", FINISHED.replace(/^\{/gm, "12:00:00 {")],
    ["a line separator in a string", FINISHED.replace("Done.", "Done\u2028.")],
  ])("with %s reads like a clean one", async (_name, log) => {
    const box = sandbox();
    expect(await reportOnLog(box, log)).toEqual(await reportOnLog(box, FINISHED));
  });

  test("has its stderr, broken and torn lines counted", async () => {
    const box = sandbox();
    const noise = ['Error: 400 {"type":"error"}', '{"level":"warn"}', "null", '{"type":"message_end","mess'];
    const log = `${transcript(working(), ...noise, working())}{"type":"message_update","message":{}`;
    expect(await reportOnLog(box, log)).toMatchObject({
      turns: 2,
      skipped: { textLines: 3, brokenLines: 1, tornLastLines: 1, oversizedLines: 0 },
    });
    expect((await box.exec(["--report", "run.jsonl"])).stdout).toContain("Skipped 1 torn last line in run.jsonl.");
  });

  test("with fields of the wrong type still gives numbers", async () => {
    const box = sandbox();
    const random = seeded(7);
    const junk = () => [null, "text", [], {}, true, [null]];
    const damage = (key, value) =>
      key && key !== "type" && between(random, 0, 5) === 0 ? pick(random, junk()) : value;
    const records = [working(), failure("no"), pruned(9, 3), { type: "compaction_end", result: { details: {} } }];
    const damaged = Array.from({ length: 2000 }, () => JSON.stringify(pick(random, records), damage));

    const trial = await reportOnLog(box, transcript(...damaged));
    for (const figure of [trial.peakContext, trial.cost, trial.seconds, ...Object.values(trial.tokens)]) {
      expect(figure).toBeTypeOf("number");
    }
    expect(trial.turns).toBeGreaterThan(100);
  });

  test("of 300 MB, with one line of 200 MB, is read in far less memory", async () => {
    const box = sandbox();
    const file = box.write("big.jsonl", transcript(working()));
    const update = lines({ type: "message_update", text: "x".repeat(20_000) }).repeat(50);
    for (let count = 0; count < 100; count++) appendFileSync(file, update);
    for (let count = 0; count < 200; count++) appendFileSync(file, "y".repeat(MEGABYTE));
    appendFileSync(file, lines("", answer()));
    const probe = box.write("peak.cjs", PRINT_PEAK_MEMORY);

    const run = await box.exec(["--report", "--mode", "json", file], { env: { NODE_OPTIONS: `--require ${probe}` } });
    expect(run.events[0].jobs[0].trials).toMatchObject([{ turns: 2, skipped: { oversizedLines: 1 } }]);
    expect(Number.parseInt(run.stderr, 10)).toBeLessThan(200 * MEGABYTE);
  });
});

describe("a path with nothing to read", () => {
  test.each([
    ["an empty file", "path", ""],
    ["a file of prose", "path", "The answer is 42.\n"],
    ["another program's JSON lines", "path", lines({ type: "message", text: "hello" })],
    ["a folder of other files", "path/notes.txt", "notes"],
    ["a job of another agent", "path/a__1/trial.log", ""],
  ])("%s is an error that says what was looked for", async (_name, file, content) => {
    const box = sandbox();
    box.write(file, content);
    const run = await box.exec(["--report", box.write("good.jsonl", FINISHED), "path"]);
    expect(run).toMatchObject({ code: 1, stdout: "" });
    expect(run.lastError).toMatch(/^pi-headless: nothing to report in path\. Looked for .*\*\.jsonl.*agent\/pi\.txt/);
  });

  test.each([
    [["missing"], "missing does not exist"],
    [[], "--report needs a path"],
  ])("%j is refused", async (paths, message) => {
    const run = await sandbox().exec(["--report", ...paths]);
    expect(run).toMatchObject({ code: 1, stdout: "", lastError: expect.stringContaining(message) });
  });

  test("is named and passed over inside a folder that has logs too", async () => {
    const box = sandbox();
    box.write("logs/run.jsonl", FINISHED);
    box.write("logs/data.jsonl", lines({ question: "Why?" }));
    const { jobs, warnings } = await report(box, "logs");
    expect(jobs[0].trials).toMatchObject([{ name: "run.jsonl" }]);
    expect(warnings).toEqual([expect.stringMatching(/^Skipped .*data\.jsonl/)]);
  });
});

describe("a named pipe", () => {
  function pipeAt(box, path) {
    const file = box.write(path, "");
    rmSync(file);
    execFileSync("mkfifo", [file]);
    return file;
  }

  test("that is found in a folder is named and passed over", async () => {
    const box = sandbox();
    for (const name of ["a", "b", "c"]) writeTrial(box, `job/${name}__1`, { log: "", reward: 1 });
    for (const name of ["a", "b", "c"]) box.write(`job/${name}__1/agent/pi/sessions/1.jsonl`, FINISHED);
    const pipes = ["a__1/agent/pi.txt", "b__1/agent/pi/sessions/2.jsonl", "c__1/result.json", "live.jsonl"];
    for (const path of pipes) pipeAt(box, `job/${path}`);

    const { jobs, warnings } = await report(box, "job");
    expect(jobs[0].trials).toMatchObject(
      ["pi.txt", "2.jsonl", "result.json"].map((name) => ({
        turns: 2,
        warnings: [`skipped ${name}, which is not a regular file`],
      })),
    );
    expect(warnings).toEqual([expect.stringMatching(/live\.jsonl: it is not a regular file/)]);
  });

  test("that is given by name is read", async () => {
    const box = sandbox();
    const pipe = pipeAt(box, "live.jsonl");
    const [{ jobs }] = await Promise.all([report(box, pipe), writeFile(pipe, FINISHED)]);
    expect(jobs[0].trials).toMatchObject([{ turns: 2 }]);
  });
});

describe("text from a log", () => {
  const HOSTILE = "\x1b[2J\x9b31m\r\n\u202e\u2028\u2029\x85";

  test("cannot steer the terminal, or split a line of JSON", async () => {
    const box = sandbox();
    const file = box.write(`${HOSTILE}.jsonl`, transcript(failure(`500 ${HOSTILE} boom`)));
    const text = await box.exec(["--report", file]);
    const json = await box.exec(["--report", "--mode", "json", file]);

    expect(text.stdout).toContain("\\u001b[2J");
    expect(text.stdout.split("\n")).toHaveLength(7);
    expect(json.events).toMatchObject([{ jobs: [{ trials: [{ name: `${HOSTILE}.jsonl` }] }] }]);
    expect(text.stdout + json.stdout).not.toMatch(/(?!\n)[\p{Cc}\u202e\u2028\u2029]/u);
  });

  test("loses its colour codes", async () => {
    const trial = await reportOnLog(sandbox(), transcript("\x1b[31mError: no such model\x1b[39m"));
    expect(trial.cause).toBe("the log stops in mid-run: Error: no such model");
  });

  test("loses the keys that a server echoed", async () => {
    const box = sandbox();
    const error = "401 Rejected sk-proj-0123456789abcdefghij, Bearer abcdefghij0123456789 and my-own-password";
    const file = box.write("run.jsonl", transcript(failure(error)));
    const run = await box.exec(["--report", "--mode", "json", file], { env: { LOCAL_API_KEY: "my-own-password" } });
    expect(run.events[0].jobs[0].trials[0].cause).toBe("401 Rejected [redacted], Bearer [redacted] and [redacted]");
    expect(run.stdout).not.toMatch(/abcdefghij|password/);
  });
});

test("progress appears only once reading takes a while, and is wiped at the end", () => {
  const drawn = [];
  let time = 0;
  const progress = startProgress(
    500,
    (text) => drawn.push(text),
    () => time,
  );
  progress.read(1e6);
  progress.nextTrial();
  expect(drawn).toEqual([]);

  time = 1000;
  progress.read(2e6);
  progress.read(1e6);
  progress.clear();
  expect(drawn).toEqual(["\r\x1b[KReading 2 of 500 trials, 3 MB", "\r\x1b[K"]);
});
