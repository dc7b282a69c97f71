import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectCompleted, expectRefused } from "../faults/support/endings.ts";
import { until } from "../faults/support/processes.ts";
import { jsonLines, ON_NEWER, scenario, TASK } from "../support/sandbox.ts";
import { prompts } from "./requests.ts";

const fileOf = (box, id) => box.sessionFiles().find((file) => file.endsWith(`_${id}.jsonl`));

test("--session-id starts the session of exactly that id and folder, then goes on with it", async () => {
  const box = await scenario({ script: [] });
  const first = await box.run(["--session-id", "job-1", "one"]);
  await box.run(["--session-id", "job-10", "another job"]);
  const second = await box.run(["--session-id", "job-1", "two"]);

  expect(first.stderr).toMatch(/no session with the id 'job-1'/);
  expect([first.events[0].id, second.events[0].id, second.stderr]).toEqual(["job-1", "job-1", ""]);
  expect(prompts(box)).toEqual(["one", "two"]);

  const cwd = join(box.root, "another");
  mkdirSync(cwd);
  await box.run(["--session-id", "job-1", "another folder"], { spawn: { cwd } });
  expect(prompts(box)).toEqual(["another folder"]);
});

test.runIf(ON_NEWER)("--name names a session, and renames it", async () => {
  const box = await scenario({ script: [] });
  await box.run(["--session-id", "job", "--name", " Two\nlines ", "one"]);
  await box.run(["--session-id", "job", "-n", "Renamed", "two"]);

  const named = jsonLines(box.read(fileOf(box, "job"))).filter(({ type }) => type === "session_info");
  expect(named.map(({ name }) => name)).toEqual(["Two lines", "Renamed"]);
});

test("--session-id names a fork, and a session that is not kept", async () => {
  const box = await scenario({ script: [] });
  await box.run(["--session-id", "job", "one"]);
  const forking = ["--fork", "job", "--session-id", "job.2", "two"];
  await box.run(forking);
  expect(prompts(box)).toEqual(["one", "two"]);
  expect(jsonLines(box.read(fileOf(box, "job.2")))[0].parentSession).toBe(fileOf(box, "job"));
  expectRefused(await box.run(forking), "job.2", "exists");

  await box.run(["--session", "job", "three"]);
  expect(prompts(box)).toEqual(["one", "three"]);
  expect((await box.run(["--no-session", "--session-id", "job", "four"])).events[0].id).toBe("job");
  expect(prompts(box)).toEqual(["four"]);
  expect(box.sessionFiles()).toHaveLength(2);
});

test("--session-id is refused while another run has that id, even before its file exists, or when that is damaged", async () => {
  const box = await scenario({ script: [] });
  const first = box.launch(["--session-id", "job", TASK], { input: null });
  await until(() => first.output.stderr.includes("'job'"));
  expectRefused(await box.run(["--session-id", "job", TASK]), "Another run", "job");
  first.child.stdin.end();
  expectCompleted(await first.done);

  const file = fileOf(box, "job");
  box.write(file, box.read(file).slice(20));
  expectRefused(await box.run(["--session-id", "job", TASK]), file, "damaged");
});

test("an extension's flag that has the name of one of ours is named in a warning", async () => {
  const box = await scenario({ script: [] });
  const extension = box.extension(`pi.registerFlag("name", { type: "string" });`);

  expect((await box.run([...extension, "--name", "Ours", TASK])).stderr).toMatch(/--name .* never reaches/);
  expect(box.entries()).toContainEqual(expect.objectContaining({ type: "session_info", name: "Ours" }));
});

test.for([
  [["--session-id", "../job"], "../job"],
  [["--session-id", ""], "--session-id"],
  [["--session-id", "job", "--continue"], "--continue"],
  [["--name", " "], "--name"],
])("%j is refused", async ([flags, mention]) => {
  const box = await scenario({ script: [] });

  expectRefused(await box.run([...flags, TASK]), mention);
  expect(box.sessionFiles()).toEqual([]);
});
