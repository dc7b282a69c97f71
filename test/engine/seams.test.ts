import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createTwoFilesPatch } from "diff";
import { expect, test } from "vitest";
import { applyPatches, readPatches } from "../../scripts/build/patches.ts";
import { isOwnError } from "../../src/run/stop.ts";
import { talking } from "../context/support.ts";
import { expectCompleted, expectFailed } from "../faults/support/endings.ts";
import { sandbox, scenario, TASK } from "../support/sandbox.ts";

test("a threshold compaction in mid-run is pi's _checkCompaction, called from the transform", async () => {
  const box = await talking();
  const tracing = box.extension(`
    Error.stackTraceLimit = 50;
    pi.on("session_before_compact", async () => {
      await new Promise((done) => setTimeout(done, 1));
      console.error(new Error("traced").stack);
    });`);
  const run = await box.run([...tracing, TASK], { uncached: true });
  const types = run.events.map(({ type }) => type);

  expectCompleted(run);
  expect(run.of("compaction_start")[0].reason).toBe("threshold");
  expect(run.stderr).toMatch(/_checkCompaction[\s\S]*ContextTransform\.apply/);
  expect(types.indexOf("compaction_end")).toBeLessThan(types.indexOf("agent_end"));
  expect(run.of("agent_start")).toHaveLength(1);
});

const diffOf = (before, after) =>
  createTwoFilesPatch("a/x.js", "b/x.js", before, after, "", "", { context: 0 }).replace(/^=+\n/, "");

test.each([
  ["seam: why\nback-port from 0.80.4: why\n\n", true],
  ["", false],
  ["fix:\n", false],
  ["back-port: no version\n", false],
  ["speed: why\ntidy: no such kind\n", false],
])("a patch that begins with %j is taken: %s", (reasons, isTaken) => {
  const box = sandbox();
  box.write("patches/one.patch", reasons + diffOf("a\n", "b\n"));
  const patched = () => applyPatches("a\n", readPatches(join(box.work, "patches")));

  if (isTaken) expect(patched()).toBe("b\n");
  else expect(patched).toThrow("one.patch must begin with its kind and its reason");
});

test("two patches to one file are both applied, and one that misses is an error", () => {
  const box = sandbox();
  const source = "one\ntwo\nthree\n";
  const patchTo = (text) => `fix: a reason\n\n${diffOf(source, text)}`;
  mkdirSync(join(box.work, "patches"));
  box.write("patches/first.patch", patchTo("ONE\ntwo\nthree\n"));
  box.write("patches/second.patch", patchTo("one\ntwo\nTHREE\n"));
  const patches = readPatches(join(box.work, "patches"));

  expect(applyPatches(source, patches)).toBe("ONE\ntwo\nTHREE\n");
  expect(() => applyPatches("one\ntwo\n", patches)).toThrow("second.patch does not apply to x.js");
});

test("an exception of our own that nothing catches ends the run, and is not blamed on an extension", async () => {
  const box = await scenario({ script: [] });
  // Our handler for a new socket then throws, outside anything that the run awaits.
  const breaking = box.extension(`
    const { ClientRequest } = require("node:http");
    const { onSocket } = ClientRequest.prototype;
    ClientRequest.prototype.onSocket = function (...args: unknown[]) {
      this.prependListener("socket", () => { this.once = undefined; });
      onSocket.apply(this, args);
    };`);
  const run = await box.run([...breaking, "--no-window-probe", TASK], { uncached: true });

  expectFailed(run, "internal_error");
  expect(run.settled.failure).toBe("internal");
  expect(run.stderr).toMatch(/src\/transport\/http\.ts:\d+/);
  expect(run.stderr).not.toContain("extension's");
});

test.each([
  ["our source", ["f (src/tools/relay.ts:1:1)", "listOnTimeout (node:internal/timers:1:1)"], true, true],
  ["our source, called by an extension", ["f (src/session/writer.ts:1:1)", "/home/me/ext.ts:1:1"], true, false],
  ["pi's, beside extensions", ["f (node_modules/@mariozechner/pi-ai/dist/x.js:1:1)"], true, false],
  ["pi's, with no extension", ["f (node_modules/@mariozechner/pi-ai/dist/x.js:1:1)"], false, true],
  ["Node's, beside extensions", ["TCP.onread (node:net:1:1)"], true, false],
  ["a preloaded script's", ["f (/opt/agent/src/trace.ts:1:1)"], false, false],
])("whose an uncaught error is: %s", (_name, frames, hasExtensions, isOurs) => {
  const stack = ["Error: x", ...frames.map((frame) => `    at ${frame}`)].join("\n");

  expect(isOwnError(new Error("x"), stack, hasExtensions)).toBe(isOurs);
});
