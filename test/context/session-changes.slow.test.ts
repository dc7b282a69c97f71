/** What extensions and users do with sessions, where the older pi alone would lose or leak something. */
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectCompleted, toldIn } from "../faults/support/endings.ts";
import { scenario, TASK } from "../support/sandbox.ts";

const COMMANDS = `
  const firstPrompt = (ctx) => ctx.sessionManager.getBranch().find((entry) => entry.message?.role === "user").id;
  const command = (name, run) => pi.registerCommand(name, { handler: async (_text, ctx) => void (await run(ctx)) });
  command("fresh", (ctx) => ctx.newSession());
  command("mark", (ctx) => pi.setLabel(firstPrompt(ctx), "start"));
  command("copy", (ctx) => ctx.fork(ctx.sessionManager.getLeafId(), { position: "at" }));
  command("brief", () => pi.sendMessage({ customType: "brief", content: "The brief.", display: true }));
  command("back", (ctx) => ctx.navigateTree(firstPrompt(ctx), { summarize: true }));
  command("both", () => ["One.", "Two."].forEach((text) => pi.sendUserMessage(text, { deliverAs: "followUp" })));`;

async function withCommands(options = {}) {
  const box = await scenario({ script: [], ...options });
  const extension = box.extension(COMMANDS);
  return { ...box, say: (...args) => box.run([...extension, ...args]), told: () => toldIn(box.server.requests.at(-1)) };
}

test("under --no-session a fork keeps the history before a label, and a new session writes no file", async () => {
  const box = await withCommands();
  expectCompleted(await box.say("--no-session", "First.", "/mark", "Second.", "/copy", "Third.", "/fresh", TASK));

  expect(toldIn(box.server.requests[2])).toMatch(/First\..*Second\..*Third\./s);
  expect(box.told()).not.toContain("Third.");
  expect([readdirSync(box.work), box.sessionFiles()]).toEqual([[], []]);
});

test("a fork before the first reply keeps what the session holds, and a new session is saved", async () => {
  const box = await withCommands();
  expectCompleted(await box.say("/brief", "/copy", TASK, "/fresh", "Next."));

  expect(toldIn(box.server.requests[0])).toContain("The brief.");
  expect(box.sessionFiles()).toHaveLength(3);
});

test("two prompts that an extension sends at once both reach the model", async () => {
  const box = await withCommands();
  const run = await box.say("/both");

  expectCompleted(run);
  expect([box.told(), run.stderr]).toEqual([expect.stringMatching(/One\..*Two\./s), ""]);
});

test("a branch's summary has room for thinking, and one that is cut off does not take the branch's place", async () => {
  const summary = (_request, step) => ({ text: "What the branch did.", finish: step === 0 ? "length" : "stop" });
  const box = await withCommands({ summary });
  expectCompleted(await box.say("First.", "/back", "Second.", "/back", TASK));

  const [, cutOff, kept] = box.server.requests;
  expect(cutOff.maxTokens).toBeGreaterThan(2048);
  expect(toldIn(kept)).toMatch(/First\..*Second\./s);
  expect(box.told()).toContain("What the branch did.");
  expect(box.told()).not.toContain("Second.");
});

test("a session in a linked folder is found, and output that the model never sees takes no room in it", async () => {
  const box = await scenario({ script: [], model: { contextWindow: 16_384 } });
  await box.run();
  const entries = box.entries();
  const hidden = {
    role: "bashExecution",
    command: "cat big",
    output: "word ".repeat(40_000),
    excludeFromContext: true,
  };
  entries.push({ ...entries.at(-1), type: "message", id: "0badf00d", parentId: entries.at(-1).id, message: hidden });
  entries[0].id = "elsewhere";
  box.write(join(box.root, "disk/old.jsonl"), entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  mkdirSync(join(box.agentDir, "sessions"), { recursive: true });
  symlinkSync(join(box.root, "disk"), join(box.agentDir, "sessions/--other--"));
  const run = await box.run(["--fork", "elsewhere", "Go on."]);

  expectCompleted(run);
  expect(toldIn(box.server.requests[1])).toContain(TASK);
  expect(run.settled.totals).toMatchObject({ prunes: 0, compactions: 0 });
});
