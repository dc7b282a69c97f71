import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { Beliefs } from "../../src/server/beliefs.ts";
import { expectCompleted, expectFailed, interventions } from "../faults/support/endings.ts";
import { httpError, openStream, repeatUntilClosed, textChunk } from "../faults/support/replies.ts";
import { bash, byEngine, scenario, TASK } from "../support/sandbox.ts";
import { lastStatus, proseTurns, reader, textIn } from "./support.ts";

const UNCUT = { prunes: 0, compactions: 0 };
const llamaOverflow = (tokens, window) =>
  httpError(400, `request (${tokens} tokens) exceeds the available context size (${window} tokens), try increasing it`);

/** Answers with `reply` the first `times` requests for a turn. */
function atTurn(wanted, reply, times = 1) {
  let left = times;
  return (_request, turn) => (turn === wanted && left-- > 0 ? reply : undefined);
}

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
    const beliefs = new Beliefs({ contextWindow: 100_000 }, declared, {});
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

describe("diagnosis", () => {
  test("an outage of 500s costs the history nothing", async () => {
    let failures = 0;
    const outage = (_request, turn) =>
      (turn === 6 || failures > 0) && failures++ < 15 ? httpError(500, "Context size has been exceeded.") : undefined;
    const run = await (await reader(proseTurns(8, 4000), outage, { settings: { retry: { baseDelayMs: 1 } } })).run();

    expectCompleted(run);
    expect(run.settled.totals).toMatchObject({ turns: 9, experiments: 3, ...UNCUT });
  });

  test("a pool that only our own prompt fills is relieved, and teaches no window", async () => {
    const full = httpError(500, "Context size has been exceeded.");
    const box = await reader(proseTurns(12, 4000), ({ promptTokens }) => (promptTokens > 9000 ? full : undefined));
    const run = await box.run();

    expectCompleted(run);
    expect(lastStatus(run).window).toBe(262_144);
  });

  test("a 400 that does not come again changes nothing, and its experiments are counted", async () => {
    const box = await reader(proseTurns(4, 4000), atTurn(2, httpError(400, "No capacity is provisioned")));
    const run = await box.run();
    const [diagnosis] = interventions(run, "diagnosis");
    const inReplies = run.of("message_end").reduce((sum, { message }) => sum + (message.usage?.totalTokens ?? 0), 0);

    expect(run.settled.totals).toMatchObject({ turns: 5, experiments: 2, repairs: 0, ...UNCUT });
    expect(box.answered.at(-1).maxTokens).toBe(box.answered[0].maxTokens);
    expect(diagnosis.usage.totalTokens).toBeGreaterThan(4000);
    expect(run.settled.totals.tokens.total).toBe(inReplies + diagnosis.usage.totalTokens);
  });

  test("a 400 that nothing cures fails with the server's first words, within ten more requests", async () => {
    let count = 0;
    const box = await reader(proseTurns(4, 4000), (_request, turn) =>
      turn === 3 || textIn(_request).includes("elided")
        ? httpError(400, `Nope, try ${"x".repeat(++count)}`)
        : undefined,
    );
    const run = await box.run();

    expectFailed(run, "provider_error", /Nope, try x\b/);
    expect(run.settled).toMatchObject({ failure: "bad_request", totals: UNCUT });
    expect(box.server.requests.length).toBeLessThanOrEqual(4 + 10);
  });

  test("--no-repair-requests sends no experiment", async () => {
    const box = await reader(proseTurns(4, 400), atTurn(2, httpError(400, "Nope")));

    expectFailed(await box.run(["--no-repair-requests", TASK]), "provider_error", /Nope/);
    expect(box.server.requests).toHaveLength(3);
  });

  test.for([
    ["a reply limit over 4,096", ({ maxTokens }) => maxTokens > 4096, { replyLimit: { value: 4096 } }],
    ["the developer role", ({ body }) => body.messages[0].role === "developer", { systemRole: { value: "system" } }],
    [
      "the limit's newer name",
      ({ body }) => "max_completion_tokens" in body,
      { replyLimitField: { value: "max_tokens" } },
    ],
  ])("finds that the server refuses %s, from the first request on", async ([, isRefused, beliefs]) => {
    const refuse = (request) => (isRefused(request) ? httpError(422, "Ungültig") : undefined);
    const run = await (
      await reader(proseTurns(3, 400), refuse, { model: { reasoning: true, compat: { supportsDeveloperRole: true } } })
    ).run();

    expectCompleted(run);
    expect(interventions(run, "diagnosis")).toHaveLength(1);
    expect(lastStatus(run).beliefs).toMatchObject(beliefs);
  });

  test("a resumed history that is too large for a server's hidden limit goes on", async () => {
    let limit = Number.POSITIVE_INFINITY;
    const box = await reader(proseTurns(12, 4000), ({ promptTokens }) =>
      promptTokens > limit ? httpError(400, "Nein") : undefined,
    );
    await box.run();
    limit = 8000;

    expectCompleted(await box.run(["--continue", "Go on."]));
  });

  test("a refused result stays out of the digest, and out of a resumed run", async () => {
    const poison = "<__media_Zr4k__>";
    const refuse = (request) =>
      textIn(request).includes(poison) ? httpError(400, "Failed to tokenize prompt") : undefined;
    const box = await reader([[`${poison}\n`], ...proseTurns(3, 4000)], refuse, { summary: () => ({ text: "" }) });
    const first = await box.run(["--max-turns", "2", TASK]);
    const compacting = box.extension(
      'pi.on("turn_end", (event: any, ctx: any) => { if (event.turnIndex === 1) ctx.compact(); });',
    );
    const resumed = await box.run([...compacting, "--continue"]);

    expect(interventions(first, "diagnosis")).toMatchObject([{ requests: 2 }]);
    expect(resumed.settled).toMatchObject({ outcome: "completed", totals: { experiments: 0, compactions: 1 } });
    expect(resumed.of("compaction_end")[0].result.summary).toContain("read 0-0.txt");
  });

  test("a call whose own arguments the server refuses does not end the run", async () => {
    const refused = ({ body }) => JSON.stringify(body).includes("<__media_Zr4k__>");
    const script = (request) =>
      refused(request)
        ? httpError(400, "Failed to tokenize prompt")
        : request.body.messages.length > 2
          ? { text: "done" }
          : bash("grep -c '<__media_Zr4k__>' /dev/null; true");

    expectCompleted(await (await scenario({ script })).run());
  });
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
