import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectCompleted, toldIn } from "../faults/support/endings.ts";
import { scenario } from "../support/sandbox.ts";

test("work folders whose paths are over 255 bytes each keep their sessions, and a short one has pi's name", async () => {
  const box = await scenario({ script: [] });
  const [first, second] = ["a", "b"].map((name) => join(box.work, name, "深".repeat(60), "x".repeat(100)));
  async function runIn(cwd, ...args) {
    mkdirSync(cwd, { recursive: true });
    const flags = ["--mode", "json", "--provider", "scripted", "--model", "model"];
    const run = await box.exec([...flags, ...args], { spawn: { cwd } });
    expectCompleted(run);
    expect(run.stderr).toBe("");
    return toldIn(box.server.requests.at(-1));
  }
  await runIn(first, "First task.");
  await runIn(second, "Second task.");
  await runIn(box.work, "Third task.");

  expect(await runIn(first, "--continue", "Go on.")).toContain("First task.");
  const folders = readdirSync(join(box.agentDir, "sessions"));
  expect(folders).toHaveLength(3);
  expect(folders).toContain(`-${box.work.replaceAll("/", "-")}--`);
});
