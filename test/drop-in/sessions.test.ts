import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { NEW_PI, NODE } from "../../bench/runners.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectSameBehaviour, likeStockPi, onBoth, sessionsOf } from "./oracle.ts";
import { lastRequest, prompts, textsOf } from "./requests.ts";

const MODEL = ["--mode", "json", "--model", "scripted/model"];

describe("sessions are kept as stock pi keeps them", () => {
  test("through --continue, --session by path and by id, and --fork", async () => {
    const ours = await likeStockPi({ script: [bash("echo first")], model: { reasoning: true } }, async (box) => {
      const { id } = (await box.run(["--thinking", "high", "one"])).events[0];
      const [file] = box.sessionFiles();
      // No model or thinking level is named: they come from the session.
      await box.exec(["--mode", "json", "--session-dir", box.sessions, "--continue", "two"]);
      await box.run(["--session", file, "three"]);
      await box.run(["--session", id.slice(0, 13), "four"]);
      await box.run(["--fork", id, "five"]);
    });

    expect(prompts(ours)).toEqual(["one", "two", "three", "four", "five"]);
    const [original, fork] = sessionsOf(ours);
    expect(fork.entries[0].parentSession).toBe(original.file);
    expect(JSON.stringify(original.entries)).not.toContain('"five"');
  });

  test.each([
    { where: "below the agent folder", flags: [], path: /\/\.pi\/agent\/sessions\/--.*-work--\/[^/]+$/ },
    {
      where: "in a new file that --session names",
      flags: ["--session", "new/s.jsonl"],
      path: /\/work\/new\/s\.jsonl$/,
    },
    {
      where: "where PI_CODING_AGENT_SESSION_DIR says, when --continue finds none",
      flags: ["-c"],
      env: { PI_CODING_AGENT_SESSION_DIR: "~/kept" },
      path: /\/home\/kept\/[^/]+$/,
    },
  ])("$where", async ({ flags, env, path }) => {
    const ours = await likeStockPi({ script: [] }, (box) => box.exec([...MODEL, ...flags, TASK], { env }));

    expect(sessionsOf(ours).map(({ file }) => file)).toEqual([expect.stringMatching(path)]);
  });

  test("and --no-session keeps none", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => box.run(["--no-session", TASK]));

    expect(sessionsOf(ours)).toEqual([]);
  });
});

describe("each runner opens the other's session", () => {
  test("and goes on exactly as its writer would", async () => {
    const script = [call("bash", { command: "echo first" }, { thinking: "Thought." })];
    const [oursThenStock, stockThenOurs] = await onBoth({ script, model: { reasoning: true } }, async (box) => {
      await box.run(["one"]);
      await box.run(["--continue", "two"], { stock: !box.stock });
    });

    expectSameBehaviour(oursThenStock, stockThenOurs);
    expect(prompts(oursThenStock)).toEqual(["one", "two"]);
  });

  test("stock pi opens one that was pruned, compacted and stopped at a limit", async () => {
    const read = call("read", { path: "a.log" });
    const talk = (seed) => ({ ...bash("true"), text: sample("prose", 6000, seed) });
    const script = [...Array(8).fill(read), ...Array.from({ length: 8 }, (_, seed) => talk(seed))];
    const box = await scenario({ script, model: { contextWindow: 10_000, maxTokens: 1000 } });
    box.write("a.log", sample("logs", 5000));
    const { totals, outcome } = (await box.run(["--max-turns", String(script.length), TASK])).settled;
    expect([outcome, totals.prunes > 0, totals.compactions > 0]).toEqual(["limit", true, true]);

    box.config("settings.json", { compaction: { enabled: false } });
    const resumed = await box.run(["--continue", "Go on."], { stock: true });

    expect(resumed.code).toBe(0);
    expect(prompts(box).join("\n")).toContain(SCRIPTED_SUMMARY);
    expect(prompts(box).join("\n")).toContain(TASK);
    expect(textsOf(lastRequest(box), "assistant").at(-1)).toBe(script.at(-1).text);
  });
});

test.each([
  { flags: ["--session", "0badc0de"], names: "0badc0de" },
  { flags: ["--fork", "missing.jsonl"], names: "missing.jsonl" },
  { flags: ["--fork", "a.jsonl", "--continue"], names: "--continue" },
])("$flags is an error that names $names", async ({ flags, names }) => {
  const box = await scenario({ script: [] });
  const run = await box.run([...flags, TASK]);

  expect(run.code).toBe(1);
  expect(run.lastError).toContain(names);
  expect(box.server.requests).toEqual([]);
});

test("--export writes the page that the newer pi writes", async () => {
  const box = await scenario({ script: [bash("echo '<b>exported</b>'")] });
  await box.run([TASK]);
  const [session] = box.sessionFiles();
  const [ours, stock] = await Promise.all([
    box.exec(["--export", session, "ours.html"]),
    box.exec(["--export", session, "stock.html"], { program: NEW_PI.program, node: NODE }),
  ]);

  expect([ours.code, stock.code]).toEqual([0, 0]);
  expect(ours.stdout).toBe("Exported to: ours.html\n");
  const [page, expected] = ["ours.html", "stock.html"].map((name) => readFileSync(join(box.work, name), "utf8"));
  expect(page.split("\n")).toEqual(expected.split("\n"));
});
