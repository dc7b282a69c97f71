/** Sessions of the real the newer pi, resumed by it and by the built file against one scripted server. */

import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { PI_DOCS } from "../drop-in/oracle.ts";
import { lastRequest, prompts } from "../drop-in/requests.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { bash, call, jsonLines, scenario, TASK } from "../support/sandbox.ts";

async function runStock(box, args) {
  const run = await box.run(args, { stock: true, env: PI_DOCS });
  expect(run.code, run.stderr).toBe(0);
}

const historySent = (box) => lastRequest(box).messages;

/** Resumes a copy of the session in each runner, and returns the history that both sent. */
async function expectSameContext(box, session, { adapt = (history) => history, unused = [] } = {}) {
  const [theirs, ours] = ["theirs", "ours"].map((name) => box.write(join(box.tmp, `${name}.jsonl`), session));
  await runStock(box, ["--session", theirs, "Go on."]);
  const expected = adapt(historySent(box));
  const run = await box.run(["--session", ours, "Go on."], { env: PI_DOCS });

  expectCompleted(run);
  const warnings = unused.map((name) => expect.stringContaining(`warning: ${name} in `));
  expect(run.stderr.split("\n")).toEqual([...warnings, ""]);
  expect(historySent(box)).toEqual(expected);
  expect(box.read(ours).slice(0, session.length)).toBe(session);
  return expected.map(textOf);
}

/** Has the newer pi itself write edits of each kind, as an extension would. */
const EDITING = `pi.registerCommand("edit", { handler: async (_args, { sessionManager: session }) => {
  const idOf = (text) => session.getBranch().findLast((entry) => entry.type === "message" && entry.message.role !== "system" && JSON.stringify(entry.message.content).includes(text)).id;
  const usage = session.getBranch().findLast((entry) => entry.message?.usage).message.usage;
  const user = (content) => session.appendMessage({ role: "user", content, timestamp: 1 });
  const shell = (more) => session.appendMessage({ role: "bashExecution", command: "ls", output: "a", exitCode: 2, cancelled: false, truncated: true, timestamp: 1, ...more });
  session.appendContextEdit(idOf("bulky result"), { content: "first edit" });
  session.appendContextEdit(idOf("bulky result"), { content: "short result" });
  session.appendContextEdit(idOf("First answer"), { content: "Edited answer" });
  session.appendContextEdit(user("forgotten"), null);
  session.appendContextEdit(user("reworded"), { content: [{ type: "text", text: "In other words" }] });
  session.appendContextEdit(session.appendCustomMessageEntry("note", "old note", true), { content: "new note" });
  session.appendContextEdit(session.appendCustomMessageEntry("note", "dropped note", true), null);
  for (const more of [{}, { fullOutputError: "disk full" }, { fullOutputPath: "/log" }, { excludeFromContext: true }]) shell(more);
  session.appendMessage({ role: "toolResult", toolCallId: "none", toolName: "bash", content: null, timestamp: 1 });
  session.appendContextEdit(session.getLeafId(), null);
  session.appendMessage({ role: "assistant", content: null, api: "openai-completions", provider: "scripted", model: "model", usage, stopReason: "stop", timestamp: 1 });
  session.appendCustomEntry("state", { count: 1 });
  const kept = user("kept on this branch");
  session.appendLabelChange(kept, "mark");
  session.appendContextEdit(kept, null);
  session.branchWithSummary(kept, "What the other branch tried");
} });`;

test("a session of the newer pi resumes with its context: after a retry, other tools, edits and a branch", async () => {
  const script = [
    call("bash", { command: "echo bulky' 'result" }, { thinking: "Thought." }),
    httpError(503, "Service unavailable"),
    { text: "First answer" },
  ];
  const box = await scenario({ script, model: { reasoning: true } });
  await runStock(box, ["--session-id", "job", "--name", "A job", TASK]);
  await runStock(box, ["--session-id", "job", "--tools", "read", ...box.extension(EDITING), "Second.", "/edit"]);
  const session = box.read(box.sessionFiles()[0]);

  expect(jsonLines(session).filter(({ message }) => message?.role === "system").length).toBeGreaterThan(1);
  const told = (await expectSameContext(box, session)).join("\n");
  const kept = ["short result", "Edited answer", "other words", "new note", "disk full", "this branch", "other branch"];
  for (const part of kept) expect(told).toContain(part);
  expect(told).not.toMatch(/forgotten|dropped note/);
});

test("and after its compactions, also one that keeps nothing", async () => {
  const talk = (seed) => ({ ...bash("true"), text: sample("prose", 6000, seed) });
  const box = await scenario({
    script: Array.from({ length: 8 }, (_, seed) => talk(seed)),
    model: { contextWindow: 12_000, maxTokens: 1000 },
    settings: { compaction: { reserveTokens: 4000, keepRecentTokens: 2000 } },
  });
  await runStock(box, [TASK]);
  const session = box.read(box.sessionFiles()[0]);
  const entries = jsonLines(session);
  const compaction = entries.findLast(({ type }) => type === "compaction");
  const unused = ["compaction.reserveTokens", "compaction.keepRecentTokens"];

  expect(compaction.systemMessage.role).toBe("system");
  expect((await expectSameContext(box, session, { unused }))[1]).toContain(compaction.summary);
  const keepingNothing = { ...compaction, id: "last", firstKeptEntryId: "last", parentId: entries.at(-1).id };
  // A prompt that follows a summary joins it, for chat templates in which roles must alternate.
  const joined = ([system, summary, prompt, ...rest]) => [
    system,
    { ...summary, content: [...summary.content, ...prompt.content] },
    ...rest,
  ];
  const emptied = `${session}${JSON.stringify(keepingNothing)}\n`;
  expect(await expectSameContext(box, emptied, { adapt: joined, unused })).toHaveLength(2);
});

test("each runner goes on with the other's --session-id, and both save --name alike", async () => {
  const box = await scenario({ script: [] });
  const flags = ["--session-id", "job-1", "--name", " Two\nlines "];
  await box.run([...flags, "one"]);
  await runStock(box, [...flags, "two"]);
  await box.run([...flags, "three"]);

  expect(prompts(box)).toEqual(["one", "two", "three"]);
  expect(box.sessionFiles()).toHaveLength(1);
  expect(box.entries().flatMap((entry) => (entry.type === "session_info" ? entry.name : []))).toEqual(
    Array(3).fill("Two lines"),
  );
});
