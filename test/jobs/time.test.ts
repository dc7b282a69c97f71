import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";

const KINDS = ["waitingSeconds", "generatingSeconds", "toolSeconds"];
const turnTimes = (box) => box.entries().flatMap(({ customType, data }) => (customType === "turn_time" ? data : []));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

test("the time of each turn is parted into waiting, generating and tools, and calls side by side count once", async () => {
  const finishLater = async (response) => {
    await vi.waitFor(() => expect(output.stdout).toContain("text_delta"), { timeout: 60_000 });
    await sleep(400);
    response.end(`${sse({ choices: [{ index: 0, delta: {}, finish_reason: "stop" }] })}data: [DONE]\n\n`);
  };
  const threeSleeps = { calls: [1, 2, 3].flatMap(() => bash("sleep 1").calls) };
  const box = await scenario({
    script: (_request, step) => (step === 0 ? sleep(500, threeSleeps) : { text: "done", ending: finishLater }),
  });
  const startedAt = Date.now();
  const { output, done } = box.launch(["--no-safe-tools", TASK]);
  const { totals, timestamp } = (await done).settled;

  const turns = turnTimes(box);
  expect(turns).toHaveLength(2);
  expect(turns[0].waitingSeconds).toBeGreaterThan(0.49);
  expect(turns[0].toolSeconds).toBeGreaterThan(0.99);
  expect(turns[1].generatingSeconds).toBeGreaterThan(0.39);
  expect(turns[1].toolSeconds).toBe(0);
  for (const turn of turns) expect(sum(turn.requestSeconds)).toBeCloseTo(turn.waitingSeconds + turn.generatingSeconds);
  for (const kind of KINDS) expect(totals[kind]).toBeCloseTo(sum(turns.map((turn) => turn[kind])), 5);
  expect(sum(KINDS.map((kind) => totals[kind]))).toBeLessThan((timestamp - startedAt) / 1000);
});

test.each([
  { kind: "waitingSeconds", reply: () => {}, hasBegun: ({ server }) => server.requests.length > 0 },
  { kind: "toolSeconds", reply: bash("echo > begun; sleep 600"), hasBegun: (box) => box.read("begun") !== "" },
])("a run that is stopped keeps the $kind of its last turn", async ({ kind, reply, hasBegun }) => {
  const box = await scenario({ script: [reply] });
  const { child, done } = box.launch();
  await vi.waitFor(() => expect(hasBegun(box)).toBe(true), { timeout: 60_000 });
  await sleep(500);
  child.kill("SIGTERM");
  const { totals } = (await done).settled;

  expect(totals[kind]).toBeGreaterThan(0.49);
  expect(sum(turnTimes(box).map((turn) => turn[kind]))).toBeCloseTo(totals[kind], 5);
  if (kind === "waitingSeconds") expect(totals.generatingSeconds).toBe(0);
});
