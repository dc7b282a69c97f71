import { expect, test } from "vitest";
import { promptText, reading, summaries, taskRequests } from "../context/support.ts";
import { bash, byEngine, scenario, TASK } from "../support/sandbox.ts";

const COMPACT_PAST_15000 = `
  pi.on("turn_end", (_event: any, ctx: any) => {
    if ((ctx.getContextUsage()?.tokens ?? 0) > 15000) ctx.compact();
  });`;

test("ctx.compact() in mid-run makes the next request smaller, and the task goes on", async () => {
  const box = await reading({ turns: 12, window: 262_144, model: { contextWindow: 262_144 } });
  const run = await box.run([...box.extension(COMPACT_PAST_15000), TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", aborted: false, totals: { turns: 13 } });
  expect(run.of("agent_start")).toHaveLength(1);
  expect(run.of("compaction_end").map(({ reason, result }) => [reason, Boolean(result)])).toEqual(
    run.of("compaction_start").map(() => ["manual", true]),
  );
  const { requests } = box.server;
  const first = requests.findIndex(({ isSummary }) => isSummary);
  expect(requests[first + 1].promptTokens).toBeLessThan(requests[first - 1].promptTokens);
  for (const request of taskRequests(box.server)) expect(promptText(request)).toContain(TASK);
});

test("stock pi, with the same extension, stops halfway and reports success", async () => {
  const box = await reading({ turns: 12, window: 262_144, model: { contextWindow: 262_144 } });
  const run = await box.run([...box.extension(COMPACT_PAST_15000), TASK], { stock: true });

  expect(run.code).toBe(0);
  expect(taskRequests(box.server).length).toBeLessThan(13);
});

test("59 turns of logs stay within 5% of COMPACT_AT_TOKENS", async () => {
  const box = await reading({ turns: 59, window: 262_144, model: { contextWindow: 262_144 } });
  const run = await box.run([TASK], { env: { COMPACT_AT_TOKENS: "15000" } });

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 60 } });
  const sizes = box.server.requests.map(({ promptTokens }) => promptTokens);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(15_750);
  expect(run.settled.totals.peakContext).toBe(Math.max(...taskRequests(box.server).map((r) => r.promptTokens)));
});

test("an extension that waits 30 ms in turn_end loses no event", async () => {
  const script = [bash("echo 1"), bash("echo 2"), bash("echo 3")];
  const [plain, slow] = [await scenario({ script }), await scenario({ script })];
  const waiting = slow.extension('pi.on("turn_end", () => new Promise((done) => setTimeout(done, 30)));');
  const types = (run) => run.events.map(({ type }) => type).filter((type) => !type.endsWith("_update"));

  expect(types(await slow.run([...waiting, TASK]))).toEqual(types(await plain.run()));
  expect(slow.entries().map(({ type }) => type)).toEqual(plain.entries().map(({ type }) => type));
});

test("ctx.abort() ends the run with exit 0, before another request or prompt", async () => {
  const box = await scenario({ script: () => bash("true") });
  const limit = box.extension(
    'pi.on("turn_end", (event: any, ctx: any) => { if (event.turnIndex === 1) ctx.abort(); });',
  );
  const run = await box.run([...limit, TASK, "a second prompt"]);

  expect(run.code).toBe(0);
  expect(run.settled).toMatchObject({ outcome: "aborted", aborted: true, reason: "extension_abort" });
  expect(box.server.requests).toHaveLength(2);
});

test.each([
  // To the newer pi the run is still going at agent_end, so a plain message is due one event later.
  [byEngine("agent_end", "agent_settled"), 'pi.sendUserMessage("and then")'],
  ["agent_end", 'pi.sendUserMessage("and then", { deliverAs: "followUp" })'],
  ["turn_end", 'pi.sendUserMessage("and then", { deliverAs: "followUp" })'],
  ["agent_end", 'pi.sendMessage({ customType: "x", content: "and then", display: true }, { triggerTurn: true })'],
  ["agent_end", 'ctx.compact({ onComplete: () => pi.sendUserMessage("and then") })'],
])("a follow-up from %s is answered before the run ends: %s", async (event, send) => {
  const box = await scenario({ script: [{ text: "first" }, bash("sleep 0.1; touch followed"), { text: "second" }] });
  const followUp = box.extension(`
    let sent = false;
    pi.on("${event}", async (_event: any, ctx: any) => {
      if (sent) return;
      sent = true;
      await new Promise((done) => setTimeout(done, 30));
      ${send};
    });`);
  const run = await box.run([...followUp, TASK]);

  expect(run.settled, run.stderr).toMatchObject({ outcome: "completed", totals: { turns: 3 } });
  expect(promptText(taskRequests(box.server)[1])).toContain("and then");
  expect(box.read("followed")).toBe("");
});

test("a handler that awaits its own compaction does not deadlock", async () => {
  const box = await reading({ turns: 4 });
  const awaiting = box.extension(`
    pi.on("turn_end", (event: any, ctx: any) =>
      event.turnIndex === 2 ? new Promise((onComplete, onError) => ctx.compact({ onComplete, onError })) : undefined);`);
  const run = await box.run([...awaiting, TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 5, compactions: 1 } });
});

test("totals are what the server counted, summaries included", async () => {
  const cost = { input: 1, output: 10, cacheRead: 0.1, cacheWrite: 0 };
  const box = await reading({ turns: 8, model: { cost } });
  const { settled } = await box.run([...box.extension(COMPACT_PAST_15000), TASK]);
  const sum = (value) => box.server.requests.reduce((total, request) => total + value(request), 0);
  const [cacheRead, output] = [sum((r) => r.cachedTokens), sum((r) => r.completionTokens)];
  const input = sum((r) => r.promptTokens) - cacheRead;

  expect(summaries(box.server).length).toBeGreaterThan(0);
  expect(settled.totals.tokens).toEqual({ input, output, cacheRead, cacheWrite: 0, total: input + output + cacheRead });
  expect(settled.totals.cost).toBeCloseTo((input + 10 * output + 0.1 * cacheRead) / 1e6, 9);
});

test("an error's stack names the source, not the bundle", async () => {
  const box = await scenario({ script: [] });
  const stale = box.extension(
    'setTimeout(() => pi.setLabel("no-such-entry", "x"), 0); pi.on("agent_end", () => new Promise((done) => setTimeout(done, 50)));',
  );
  const run = await box.run([...stale, TASK]);

  expect(run.stderr).toMatch(/pi-coding-agent\/dist\/core\/[\w/-]+\.js:\d+:\d+/);
  expect(run.settled.outcome).toBe("completed");
});
