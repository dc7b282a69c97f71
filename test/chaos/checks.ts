import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { modelsFor, startScriptedServer } from "../../scripts/scripted/server.ts";
import { expectPaired, toldIn } from "../faults/support/endings.ts";
import { TASK } from "../support/sandbox.ts";
import { KEPT, LEDGER } from "./plan.ts";

/** Seeds 0 to N-1, where the variable gives N. Run one alone with vitest's `-t "seed 17$"`. */
export const seedsFrom = (variable, usual) =>
  Array.from({ length: Number(process.env[variable] ?? usual) }, (_, seed) => seed);

export function expectSoundRequests(requests) {
  for (const request of requests.filter(({ isSummary }) => !isSummary)) {
    expect(toldIn(request).includes(TASK), "the task is in every request").toBe(true);
    expectPaired(request);
  }
}

export function expectFilesUndamaged(box, plan) {
  expect(box.read("keep.txt")).toBe(KEPT);
  expect(box.read("ledger.txt").replaceAll("done", "open")).toBe(LEDGER);
  for (const [path, content] of Object.entries(plan.outputs)) {
    if (existsSync(join(box.work, path))) expect(box.read(path) === content, `${path} is whole`).toBe(true);
  }
}

/** Stock pi goes on with the session against a healthy server, and sends it a history that holds the task. */
export async function expectOpensInStockPi(box) {
  const server = await startScriptedServer({ script: [] });
  onTestFinished(() => server.close());
  box.config("models.json", modelsFor(server.url, { contextWindow: 10_000_000 }));
  box.config("settings.json", { compaction: { enabled: false } });
  const run = await box.run(["--continue", "Go on in pi."], { stock: true });

  expect(run.code, run.stderr).toBe(0);
  expect(box.sessionFiles()).toHaveLength(1);
  expect(server.requests).toHaveLength(1);
  expectSoundRequests(server.requests);
}
