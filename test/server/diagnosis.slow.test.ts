import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { expectCompleted, expectFailed, interventions } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { atTurn, lastStatus, proseTurns, reader, textIn, UNCUT } from "./support.ts";

describe("a refusal in unknown words", () => {
  test("an outage of 500s costs the history nothing", async () => {
    let failures = 0;
    const outage = (_request, turn) =>
      (turn === 6 || failures > 0) && failures++ < 15 ? httpError(500, "Context size has been exceeded.") : undefined;
    const run = await (await reader(proseTurns(8, 4000), outage, { settings: { retry: { baseDelayMs: 1 } } })).run();

    expectCompleted(run);
    expect(run.settled.totals).toMatchObject({ turns: 9, experiments: 4, ...UNCUT });
  });

  test("a pool that only our own prompt fills is relieved, and teaches no window", async () => {
    const full = httpError(500, "Context size has been exceeded.");
    const box = await reader(proseTurns(12, 4000), ({ promptTokens }) => (promptTokens > 9000 ? full : undefined));
    const run = await box.run();

    expectCompleted(run);
    expect(lastStatus(run).window).toBe(262_144);
  });

  test("six 500s in eight requests teach nothing", async () => {
    const fails = [true, true, true, false, true, false, true, true];
    const chance = (_request, turn) =>
      (turn === 3 || fails.length < 8) && fails.shift() ? httpError(500, "Oops") : undefined;
    const run = await (await reader(proseTurns(6, 400), chance)).run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 7, ...UNCUT } });
    expect([fails.length, lastStatus(run).window]).toEqual([0, 262_144]);
  });

  test("a 400 that passes changes nothing, and its experiments count in the totals and as lost time", async () => {
    const passing = atTurn(2, httpError(400, "No capacity is provisioned"), 3);
    const slowControl = (request, turn) =>
      passing(request, turn) ?? (turn === 1 && box.answered[1] ? sleep(500, { text: "Yes" }) : undefined);
    const box = await reader(proseTurns(4, 4000), slowControl);
    const run = await box.run();
    const [diagnosis] = interventions(run, "diagnosis");
    const inReplies = run.of("message_end").reduce((sum, { message }) => sum + (message.usage?.totalTokens ?? 0), 0);

    expect(run.settled.totals).toMatchObject({ turns: 5, experiments: 1, repairs: 0, ...UNCUT });
    expect(box.answered.at(-1).maxTokens).toBe(box.answered[0].maxTokens);
    expect(diagnosis.usage.totalTokens).toBeGreaterThan(1000);
    expect(run.settled.totals.lostSeconds).toBeGreaterThan(0.45);
    expect(run.settled.totals.tokens.total).toBe(inReplies + diagnosis.usage.totalTokens);
  });

  test("a 400 that nothing cures fails with the server's first words, with no wait", async () => {
    let count = 0;
    const box = await reader(proseTurns(4, 4000), (_request, turn) =>
      turn === 3 || textIn(_request).includes("elided")
        ? httpError(400, `Nope, try ${"x".repeat(++count)}`)
        : undefined,
    );
    const run = await box.run();

    expectFailed(run, "provider_error", /Nope, try x\b/);
    expect(run.settled).toMatchObject({ failure: "bad_request", totals: { ...UNCUT, retries: 0 } });
    expect(box.server.requests.length).toBeLessThanOrEqual(4 + 20);
  });

  test("refusals that keep changing still end the run", async () => {
    const run = await (await scenario({ script: (_request, step) => httpError(step % 2 ? 413 : 400, "Nope") })).run();

    expectFailed(run, "provider_error", /Nope/);
  });

  test("--no-repair-requests sends no experiment", async () => {
    const box = await reader(proseTurns(4, 400), atTurn(2, httpError(400, "Nope")));

    expectFailed(await box.run(["--no-repair-requests", TASK]), "provider_error", /Nope/);
    expect(box.server.requests).toHaveLength(3);
  });

  test.for([
    ["a reply limit over 4,096", ({ maxTokens }) => maxTokens > 4096, { replyLimit: { value: 4096 } }],
    [
      "two things at once",
      ({ body }) => "store" in body || body.messages[0].role === "developer",
      { systemRole: { value: "system" }, omittedFields: { value: ["store"] } },
    ],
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

  test("a server that comes back with a smaller hidden limit is followed", async () => {
    let limit = Number.POSITIVE_INFINITY;
    const box = await reader(proseTurns(16, 4000), ({ promptTokens }, turn) => {
      if (turn === 12) limit = 6000;
      return promptTokens > limit ? httpError(400, "Nein") : undefined;
    });
    const run = await box.run();

    expectCompleted(run);
    expect(lastStatus(run).window).toSatisfy((tokens) => tokens > 3000 && tokens < 12_000);
  });

  test("a result that only just crosses a hidden limit is not blamed for its content", async () => {
    let limit = Number.POSITIVE_INFINITY;
    const box = await reader([...proseTurns(4, 6000), ...proseTurns(1, 45_000)], ({ promptTokens }, turn) => {
      if (turn === 5 && !Number.isFinite(limit)) limit = promptTokens - 1;
      return promptTokens > limit ? httpError(400, "Nein") : undefined;
    });
    const run = await box.run();

    expectCompleted(run);
    expect(interventions(run, "diagnosis")).toMatchObject([{ message: "the server refuses the request for its size" }]);
  });

  test("a limit on the number of messages cuts the history, and teaches no window", async () => {
    const box = await reader(proseTurns(10, 2000), ({ body }) =>
      body.messages.length > 16 ? httpError(400, "Nein") : undefined,
    );
    const run = await box.run();

    expectCompleted(run);
    expect(lastStatus(run).window).toBe(262_144);
  });

  test("thinking that is refused in every turn is diagnosed once", async () => {
    const script = ({ body: { messages } }) => {
      if (messages.some((message) => message.reasoning_content)) return httpError(400, "Nein");
      return messages.length > 8 ? { text: "done" } : { ...bash(`echo ${messages.length}`), thinking: "Hm." };
    };
    const run = await (await scenario({ script })).run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 5, repairs: 3, ...UNCUT } });
    expect(interventions(run, "diagnosis")).toHaveLength(1);
  });

  test("an inferred limit is dropped before a run fails for lack of room", async () => {
    let isStrict = true;
    const box = await reader(proseTurns(3, 400), ({ maxTokens }, turn) => {
      isStrict &&= turn === 0;
      if (maxTokens > 1024) return isStrict ? httpError(400, "Nein") : undefined;
      return turn === 2 ? { thinking: "On and on", finish: "length" } : undefined;
    });
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 3, repairs: 1 } });
    expect(box.answered.map(({ maxTokens }) => maxTokens)).toEqual([1024, 1024, 16_384, 16_384]);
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

    expect(interventions(first, "diagnosis")).toMatchObject([{ message: expect.stringContaining("content") }]);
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

describe("a failure that comes of what the model writes", () => {
  const afterToken = (code, message) => ({
    text: "I",
    ending: (response) => response.end(sse({ error: { code, message } })),
  });
  const PEG = afterToken(500, "The model produced output that does not match the expected peg-native format");
  const FAILURES = [
    PEG,
    httpError(500, "XML syntax error on line 127: unexpected EOF"),
    { text: "I", ending: (response) => response.end() },
    afterToken(500, "Fehler"),
    afterToken(400, "Fehler"),
    // Such a server holds a call back until it is whole, and so answers where the limit cuts the call short.
    httpError(500, "Fehler"),
  ];
  const wasAskedAgain = ({ body }) => JSON.stringify(body.messages.at(-1)).includes("Your reply did not arrive");

  test("has the model asked again, and teaches no limit", async () => {
    const box = await reader(proseTurns(FAILURES.length + 1, 400), (request, turn) =>
      request.maxTokens < 16_384
        ? { text: "I", finish: "length" }
        : wasAskedAgain(request)
          ? undefined
          : FAILURES[turn - 1],
    );
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: FAILURES.length + 2, ...UNCUT } });
    expect(box.answered.slice(1, -1).map(wasAskedAgain)).toEqual(FAILURES.map(() => true));
    expect(interventions(run, "diagnosis")).toMatchObject([{ message: expect.stringContaining("asked again") }]);
    expect(lastStatus(run)).toMatchObject({ window: 262_144, beliefs: { replyLimit: { value: 16_384 } } });
  });

  test("is only sent again where it comes once", async () => {
    const left = [undefined, ...FAILURES];
    const box = await reader(
      proseTurns(FAILURES.length + 1, 400),
      (_request, turn) => left.splice(turn, 1, undefined)[0],
    );
    const run = await box.run();

    expect(run.settled).toMatchObject({
      outcome: "completed",
      totals: { retries: FAILURES.length - 1, experiments: 0 },
    });
    expect(box.server.requests.filter(wasAskedAgain)).toEqual([]);
  });

  test("is the model's failure if it persists, after six tries", async () => {
    const box = await scenario({ script: () => PEG });
    const run = await box.run();

    expectFailed(run, "broken_reply", /peg-native.*tool parser/);
    expect([run.settled.failure, box.server.requests.length]).toEqual(["broken_reply", 6]);
  });
});
