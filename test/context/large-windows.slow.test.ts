import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";

const statusOf = (run) => run.of("context_status").at(-1);
const cutsIn = (run) => run.settled.totals.prunes + run.settled.totals.compactions;

/** A task of about 195,000 tokens, and then results of about 11,000 each. */
async function largeTask(window, reads, args = []) {
  const script = Array.from({ length: reads }, (_, index) => call("read", { path: `${index}.txt` }));
  const box = await scenario({ script, window, model: { contextWindow: window } });
  const files = script.map((_, index) => sample("prose", 44_000, index).trim());
  for (const [index, text] of files.entries()) box.write(`${index}.txt`, text);
  const run = await box.run(args, { input: sample("prose", 775_000, 99) });
  expectCompleted(run);
  const { body, promptTokens } = box.server.requests.at(-1);
  expect(box.server.requests[0].promptTokens / 195_000).toBeCloseTo(1, 1);
  const results = body.messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  return { run, promptTokens, areWhole: results.join() === files.join() };
}

describe("the ceiling", () => {
  test("grows with a window above 262,144, so 300,000 tokens in a million are not cut", async () => {
    const { run, promptTokens, areWhole } = await largeTask(1_000_000, 10);

    expect(promptTokens).toBeGreaterThan(300_000);
    expect([cutsIn(run), areWhole, statusOf(run).ceiling]).toEqual([0, true, 762_939]);
  });

  test("leaves a large task room to work in, unless the user has set it", async () => {
    const [unset, set] = [await largeTask(262_144, 2), await largeTask(1_000_000, 2, ["--compact-at-tokens=200000"])];

    expect([cutsIn(unset.run), unset.areWhole]).toEqual([0, true]);
    expect([set.areWhole, statusOf(set.run).ceiling]).toEqual([false, 200_000]);
  });

  test("stays 200,000 for a small task in a window of 262,144", async () => {
    const box = await scenario({ script: [], model: { contextWindow: 262_144 } });

    expect(statusOf(await box.run()).ceiling).toBe(200_000);
  });
});

describe("a window that nothing states", () => {
  const warnings = (run) => run.wholeStderr.match(/nothing states the context window.*/g) ?? [];

  test("is named once, in a long run and in a short one, and shows in the events", async () => {
    const box = await scenario({ script: [bash("true"), bash("true")], model: { contextWindow: undefined } });

    for (const run of [await box.run(), await box.run()]) {
      expect(warnings(run)).toEqual([expect.stringContaining("of scripted/model, so 128000 tokens are assumed")]);
      expect(statusOf(run).windowSource).toBe("fallback");
    }
    expect(warnings(await box.run(["--context-window", "128000", TASK]))).toEqual([]);
  });

  test("is no cause for a warning where the server names it, however late", async () => {
    let answerProbe;
    const isProbed = new Promise((resolve) => {
      answerProbe = resolve;
    });
    const pages = { "/v1/models": answerProbe };
    const list = JSON.stringify({ data: [{ id: "model", max_model_len: 32_768 }] });
    async function script(_request, step) {
      if (step === 0) (await isProbed).writeHead(200, { "content-type": "application/json" }).end(list);
      return step === 0 ? bash("sleep 0.3") : { text: "done" };
    }
    const run = await (await scenario({ script, pages, model: { contextWindow: undefined } })).run();

    expect([warnings(run), statusOf(run).windowSource]).toEqual([[], "server"]);
  });
});
