import { chmodSync, existsSync, lstatSync, readdirSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { AnswerFile } from "../../src/run/job/answer-file.ts";
import {
  expectCompleted,
  expectFailed,
  expectLimit,
  expectRefused,
  expectSignalled,
  toldIn,
} from "../faults/support/endings.ts";
import { isRunning, pidIn, until } from "../faults/support/processes.ts";
import { bash, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { TOTAL_SCHEMA, verdicts } from "./support.ts";

test("the model is sent back until the check and the schema both hold, and the file gets the bare JSON", async () => {
  const fenced = 'Here it is:\n```json\n{"total": 12345678901234567890}\n```\nAnything else?';
  const script = [{ text: "Ready." }, { text: '{"total":"3","x":1}' }, bash("touch made"), { text: "3?" }];
  const box = await scenario({ script: [...script, { text: fenced }] });
  box.write("schema.json", TOTAL_SCHEMA);
  const check = "seq 100000; test -f made || { printf '\\033[31mmade is missing\\033[0m' >&2; exit 3; }";
  const flags = ["--finish-check", check, "--output-schema", "schema.json", "--output-last-message", "out/a.json"];
  const run = await box.run([...flags, "Get ready.", TASK]);

  expectCompleted(run);
  expect(verdicts(run).join()).toBe("check false,schema false,check true,schema false,check true,schema true");
  const { requests } = box.server;
  expect(textOf(requests[0].body.messages[0])).toContain(JSON.stringify(TOTAL_SCHEMA));
  const note = textOf(requests[2].body.messages.at(-1));
  expect(note).toMatch(/exited with code 3\.\n\.\.\..*\n100000\nmade is missing\n/s);
  expect(note).toContain("/total must be integer");
  expect(note).toContain('must NOT have additional properties: "x"');
  expect(note.length).toBeLessThan(5000);
  expect(toldIn(requests[4])).toContain("the answer is not JSON");
  expect(box.read("out/a.json")).toBe('{"total": 12345678901234567890}\n');
  expect(readdirSync(join(box.work, "out"))).toEqual(["a.json"]);
});

test("a check that passes, a file and progress change no request", async () => {
  const box = await scenario({ script: (_request, step) => (step % 2 ? { text: "Three." } : bash("echo 3")) });
  await box.run();
  const flags = ["--finish-check", "true", "--output-last-message", "a.txt", "--progress", "--max-total-tokens=99999"];
  const run = await box.run([...flags, "--mode", "text", TASK]);

  const [plain, job] = [1, 3].map((at) => JSON.stringify(box.server.requests[at].body).replace(/call_\d+/g, ""));
  expect(job).toBe(plain);
  expect([run.code, run.stdout, box.read("a.txt")]).toEqual([0, "Three.\n", "Three.\n"]);
});

test("after --max-finish-tries the run fails with the last output, and the earlier answer is set aside", async () => {
  const box = await scenario({ script: [] });
  box.write("a.txt", "earlier");
  const check = 'echo >> runs; echo "run $(wc -l < runs) is wrong"; false';
  const flags = ["--finish-check", check, "--max-finish-tries", "2", "--output-last-message", "a.txt", "--exit-zero"];
  const run = await box.run([...flags, TASK]);

  expectFailed(run, "max_finish_tries", /sent back 2 times.*run +3 is wrong$/);
  expect(run.settled.failure).toBe("unmet_condition");
  expect(box.server.requests).toHaveLength(3);
  expect([existsSync(join(box.work, "a.txt")), box.read("a.txt.previous")]).toEqual([false, "earlier"]);
});

test("a failed check does not take the model past --max-turns", async () => {
  const box = await scenario({ script: [] });

  expectLimit(await box.run(["--finish-check", "false", "--max-turns", "2", TASK]), "max_turns");
  expect(box.server.requests).toHaveLength(2);
});

test("a signal ends a running check with all that it started", async () => {
  const box = await scenario({ script: [] });
  const { child, done } = box.launch(["--finish-check", "sleep 600 & echo $! > pid; wait", TASK]);
  const pid = await pidIn(box, "pid");
  child.kill("SIGTERM");
  const run = await done;

  expectSignalled(run, "SIGTERM");
  expect(verdicts(run)).toEqual([]);
  await until(() => !isRunning(pid));
});

test("a bad schema is refused before the first request", async () => {
  const box = await scenario({ script: [] });
  box.write("schema.json", { type: "whole number" });
  box.write("a.txt", "earlier");
  const run = await box.run(["--output-schema", "schema.json", "--output-last-message", "a.txt", TASK]);

  expectRefused(run, /--output-schema schema\.json/, /type must be/);
  expect([run.stdout, box.server.requests, box.read("a.txt")]).toEqual(["", [], "earlier"]);
});

test("the answer's file is checked at the start, and a link to it stays a link", () => {
  const box = sandbox();
  const target = box.write("target.txt", "old");
  for (const path of [box.work, `${target}/below`, `${box.work}/new/`, "/dev/stdout"]) {
    expect(() => new AnswerFile(path)).toThrow(/--output-last-message .* cannot be written/);
  }
  expect(existsSync(join(box.work, "new"))).toBe(false);

  const link = join(box.work, "link.txt");
  symlinkSync(target, link);
  chmodSync(target, 0o600);
  new AnswerFile(link).setAside();
  expect(existsSync(link)).toBe(false);
  new AnswerFile(link).write("new");
  expect([lstatSync(link).isSymbolicLink(), box.read(target)]).toEqual([true, "new"]);
  expect([statSync(target).mode & 0o777, box.read(`${target}.previous`)]).toEqual([0o600, "old"]);
});
