import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { Beliefs } from "../../src/server/beliefs.ts";
import { expectCompleted, expectFailed } from "../faults/support/endings.ts";
import { httpError, openStream, repeatUntilClosed, textChunk } from "../faults/support/replies.ts";
import { bash, byEngine, scenario, TASK } from "../support/sandbox.ts";
import { atTurn, lastStatus, proseTurns, reader, textIn, UNCUT } from "./support.ts";

const llamaOverflow = (tokens, window) =>
  httpError(400, `request (${tokens} tokens) exceeds the available context size (${window} tokens), try increasing it`);

describe("what the server reports", () => {
  test.for([
    ["falls by a fifth and grows on", (tokens, step) => (step < 8 ? tokens : tokens - 2000)],
    ["claims 300,000 more from the fourth reply on", (tokens, step) => (step < 3 ? tokens : tokens + 300_000)],
  ])("cuts nothing when it %s", async ([, distort]) => {
    let step = 0;
    const reportUsage = ({ promptTokens }) => distort(promptTokens, step++);
    const box = await reader(proseTurns(16, 4000), undefined, { reportUsage });
    const run = await box.run(["--context-window", "131072", TASK]);

    expect(run.settled.totals).toMatchObject({ turns: 17, ...UNCUT });
    expect(lastStatus(run)).toMatchObject({ window: 131_072, loweredMaxTokens: null });
    expect(run.settled.totals.peakContext).toBeLessThan(20_000);
  });

  test("a prompt that fills the served window was cut by the server, so its answer is not taken", async () => {
    const pages = { "/props": { default_generation_settings: { n_ctx: 4096 } } };
    const options = { script: [], pages, countTokens: (text) => text.length >> 1 };
    const box = await scenario({ ...options, reportUsage: ({ promptTokens }) => Math.min(promptTokens, 4096) });
    const run = await box.run([sample("prose", 7000)]);

    expectFailed(run, "context_overflow", /4096.*127\.0\.0\.1:\d+.*OLLAMA_CONTEXT_LENGTH/);
  });
});

describe("a refusal's figure", () => {
  test("that is an error code is no window, and the run goes on near the true one", async () => {
    const minimax = httpError(400, "invalid params, context window exceeds limit (2013)");
    const box = await reader(proseTurns(30, 4000), ({ promptTokens }) => (promptTokens > 14_000 ? minimax : undefined));
    const run = await box.run();

    expectCompleted(run);
    expect(lastStatus(run).window).toSatisfy((tokens) => tokens > 12_500 && tokens <= 14_000);
    expect(run.settled.totals.experiments).toBe(0);
  });

  test("that answers contradict changes nothing, if it comes once", async () => {
    const run = await (await reader(proseTurns(12, 4000), atTurn(9, llamaOverflow(9999, 4096)))).run();

    expect(run.settled.totals).toMatchObject({ turns: 13, ...UNCUT });
    expect(lastStatus(run).window).toBe(262_144);
  });

  test.for([[[]], [["--no-repair-requests"]]])("counts once a smaller request is refused too %j", async ([flags]) => {
    let window = 262_144;
    const restarted = ({ promptTokens }, turn) => {
      if (turn === 14) window = 4096;
      return promptTokens > window ? llamaOverflow(promptTokens, window) : undefined;
    };
    const run = await (await reader(proseTurns(18, 4000), restarted)).run([...flags, TASK]);

    expectCompleted(run);
    expect(lastStatus(run).beliefs.window).toMatchObject({ value: 4096, basis: "stated" });
  });

  test("for a rate limit that one request exceeds bounds the requests, and is no window", async () => {
    const tooLarge = (requested) =>
      httpError(
        429,
        `Request too large for m in organization o on tokens per min (TPM): Limit 30000, Requested ${requested}.`,
      );
    const box = await reader(proseTurns(14, 10_000), ({ promptTokens, maxTokens }) =>
      promptTokens + maxTokens > 30_000 ? tooLarge(promptTokens + maxTokens) : undefined,
    );
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { retries: 0 } });
    expect(lastStatus(run)).toMatchObject({ window: 262_144, beliefs: { tokensPerRequest: { value: 30_000 } } });
  });
});

test("an inferred window is never below an answered prompt, falls to a larger one, and is tested again", () => {
  const fresh = () => {
    const declared = { windowIsStated: true, replyLimit: 1000, bindsThinking: false };
    const beliefs = new Beliefs({ contextWindow: 100_000, input: ["text"] }, declared, {});
    beliefs.answered(9000, true, 10);
    beliefs.window.inferBelow(10_000, 0, "a refusal");
    return beliefs;
  };
  const [contradicted, aged] = [fresh(), fresh()];
  expect(aged.window.working).toMatchObject({ value: 9000, basis: "inferred" });
  contradicted.answered(10_500, true, 10);
  for (let turn = 0; turn < 64; turn++) aged.answered(5000, true, 10);

  expect([contradicted.window.working.value, aged.window.working.value]).toEqual([100_000, 100_000]);
});

test("only failing and waiting use up the retry budget, not a long reply that is cut", async () => {
  const longThenCut = (response) => {
    openStream(response);
    repeatUntilClosed(response, textChunk("."), 20);
    setTimeout(() => response.destroy(), 1500);
  };
  const box = await scenario({ script: [httpError(503, "Loading model"), longThenCut] });
  const run = await box.run(["--retry-budget", "1", TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { retries: 2 } });
});

describe("a reply that is cut off while it thinks", () => {
  const needing = (tokens) => (request, turn) =>
    turn === 10 && request.maxTokens < tokens ? { thinking: "On and on", finish: "length" } : undefined;
  const model = { contextWindow: 32_768, maxTokens: 16_384 };

  test("gets room, where it was our lowered limit that cut it", async () => {
    const box = await reader(proseTurns(11, 8400), needing(12_000), { model });
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 1, prunes: 1 } });
    expect(textIn(box.answered[10])).not.toContain("Think less");
  });

  test("costs the history nothing, where it had the model's whole limit", async () => {
    const run = await (await reader(proseTurns(11, 2000), needing(20_000), { model })).run();

    expect(run.settled).toMatchObject({ reason: "broken_reply", totals: UNCUT });
  });
});

test("agent_end holds both halves of a continued answer, and no failed attempt", async () => {
  const box = await scenario({ script: [{ text: "One", finish: "length" }, httpError(503, "Busy"), { text: " two" }] });
  const [{ messages }] = (await box.run()).of("agent_end");

  expect(messages.map(({ role, stopReason }) => stopReason ?? role)).toEqual([
    ...byEngine([], ["system"]),
    "user",
    "length",
    "custom",
    "stop",
  ]);
});

test("extensions are told the window that is in use", async () => {
  const pages = { "/props": { default_generation_settings: { n_ctx: 8192 } } };
  const box = await scenario({ script: [bash("sleep 0.3")], pages, model: { contextWindow: 262_144 } });
  const telling = box.extension(
    'pi.on("agent_end", (_e: any, ctx: any) => console.error(JSON.stringify(ctx.getContextUsage())));',
  );
  const usage = JSON.parse((await box.run([...telling, TASK])).lastError);

  expect(usage).toMatchObject({ contextWindow: 8192, percent: (100 * usage.tokens) / 8192 });
});
