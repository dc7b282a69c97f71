import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectPaired, expectRefused, toldIn } from "./support/endings.ts";
import { makeReadOnly, pidIn, unprivileged, until } from "./support/processes.ts";
import { httpError } from "./support/replies.ts";

const RESULT = "résultat €";

/** A finished run, whose session file is then changed. */
async function savedSession(change) {
  const box = await scenario({ script: [bash("cat result"), { text: "First answer: €" }] });
  box.write("result", RESULT);
  await box.run();
  const [file] = box.sessionFiles();
  box.write(file, change(box.read(file)));
  return { ...box, file };
}

function expectRemembered(box, ...parts) {
  const request = box.server.requests.at(-1);
  for (const part of parts) expect(toldIn(request)).toContain(part);
  expectPaired(request);
}

describe("the history is whole after --continue, twice", () => {
  const CHANGES = {
    "a torn last line": (text) => `${text}{"type":"message","id":"0a1b`,
    "a line torn inside a character": (text) => Buffer.from(text).subarray(0, Buffer.from(text).lastIndexOf("€") + 1),
    "no last newline": (text) => text.trimEnd(),
    "zeros from a power cut": (text) => text + "\0".repeat(512),
    "a damaged line in the middle": (text) => text.replace(/^.*"toolCall".*$/m, (line) => line.slice(0, 40)),
    "a damaged call after a whole one": (text) =>
      text.replace(/^.*"role":"toolResult".*$/m, (line) => {
        const { id, parentId, ...entry } = JSON.parse(line);
        const first = { ...entry, id: "first", parentId };
        const second = { ...entry, id, parentId: "lost", message: { ...entry.message, toolCallId: "lost" } };
        return `${JSON.stringify(first)}\n{"type":"message","id":"lost"\n${JSON.stringify(second)}`;
      }),
    "the task on the end of a torn line": (text) =>
      text.replace(/^.*"role":"user".*$/m, '{"type":"message","id":"0a$&'),
    "a BOM, CRLF and blank lines": (text) => `\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`,
  };

  test.for(Object.keys(CHANGES))("with %s", async (name) => {
    const box = await savedSession(CHANGES[name]);

    expectCompleted(await box.run(["--continue", "Second prompt."]));
    expectCompleted(await box.run(["--continue", "Third prompt."]));
    expectRemembered(box, TASK, "Second prompt.", "Third prompt.");
    expect(box.sessionFiles()).toEqual([box.file]);
  });

  test("and in stock pi too", async () => {
    const box = await savedSession(CHANGES["a torn last line"]);
    await box.run(["--continue", "Second prompt."]);
    await box.run(["--continue", "Third prompt."], { stock: true });
    expectRemembered(box, TASK, RESULT, "First answer", "Second prompt.", "Third prompt.");
  });
});

describe("a file with no session header is refused and left alone", () => {
  const DAMAGE = {
    "a torn header": (text) => text.slice(20),
    "a missing header": (text) => text.slice(text.indexOf("\n") + 1),
    "some other file": () => "# Notes\n\nA day's work.\n",
    "UTF-16": (text) => Buffer.from(`\uFEFF${text}`, "utf16le"),
  };

  test.for([
    ...Object.keys(DAMAGE).map((name) => [name, "--session"]),
    ["a torn header", "--fork"],
    ["a torn header", "--continue"],
  ])("%s, with %s", async ([name, flag]) => {
    const box = await savedSession(DAMAGE[name]);
    const before = readFileSync(box.file);
    const run = await box.run([flag, ...(flag === "--continue" ? [] : [box.file]), "Go on."]);

    expectRefused(run, box.file);
    expect(readFileSync(box.file)).toEqual(before);
    expect(box.server.requests).toHaveLength(2);
  });

  test("but an empty file, as mktemp makes, becomes a session", async () => {
    const box = await scenario({ script: [] });
    const file = box.write(join(box.sessions, "new.jsonl"), "");

    expectCompleted(await box.run(["--session", file, TASK]));
    expect(box.entries().filter((entry) => entry.type === "session")).toHaveLength(1);
    expect(box.read(file)).toContain(TASK);
  });
});

test("--session goes on in the recorded folder, or in the present one when that is gone, and says so", async () => {
  const box = await scenario({ script: (_request, step) => (step % 2 === 0 ? bash("pwd") : { text: "done" }) });
  const recorded = join(box.root, "recorded");
  mkdirSync(recorded);
  await box.run([TASK], { spawn: { cwd: recorded } });
  const resume = () => box.run(["--session", box.sessionFiles()[0], "Go on."]);
  const before = await resume();
  rmSync(recorded, { recursive: true });
  const after = await resume();

  expect([before.results[0].text, before.stderr]).toEqual([`${recorded}\n`, ""]);
  expectCompleted(after);
  expect(after.results[0].text).toBe(`${box.work}\n`);
  for (const folder of [recorded, box.work]) expect(after.stderr).toContain(folder);
  expectRemembered(box, TASK);
});

describe("a run that is killed", () => {
  test("before the first reply has its prompt on disk", async () => {
    let savedAtFirstRequest;
    const box = await scenario({
      script: (_request, step) => {
        if (step > 0) return { text: "done" };
        savedAtFirstRequest = box.sessionFiles().map(box.read).join("");
        return () => {};
      },
    });
    const { child, done } = box.launch();
    await until(() => box.server.requests.length > 0);
    child.kill("SIGKILL");
    await done;

    expect(savedAtFirstRequest).toContain(TASK);
    expectCompleted(await box.run(["--continue", "Go on."]));
    expectRemembered(box, TASK, "Go on.");
    const ids = box.entries().map((entry) => entry.id);
    expect(ids).toEqual([...new Set(ids)]);
  });

  test("in mid-command resumes with that call on record, and does not run it again", async () => {
    const box = await scenario({ script: [bash("echo once >> runs; echo $$ > command.pid; exec sleep 300")] });
    const { child, done } = box.launch();
    await pidIn(box, "command.pid");
    child.kill("SIGKILL");
    await done;

    expectCompleted(await box.run(["--continue", "Go on."]));
    expectRemembered(box, TASK);
    expect(JSON.stringify(box.server.requests.at(-1).body)).toContain("echo once");
    expect(box.read("runs")).toBe("once\n");
  });
});

describe("a session that cannot be written", () => {
  const AFTERWARDS = [httpError(503, "Busy"), bash("echo went on")];

  function expectWarnedOnce(run) {
    expectCompleted(run);
    expect(run.stderr.match(/^pi-headless: .*session.*$/gm)).toHaveLength(1);
    expect(run.settled.totals.retries).toBe(1);
    expect(run.results.at(-1).text).toBe("went on\n");
  }

  test("in a read-only folder is one warning, and the run goes on, retries included", async () => {
    const box = await scenario({ script: AFTERWARDS });
    mkdirSync(box.sessions);
    makeReadOnly(box.sessions);

    expectWarnedOnce(await box.run([TASK], unprivileged(box)));
  });

  test("since its folder cannot be made is the same", async () => {
    const box = await scenario({ script: AFTERWARDS });
    box.write(box.sessions, "a file in the way");

    expectWarnedOnce(await box.run());
  });

  test("for a while is whole again afterwards", async () => {
    const script = [bash("chmod a-w ../sessions/*"), ...AFTERWARDS, bash("chmod u+w ../sessions/*; echo went on")];
    const box = await scenario({ script });

    expectWarnedOnce(await box.run([TASK], unprivileged(box)));
    expect(box.entries().filter((entry) => entry.message?.role === "toolResult")).toHaveLength(3);
  });

  test("since the model removed it is written again, whole", async () => {
    const box = await scenario({ script: [bash("rm -r ../sessions"), bash("echo went on")] });

    expectCompleted(await box.run());
    expectCompleted(await box.run(["--continue", "Go on."]));
    expectRemembered(box, TASK, "went on");
  });
});
