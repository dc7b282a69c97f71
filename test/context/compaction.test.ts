import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { assertConfirmed } from "../../src/tools/compress-history.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { peak, promptText, reading, refusals, summaries, talking, taskRequests } from "./support.ts";

const compactionsIn = (box) => box.entries().filter(({ type }) => type === "compaction");
const reasons = (run) => run.of("compaction_start").map(({ reason }) => reason);
const atTurn = (turn, code) =>
  `pi.on("turn_end", (event: any, ctx: any) => { if (event.turnIndex === ${turn}) { ${code} } });`;

test("what no prune can free is summarised between turns, with the usage on the entry", async () => {
  const box = await talking();
  const run = await box.run();
  const [entry] = compactionsIn(box);
  const [summary] = summaries(box.server);

  expect(reasons(run)[0]).toBe("threshold");
  expect(entry).toMatchObject({ summary: expect.stringContaining(SCRIPTED_SUMMARY), details: { method: "summary" } });
  expect(entry.usage.totalTokens).toBe(summary.promptTokens + summary.completionTokens);
  expect(promptText(taskRequests(box.server).at(-1))).toContain(SCRIPTED_SUMMARY);
  expect(run.of("context_status").at(-1)).toMatchObject({
    sessionId: run.events[0].id,
    queued: false,
    compactions: run.settled.totals.compactions,
    lastError: null,
  });
});

test.each([
  ["fails", { status: 500, body: "x".repeat(5000) }, 2],
  ["is refused", { status: 400, body: "no" }, 1],
  ["is empty", { text: " " }, 1],
  ["is cut off", { text: "## Goal", finish: "length" }, 1],
  ["is no smaller", { text: sample("prose", 80_000) }, 1],
  ["is a tool call, with and without tools", bash("ls"), 2],
])("a summary that %s falls to the digest, and the summariser gets a rest", async (_how, reply, calls) => {
  const box = await talking({ turns: 20, summary: () => reply });
  const run = await box.run();
  const entries = compactionsIn(box);

  expect(run.settled.outcome).toBe("completed");
  expect(entries.map(({ details }) => details.method)).toEqual(
    ["digest", "digest", "digest"].slice(0, Math.max(2, entries.length)),
  );
  expect(entries[0].summary).toContain("read 0.txt");
  expect(summaries(box.server)).toHaveLength(calls);
  expect(refusals(box.server)).toEqual([]);
  expect(run.of("context_status").at(-1).lastError).toMatch(/^the summary.{1,290}$/);
});

test("the first prompt and the current one survive compactions and --continue, and those between while they fit", async () => {
  const long = `Read this: ${sample("prose", 20_000)}`;
  const script = (_request, step) =>
    step % 9 === 8 ? { text: "done" } : { ...bash("true"), text: sample("prose", 8192, step) };
  const box = await talking({ script });
  await box.run([TASK, "Keep the tabs.", long]);
  const earlier = box.server.requests.length;
  const run = await box.run(["--continue", "Now add a test."]);

  expect(run.settled.totals.compactions).toBeGreaterThan(0);
  for (const request of taskRequests(box.server)) expect(promptText(request)).toContain(TASK);
  const resumed = box.server.requests.slice(earlier).filter(({ isSummary }) => !isSummary);
  for (const request of resumed) expect(promptText(request)).toContain("Now add a test.");
  expect(promptText(resumed.at(-1))).toContain("Keep the tabs.");
  expect(promptText(resumed.at(-1))).not.toContain(long);
  expect(
    resumed
      .at(-1)
      .body.messages.slice(0, 3)
      .map(({ role }) => role),
  ).toEqual(["system", "user", "assistant"]);
});

test("stock pi goes on from a session that we compacted", async () => {
  const box = await talking();
  await box.run();
  const run = await box.run(["--continue", "And now?"], { stock: true });

  expect(run.code).toBe(0);
  expect(box.server.requests.slice(-2).map(promptText).join()).toContain(SCRIPTED_SUMMARY);
});

test.each([
  ["50", 50],
  ["250", 100],
  ["-3", 1],
])("--compact-threshold %s is %i percent of the window", async (typed, percent) => {
  const box = await scenario({ script: [], model: { contextWindow: 1_000_000, maxTokens: 1000 } });
  const run = await box.run(["--compact-threshold", typed, "--compact-at-tokens", "0", TASK]);

  expect(run.of("context_status")[0].ceiling).toBe(Math.min(999_000, percent * 10_000));
});

test.each([
  ["--no-auto-compact", ["--no-auto-compact"], {}],
  ["compaction.enabled: false", [], { compaction: { enabled: false } }],
])("%s turns off only threshold compaction", async (_name, flags, settings) => {
  const box = await talking({ turns: 16, settings });
  const run = await box.run([...flags, ...box.extension(atTurn(1, "ctx.compact();")), TASK]);

  expect(run.settled.outcome).toBe("completed");
  expect(new Set(reasons(run))).toEqual(new Set(["manual", "overflow"]));
  expect(peak(box.server)).toBeGreaterThan(16_384 * 0.8);
});

test("after an overflow error it compacts and goes on, also behind a 503", async () => {
  const overflow = { status: 400, body: { error: { message: "the request exceeds the available context size" } } };
  const said = (turn) => ({ ...bash("true"), text: sample("prose", 4000, turn) });
  const box = await scenario({ script: [said(0), said(1), said(2), { status: 503 }, overflow] });
  const run = await box.run();
  const [refused, retried] = taskRequests(box.server).slice(-2);

  expect(run.settled.outcome).toBe("completed");
  expect(run.of("compaction_end")).toMatchObject([{ reason: "overflow", willRetry: true }]);
  expect(retried.promptTokens).toBeLessThan(refused.promptTokens);
});

test("a threshold compaction is dropped when a requested one has made room", async () => {
  const plain = await (await talking({ turns: 9 })).run();
  const turnsBefore = plain.events
    .slice(0, plain.events.indexOf(plain.of("compaction_start")[0]))
    .filter(({ type }) => type === "turn_end").length;
  const box = await talking({ turns: 9 });
  const run = await box.run([...box.extension(atTurn(turnsBefore - 1, "ctx.compact();")), TASK]);

  expect(reasons(plain)).toEqual(["threshold"]);
  expect(reasons(run)).toEqual(["manual"]);
});

test("a request made during a turn waits for its end, and a second is told that one is running", async () => {
  const box = await scenario({ script: [bash("seq 900"), bash("sleep 0.2; echo whole")] });
  const twice = box.extension(`
    let calls = 0;
    const onError = (error: Error) => console.error("told:", error.message);
    pi.on("tool_call", (_event: any, ctx: any) => { if (++calls === 2) { ctx.compact({ customInstructions: "mind the seq" }); ctx.compact({ onError }); } });
    pi.on("session_before_compact", (_event: any, ctx: any) => { ctx.compact({ onError }); });`);
  const run = await box.run([...twice, TASK]);
  const order = run.events.map(({ type }) => type).filter((type) => /^(turn_end|compaction_)/.test(type));

  expect(order).toEqual(["turn_end", "turn_end", "compaction_start", "compaction_end", "turn_end"]);
  expect(run.results[1].text).toBe("whole\n");
  expect(run.stderr.match(/told: A compaction is already running/g)).toHaveLength(2);
  expect(run.of("context_status").some(({ queued }) => queued)).toBe(true);
  expect(promptText(summaries(box.server)[0])).toContain("mind the seq");
});

test("an extension's own summary comes first", async () => {
  const box = await talking();
  const own = box.extension(`
    pi.on("session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore } }: any) =>
      ({ compaction: { summary: "my own words", firstKeptEntryId, tokensBefore } }));
    pi.on("session_compact", (event: any) => console.error("saved:", event.compactionEntry.summary));`);
  const run = await box.run([...own, TASK]);

  expect(summaries(box.server)).toEqual([]);
  expect(run.stderr).toContain("saved: my own words");
  expect(promptText(box.server.requests.at(-1))).toContain(`${TASK}\nThe conversation history`);
});

test("an extension that cancels every compaction still cannot let the run die of context", async () => {
  const box = await talking({ turns: 16 });
  const run = await box.run([...box.extension('pi.on("session_before_compact", () => ({ cancel: true }));'), TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 17 } });
  expect(run.of("compaction_end")[0].aborted).toBe(true);
  expect(run.of("compaction_end")).toHaveLength(run.of("compaction_start").length);
});

test("an abort that comes before compaction_start cancels the queued compaction", async () => {
  const box = await reading({ turns: 4 });
  const code = 'ctx.compact({ onError: (error: Error) => console.error("told:", error.message) }); ctx.abort();';
  const run = await box.run([...box.extension(atTurn(2, code)), TASK]);

  expect(run.stderr).toContain("told: Compaction cancelled");
  expect(summaries(box.server)).toEqual([]);
  expect(run.settled).toMatchObject({ outcome: "aborted", exitCode: 0 });
});

test("replacing the session cancels its compaction, and the new one starts clean", async () => {
  const box = await reading({ turns: 2, summary: () => () => {} });
  const replacing = box.extension(`
    pi.registerCommand("fresh", { handler: async (_args: string, ctx: any) => {
      ctx.compact();
      await new Promise((done) => setTimeout(done, 300));
      await ctx.newSession();
    } });`);
  const run = await box.run([...replacing, TASK, "/fresh", "A new task."]);
  const status = run.of("context_status").at(-1);

  expect(run.settled.outcome).toBe("completed");
  expect(run.of("compaction_end")).toMatchObject([{ aborted: true }]);
  expect(status).toMatchObject({ compactions: 0, queued: false, compacting: false, lastError: null });
  expect(status.sessionId).not.toBe(run.events[0].id);
  expect(promptText(box.server.requests.at(-1))).not.toContain(TASK);
});

test("the slot is held until a provider that ignores the abort has really ended", async () => {
  const box = await scenario({ script: [] });
  const stubborn = box.write(
    "stubborn.ts",
    `import { createAssistantMessageEventStream, fauxAssistantMessage } from "@mariozechner/pi-ai";
    const wait = (ms: number) => new Promise((done) => setTimeout(done, ms));
    export default function (pi: any) {
      let release = () => {};
      const streamSimple = (_model: any, context: any) => {
        const stream = createAssistantMessageEventStream();
        const answer = () => stream.push({ type: "done", reason: "stop", message: fauxAssistantMessage("words") });
        if (JSON.stringify(context).includes("summarization")) release = answer;
        else answer();
        return stream;
      };
      pi.registerProvider("scripted", { api: "openai-completions", streamSimple });
      pi.registerCommand("twice", { handler: async (_args: string, ctx: any) => {
        const compact = () => new Promise((done) => ctx.compact({ onComplete: () => done("done"), onError: (e: Error) => done(e.message) }));
        const told = [await compact(), await compact()];
        release();
        await wait(50);
        console.error(JSON.stringify([...told, await compact()]));
      } });
    }`,
  );
  const run = await box.run(["-e", stubborn, "--stall-timeout", "0.2", TASK, "/twice"]);

  expect(run.stderr).toContain('["done","A compaction is already running","done"]');
});

test("compress_history is offered only on request, and compacts once the turn is over", async () => {
  const both = {
    calls: [call("compress_history", { confirm: true }).calls[0], call("compress_history", { confirm: true }).calls[0]],
  };
  const box = await scenario({ script: [bash("seq 900"), both] });
  const run = await box.run(["--compress-tool", "--no-auto-compact", TASK]);
  await box.run();
  const offers = taskRequests(box.server).map(({ body }) =>
    body.tools.some((tool) => tool.function.name === "compress_history"),
  );

  expect(run.results.slice(1)).toEqual(
    expect.arrayContaining([{ isError: true, text: "A compaction is already running" }]),
  );
  expect(reasons(run)).toEqual(["manual"]);
  expect(offers).toEqual([true, true, true, false]);
});

test("compress_history refuses everything but {confirm: true}", async () => {
  const wrong = [
    {},
    { confirm: false },
    { confirm: "true" },
    { confirm: 1 },
    { confirm: true, now: 1 },
    '{"confirm":true,"__proto__":{}}',
    "[true]",
  ];
  const box = await scenario({ script: wrong.map((args) => call("compress_history", args)) });
  const run = await box.run(["--compress-tool", TASK]);

  expect(run.results.map(({ isError }) => isError)).toEqual(wrong.map(() => true));
  expect(reasons(run)).toEqual([]);
});

test("compress_history refuses an accessor without running it", () => {
  let reads = 0;
  const args = Object.defineProperty({}, "confirm", { enumerable: true, get: () => ++reads > 0 });

  expect(() => assertConfirmed(args)).toThrow("exactly");
  expect(() => assertConfirmed({ confirm: true, [Symbol()]: 1 })).toThrow("exactly");
  expect(reads).toBe(0);
});
