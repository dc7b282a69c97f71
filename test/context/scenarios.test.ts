import { expect, test } from "vitest";
import {
  CONTEXT_SCENARIOS,
  CONTEXT_TASK,
  FINAL_ANSWER,
  scenarioFigures,
  withoutCuts,
} from "../../bench/context-scenarios.ts";
import { textOf } from "../../scripts/scripted/chat.ts";
import { scenario } from "../support/sandbox.ts";

async function play(definition, env = {}) {
  const box = await scenario({ ...definition.server, model: definition.model });
  for (const [path, content] of Object.entries(definition.files)) box.write(path, content);
  const run = await box.run([CONTEXT_TASK], { env });
  return { run, requests: box.server.requests, figures: scenarioFigures(definition, box.server.requests) };
}

test.each(CONTEXT_SCENARIOS)("finishes with default options: $name", async (definition) => {
  const { run, requests, figures } = await play(definition);

  expect(run.settled, run.stderr).toMatchObject({ outcome: "completed", exitCode: 0 });
  expect(run.of("turn_end").at(-1).message.content).toEqual([{ type: "text", text: FINAL_ANSWER }]);
  expect(figures).toMatchObject({ finished: true, keptTask: true });
  expect(figures.refusals).toBeLessThanOrEqual(definition.mostRefusals);

  if (definition.server.summary) expect(figures.summaryCalls).toBeGreaterThan(0);
  if (!definition.mostProcessing) return;
  const uncut = await play(withoutCuts(definition), { COMPACT_AT_TOKENS: "0" });
  expect(uncut.run.settled.totals).toMatchObject({ prunes: 0, compactions: 0 });
  expect(figures.summaryCalls).toBe(0);
  expect(figures.processed / uncut.figures.processed).toBeLessThanOrEqual(definition.mostProcessing);

  const files = Object.values(definition.files);
  for (const [step, { body }] of requests.entries()) {
    const newest = body.messages.filter(({ role }) => role === "tool").slice(-3);
    expect(newest.map(textOf)).toEqual(files.slice(Math.max(0, step - 3), step));
  }
});
