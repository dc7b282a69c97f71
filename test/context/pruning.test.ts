import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { call, scenario, TASK } from "../support/sandbox.ts";
import { countTokens, peak, promptText, reading, refusals, resultsIn, summaries, taskRequests } from "./support.ts";

const WINDOW = { window: 32_768, model: { contextWindow: 32_768 } };
const fileNamedIn = (text) => /elided: (.+?)\]/.exec(text)[1];

test("a prune is an event, a stderr line and a session entry, and its markers name files with the text", async () => {
  const box = await reading({ turns: 10, ...WINDOW });
  const run = await box.run();
  const [{ type, removed, ...pruned }] = run.of("context_pruned");
  const after = box.server.requests.find((request) => promptText(request).includes("elided"));

  expect(pruned).toMatchObject({ rung: "prune", window: 32_768, ceiling: 24_576 });
  expect(pruned.tokensAfter / after.promptTokens).toBeCloseTo(1, 1);
  expect(pruned.ratio).toBeGreaterThan(2.3);
  expect(run.stderr).toContain(`from ${pruned.tokensBefore} to ${pruned.tokensAfter} tokens`);
  expect(box.entries().find(({ customType }) => customType === type)).toMatchObject({ type: "custom", data: pruned });

  const markers = resultsIn(after).filter((text) => text.includes("elided"));
  expect(markers).toHaveLength(pruned.elided.results);
  expect(removed.map(({ path }) => path)).toEqual(markers.map(fileNamedIn));
  for (const [turn, marker] of markers.entries()) {
    expect(fileNamedIn(marker).startsWith(box.work)).toBe(false);
    expect(readFileSync(fileNamedIn(marker), "utf8")).toBe(box.files[turn]);
  }
  const saved = box.entries().filter(({ message }) => message?.role === "toolResult");
  expect(saved.map(({ message }) => message.content[0].text)).toEqual(box.files);
});

test("between cuts a request only adds to the one before", async () => {
  const box = await reading({ turns: 25, ...WINDOW });
  const run = await box.run();
  const { requests } = box.server;
  const rewrites = requests.slice(1).filter((request, index) => request.cachedTokens < requests[index].promptTokens);

  expect(rewrites.length).toBeGreaterThan(1);
  expect(rewrites).toHaveLength(run.settled.totals.prunes);
});

test("old thinking and bulky arguments go too, paths stay, and no marker stands in the model's own messages", async () => {
  const thoughts = Array.from({ length: 12 }, (_, turn) => `Step ${turn} is next. ${sample("prose", 4096, turn)}`);
  const script = thoughts.map((thinking, turn) =>
    // The last is too large even as the newest turn.
    call("write", { path: `f${turn}.js`, content: sample("code", turn < 11 ? 8192 : 100_000, turn) }, { thinking }),
  );
  const box = await scenario({ script, countTokens, ...WINDOW });
  const run = await box.run();
  const last = box.server.requests.at(-1);
  const replies = last.body.messages.filter(({ role }) => role === "assistant");

  expect(run.settled.totals.compactions).toBe(0);
  expect(JSON.stringify(replies)).not.toContain("elided");
  expect(replies[0].reasoning_content).toBe("Step 0 is next.");
  for (const turn of [0, 11]) {
    expect(JSON.parse(replies[turn].tool_calls[0].function.arguments)).toEqual({ path: `f${turn}.js` });
    expect(resultsIn(last)[turn]).toMatch(
      /^Successfully wrote.*\nThe call also had "content": \[\d+ chars of argument/,
    );
    expect(readFileSync(fileNamedIn(resultsIn(last)[turn]), "utf8")).toBe(box.read(`f${turn}.js`));
  }
});

test("a model that imitates its pruned calls gets a tool error, and the file stays whole", async () => {
  const script = ({ body }, turn) => {
    if (turn < 16) return call("write", { path: `f${turn}.js`, content: sample("code", 8192, turn) });
    return turn === 16 ? call("write", body.messages[2].tool_calls[0].function.arguments) : { text: "done" };
  };
  const box = await scenario({ script, countTokens, ...WINDOW });
  const run = await box.run();

  expect(run.results.at(-1)).toMatchObject({ isError: true, text: expect.stringContaining("content") });
  expect(box.read("f0.js")).toBe(sample("code", 8192, 0));
});

test("a result that alone is too large keeps its head and its tail", async () => {
  const box = await reading({ turns: 1, kind: "hex", size: 48 * 1024, ...WINDOW });
  const run = await box.run();
  const [result] = resultsIn(box.server.requests.at(-1));

  expect(run.of("context_pruned")).toMatchObject([{ rung: "clip", elided: { results: 1 } }]);
  expect(result.startsWith(box.files[0].slice(0, 2000))).toBe(true);
  expect(result.endsWith(box.files[0].slice(-2000))).toBe(true);
  expect(readFileSync(fileNamedIn(result), "utf8")).toBe(box.files[0]);
});

test("of many parallel results, the three newest stay whole where they fit", async () => {
  const files = Array.from({ length: 12 }, (_, index) => sample("logs", 4096, index));
  const calls = files.map((_, index) => ({ name: "read", args: { path: `${index}.txt` } }));
  const box = await scenario({ script: [{ calls }], countTokens, ...WINDOW });
  for (const [index, content] of files.entries()) box.write(`${index}.txt`, content);
  await box.run();

  expect(refusals(box.server)).toEqual([]);
  expect(resultsIn(box.server.requests.at(-1)).slice(-3)).toEqual(files.slice(-3));
});

test("COMPACT_AT_TOKENS=0 turns pruning off, and compaction still guards the window", async () => {
  const box = await reading({ turns: 12, ...WINDOW });
  const run = await box.run([TASK], { env: { COMPACT_AT_TOKENS: "0" } });

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { prunes: 0 } });
  expect(summaries(box.server).length).toBeGreaterThan(0);
  expect(refusals(box.server)).toEqual([]);
});

test("--no-context-guard sends what pi would, and says so when that overflows", async () => {
  const box = await reading({ turns: 12, ...WINDOW });
  const run = await box.run(["--no-context-guard", TASK]);

  expect(run.settled).toMatchObject({ reason: "context_overflow", exitCode: 1, totals: { prunes: 0, compactions: 0 } });
  expect(new Set(box.server.requests.map(({ maxTokens }) => maxTokens))).toEqual(new Set([16_384]));
  expect(box.server.pagesAsked).toEqual([]);
});

test("what an extension's context hook adds is counted", async () => {
  const box = await reading({ turns: 12, ...WINDOW });
  const padding = JSON.stringify(sample("logs", 12_000, 99));
  const adding = box.extension(
    `pi.on("context", ({ messages }: any) => ({ messages: [...messages, { role: "user", content: ${padding}, timestamp: 0 }] }));`,
  );
  const run = await box.run([...adding, TASK]);

  expect(run.settled.outcome).toBe("completed");
  expect(peak(box.server)).toBeLessThan(32_768 * 0.87);
});

test("a history that an extension already keeps small is left alone", async () => {
  const box = await reading({ turns: 14, ...WINDOW });
  const shrinking = box.extension(`pi.on("context", ({ messages }: any) => ({
    messages: messages.map((m: any) => (m.role === "toolResult" && m !== messages.at(-1) ? { ...m, content: [{ type: "text", text: "gone" }] } : m)),
  }));`);
  const run = await box.run([...shrinking, TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { prunes: 0, compactions: 0 } });
});

test("a resumed history that no longer fits is cut before the first request", async () => {
  const box = await reading({ turns: 12, model: { contextWindow: 262_144 } });
  await box.run();
  await box.run(["--continue", "--context-window", "16384", "Now explain."]);
  const resumed = taskRequests(box.server).at(-1);

  expect(resumed.promptTokens).toBeLessThan(16_384 * 0.85);
  expect(promptText(resumed)).toContain(TASK);
  expect(promptText(resumed)).toContain("Now explain.");
});
