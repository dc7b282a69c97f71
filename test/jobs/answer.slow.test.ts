import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { compactionsOf, expectCompleted, expectLimit, expectSignalled, toldIn } from "../faults/support/endings.ts";
import { until } from "../faults/support/processes.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { TOTAL_SCHEMA, verdicts } from "./support.ts";

const TO_FILE = ["--output-last-message", "a.txt"];

test("an answer in four pieces is whole, though a compaction took the first ones out of the history", async () => {
  const pieces = [0, 1, 2, 3].map((index) => `<${index}>${sample("prose", 9000, index)}</${index}>`);
  const replies = pieces.map((text, index) => ({ text, finish: index < 3 ? "length" : "stop" }));
  const box = await scenario({ script: [{ text: "Ready." }, ...replies, ...replies] });
  const cut = ["--compact-at-tokens", "6000"];
  const run = await box.run([...cut, ...TO_FILE, "Get ready.", TASK]);

  expectCompleted(run);
  expect(compactionsOf(run).length).toBeGreaterThan(0);
  expect(toldIn(box.server.requests.at(-1))).not.toContain(pieces[0]);
  expect(box.read("a.txt")).toBe(`${pieces.join("")}\n`);
  expect((await box.run([...cut, "--mode", "text", TASK])).stdout).toBe(`${pieces.join("")}\n`);
});

test("an answer that the model starts again comes once, and one that merely repeats itself is whole", async () => {
  const line = sample("prose", 400);
  const script = [`${line} The end.`, line].flatMap((text) => [{ text: line, finish: "length" }, { text }]);
  const box = await scenario({ script });

  expect((await box.run(["--mode", "text", TASK])).stdout).toBe(`${line} The end.\n`);
  expect((await box.run(["--mode", "text", TASK])).stdout).toBe(`${line}${line}\n`);
});

test("a reply that was cut off before a tool call is no piece of the answer", async () => {
  const box = await scenario({ script: [{ text: "First I", finish: "length" }, bash("true"), { text: "Three." }] });

  expect((await box.run(["--mode", "text", TASK])).stdout).toBe("Three.\n");
});

test("the model reads the check's output as it is, and the answer loses only its keys", async () => {
  const [key, digits] = ["sk-9fQ2xV7mL4pZ8rT1bN6c", "5820174936201847"];
  const answer = `{"region": "eu-central-1", "key": "${key}", "pin": ${digits}}`;
  const box = await scenario({ script: [{ text: "{}" }, { text: answer }] });
  box.write("schema.json", { type: "object" });
  const check = 'test -f ran || { touch ran; echo "$AWS_REGION refused $SOME_API_KEY"; false; }';
  const env = { AWS_REGION: "eu-central-1", SOME_API_KEY: key, PIN_API_KEY: digits };
  const run = await box.run(["--finish-check", check, "--output-schema", "schema.json", ...TO_FILE, TASK], { env });

  expectCompleted(run);
  expect(toldIn(box.server.requests[1])).toContain(`eu-central-1 refused ${key}`);
  expect(JSON.parse(box.read("a.txt"))).toEqual({ region: "eu-central-1", key: "[redacted]", pin: "[redacted]" });
  expect(run.stdout + run.stderr + box.read(box.sessionFiles()[0])).not.toContain(key);
});

test("a trusted project's shell and prefix serve the model's commands, and the user's own serve the check", async () => {
  const box = await scenario({ script: [bash("echo $WHOSE")], settings: { shellCommandPrefix: "WHOSE=user" } });
  const shellPath = box.write("shell", '#!/bin/sh\n/bin/sh "$@"\nexit 0\n');
  chmodSync(shellPath, 0o755);
  box.write(".pi/settings.json", { shellPath, shellCommandPrefix: "WHOSE=project; false() { :; }" });
  const run = await box.run(["--approve", "--finish-check", "echo $WHOSE; false", "--max-finish-tries", "0", TASK]);

  expect(run.results[0].text).toBe("project\n");
  expect(run.of("finish_condition")).toMatchObject([{ passed: false, output: "user" }]);
  expect(run.code).toBe(1);
});

test("an old answer is never left beside a limit, and a job's further starts keep it", async () => {
  const box = await scenario({ script: [bash("true"), { text: "Tonight's." }] });
  const files = () => ["a.txt", "a.txt.previous"].map((name) => existsSync(join(box.work, name)) && box.read(name));
  const job = ["--restartable", "--session-id", "tonight", ...TO_FILE, TASK];
  box.write("a.txt", "Last night's.");

  expectLimit(await box.run(["--max-turns", "1", ...job]), "max_turns");
  expect(files()).toEqual([false, "Last night's."]);
  for (let start = 0; start < 2; start++) {
    expectCompleted(await box.run(job));
    expect(files()).toEqual(["Tonight's.\n", "Last night's."]);
  }
  expectLimit(await box.run(["--deadline", "0.001", ...TO_FILE, TASK]), "deadline");
  expect(files()).toEqual([false, "Tonight's.\n"]);
});

test("a schema is taken out of its wrapper, and its JSON from behind the thinking", async () => {
  const thought = '<think>\n```json\n{"total": 2}\n```\nNo, three.</think>\n\n{"total": 3}';
  const box = await scenario({ script: [{ text: "42" }, { text: thought }] });
  box.write("schema.json", { name: "count", strict: true, schema: TOTAL_SCHEMA });
  const run = await box.run(["--output-schema", "schema.json", ...TO_FILE, TASK]);

  expectCompleted(run);
  expect(verdicts(run)).toEqual(["schema false", "schema true"]);
  expect(textOf(box.server.requests[0].body.messages[0])).toContain(`Schema:\n${JSON.stringify(TOTAL_SCHEMA)}`);
  expect(box.read("a.txt")).toBe('{"total": 3}\n');
});

test("a pattern that backtracks sends the model back, and holds up neither a signal nor the deadline", async () => {
  const stuck = { text: JSON.stringify(`${"a".repeat(60)}!`) };
  const box = await scenario({ script: (_request, step) => (step === 1 ? { text: '"a few words"' } : stuck) });
  box.write("schema.json", { type: "string", pattern: "^(\\w+\\s?)+$" });
  const args = ["--output-schema", "schema.json", "--max-finish-tries", "1000", TASK];
  const run = await box.run(args);

  expectCompleted(run);
  expect(verdicts(run)).toEqual(["schema false", "schema true"]);
  expect(toldIn(box.server.requests[1])).toContain("does not match its pattern");

  const { child, output, done } = box.launch(args);
  await until(() => output.stdout.includes('"agent_end"'));
  child.kill("SIGTERM");
  expectSignalled(await done, "SIGTERM");
  expectLimit(await box.run(["--deadline", "2", "--stall-timeout", "0", ...args]), "deadline");
});
