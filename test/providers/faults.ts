/** The faults that every API must survive, in both generations of providers. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, byEngine, call, TASK } from "../support/sandbox.ts";
import { providerScenario } from "./provider.ts";

const COMPLETED = { outcome: "completed", exitCode: 0 };

export async function expectCutStreamRetried(api) {
  const box = await providerScenario({
    api,
    script: [{ ...bash("touch cut"), cut: true }, bash("touch whole"), { text: "Half an ans", cut: true }],
  });
  const run = await box.run();

  expect(run.settled).toMatchObject({ ...COMPLETED, totals: { retries: 2 } });
  expect(["cut", "whole"].filter((name) => existsSync(join(box.work, name)))).toEqual(["whole"]);
  expect(box.server.requests).toHaveLength(4);
  expect(box.server.requests[3].text).toBe(box.server.requests[2].text);
}

export function testFaults(api) {
  test("a 503 is retried by exactly one layer", async () => {
    const unavailable = { status: 503, message: "Try later." };
    const box = await providerScenario({ api, script: [unavailable, unavailable, bash("echo ran")] });
    const run = await box.run();

    // A retry inside an SDK would be a request without an event.
    expect(run.of("auto_retry_start")).toHaveLength(2);
    expect(box.server.requests).toHaveLength(4);
    expect(run.settled).toMatchObject(COMPLETED);
  });

  test("a stream that ends before its finish is retried, and its call does not run", () => expectCutStreamRetried(api));

  test("a 401 is not retried, and is the cause of the failure", async () => {
    const box = await providerScenario({ api, script: [{ status: 401, message: "Key 503-429 is not known." }] });
    const run = await box.run();

    expect(box.server.requests).toHaveLength(1);
    expect(run.settled).toMatchObject({ outcome: "failed", reason: "provider_error", exitCode: 1 });
    expect(run.lastError).toContain("Key 503-429 is not known.");
  });

  test("an overflow is recovered from, with smaller requests and no blind retry", async () => {
    const script = Array(10).fill(call("read", { path: "notes.txt" }));
    const box = await providerScenario({ api, script, window: 12_000, model: { contextWindow: 200_000 } });
    box.write("notes.txt", sample("prose", 6000));
    const run = await box.run(["--thinking", "off", TASK]);

    expect(run.settled).toMatchObject({ ...COMPLETED, totals: { retries: 0 } });
    expect(run.results).toHaveLength(script.length);
    const requests = box.server.requests.filter((request) => !request.isSummary);
    const shrinkage = requests.flatMap((request, at) =>
      request.overflowed ? [request.tokens - requests[at + 1].tokens] : [],
    );
    // A refusal that names no sizes may take a second one to find the window.
    expect([1, 2]).toContain(shrinkage.length);
    expect(Math.min(...shrinkage)).toBeGreaterThan(0);
    expect(requests.at(-1).text).toContain(TASK);
  });

  if (!api.wholeArguments) {
    test("a call with truncated arguments does not run, whatever the finish reason", async () => {
      const truncated = call("write", '{"path":"keep.txt","content":"frag');
      const box = await providerScenario({ api, script: [truncated, { ...truncated, hitLimit: true }] });
      box.write("keep.txt", "precious");
      const run = await box.run();

      expect(box.read("keep.txt")).toBe("precious");
      expect(run.results.map((result) => result.isError)).toEqual([true, true]);
      // The newer pi itself refuses every call of a reply that reached its limit.
      expect(run.settled).toMatchObject({ ...COMPLETED, totals: { refusedCalls: byEngine(2, 1), retries: 0 } });
    });
  }

  test("thinking that reaches the reply limit is followed by a nudge, not by a retry", async () => {
    const box = await providerScenario({ api, script: [{ thinking: "On and on", hitLimit: true }] });
    const run = await box.run();

    expect(run.settled).toMatchObject({ ...COMPLETED, totals: { nudges: 1, retries: 0 } });
  });

  test("a socket left open after the final event does not hang the run or lose the usage", async () => {
    const script = [bash("echo ran"), { text: "done" }].map((step) => ({ ...step, keepOpen: true }));
    const box = await providerScenario({ api, script });
    const run = await box.run();

    const output = box.server.requests.reduce((sum, { usage }) => sum + usage.output, 0);
    expect(run.settled).toMatchObject({ ...COMPLETED, totals: { turns: 2, retries: 0, tokens: { output } } });
  });
}
