import { expect, test } from "vitest";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed, expectPaired, expectSettled } from "./support/endings.ts";
import { EMPTY_REPLIES, httpError } from "./support/replies.ts";

const EMPTY = EMPTY_REPLIES["an empty reply"];

test("a reply that neither acts nor answers is asked for again, whatever its kind", async () => {
  const names = Object.keys(EMPTY_REPLIES);
  const box = await scenario({ script: names.flatMap((name) => [EMPTY_REPLIES[name], bash(`echo -n '${name}'`)]) });
  const run = await box.run();

  expect(run.results.map((result) => result.text)).toEqual(names);
  expectCompleted(run);
  expect(run.settled.totals.nudges).toBe(names.length);
  expectPaired(box.server.requests.at(-1));
});

test("an answer is taken where it follows a think block, or only speaks of one", async () => {
  const answers = [
    "<think>Count.</think>\n42",
    "Count.\n</think>\n42",
    "It ends in </think>",
    "Like so:\n<think>\nHm\n</think>",
  ];
  const box = await scenario({ script: answers.map((text) => ({ text })) });
  const run = await box.run(answers.map(() => TASK));

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: answers.length, nudges: 0 } });
});

test("an answer that is cut at the reply limit does not end the run", async () => {
  const box = await scenario({ script: [{ text: "Next I will", finish: "length" }, bash("true")] });
  const run = await box.run();

  expectCompleted(run);
  expect(run.results).toHaveLength(1);
});

test("three in a row are survived, again and again", async () => {
  const box = await scenario({ script: [EMPTY, EMPTY, EMPTY, bash("true"), EMPTY, EMPTY, EMPTY] });
  const run = await box.run();

  expectCompleted(run);
  expect(run.settled.totals.nudges).toBe(6);
});

test.for(["an empty reply", "only a think block", "only reasoning, cut at length"])(
  "%s, a fourth time in a row, fails the run",
  async (name) => {
    const box = await scenario({ script: () => EMPTY_REPLIES[name] });
    const run = await box.run();

    expectFailed(run, "broken_reply");
    expect(box.server.requests).toHaveLength(4);
    expect(run.settled.totals.nudges).toBe(3);
  },
);

test("server errors between empty replies do not restart the count", async () => {
  const box = await scenario({ script: (_request, step) => (step % 2 ? httpError(503, "Busy") : EMPTY) });
  const run = await box.run();

  expectFailed(run, "broken_reply");
  expect(run.settled.totals.nudges).toBe(3);
});

test("--max-nudges sets how many", async () => {
  const box = await scenario({ script: Array(5).fill(EMPTY) });

  expectCompleted(await box.run(["--max-nudges", "5", TASK]));
});

test("--max-nudges 0 never asks again", async () => {
  const box = await scenario({ script: [EMPTY] });
  const run = await box.run(["--max-nudges", "0", TASK]);

  expectSettled(run, { totals: expect.objectContaining({ nudges: 0, retries: 0 }) });
  expect(box.server.requests).toHaveLength(1);
});
