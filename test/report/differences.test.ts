import { expect, test } from "vitest";
import { differingSettings } from "../../src/report/statistics/settings.ts";
import { sandbox } from "../support/sandbox.ts";
import { FINISHED, phase, report, UNPRICED, writeJob, writeTrial } from "./logs.ts";

const tasks = (count, rewards) => Object.fromEntries(Array.from({ length: count }, (_task, at) => [`t${at}`, rewards]));

test("0 of 5 against 5 of 5 is a real difference, for that task alone and in either order", async () => {
  const box = sandbox();
  writeJob(box, "old", { logs: [0, 0, 0, 0, 0] });
  writeJob(box, "new", { logs: [1, 1, 1, 1, 1] });

  expect((await report(box, "old", "new")).differences).toMatchObject([
    {
      a: "old",
      b: "new",
      tasks: 1,
      mean: 1,
      interval: [expect.closeTo(0.3477, 4), 1],
      verdict: "better",
      sentence:
        "new is better than old: +100 points (95% interval +35 to +100) on logs, and this holds for that task alone.",
    },
  ]);
  expect((await report(box, "new", "old")).differences).toMatchObject([{ mean: -1, verdict: "worse" }]);
});

test("one flipped task in twenty is noise, however often it is repeated", async () => {
  const box = sandbox();
  writeJob(box, "base", { ...tasks(19, [1]), odd: [0] });
  writeJob(box, "once", { ...tasks(19, [1]), odd: [1] });
  writeJob(box, "often", { ...tasks(19, [1]), odd: Array(20).fill(1) });
  writeJob(box, "elsewhere", { other: [1] });

  const [once, often, elsewhere] = (await report(box, "base", "once", "often", "elsewhere")).differences;
  expect(once).toMatchObject({
    tasks: 20,
    mean: 0.05,
    flipped: [{ task: "odd", a: 0, b: 1 }],
    sentence:
      "once is not told apart from base by this much data: +5 points (95% interval -12 to +21) over 20 shared tasks.",
  });
  expect(often).toMatchObject({ a: "base", mean: 0.05, interval: once.interval, verdict: "not told apart" });
  expect(elsewhere).toMatchObject({ tasks: 0, mean: null, interval: null, verdict: "not comparable" });
});

test("repeats decide the verdict on a fixed set of tasks, and the sentence says where it may not carry over", async () => {
  const box = sandbox();
  writeJob(box, "main", tasks(4, Array(20).fill(1)));
  writeJob(box, "broken", tasks(4, Array(20).fill(0)));
  writeJob(box, "flaky", { ...tasks(4, Array(20).fill(1)), t0: [0, ...Array(19).fill(1)] });
  writeJob(box, "once", tasks(4, [0]));

  const [broken, flaky, once] = (await report(box, "main", "broken", "flaky", "once")).differences;
  expect(broken).toMatchObject({
    verdict: "worse",
    interval: once.interval,
    intervalOnTheseTasks: [-1, expect.closeTo(-0.9519, 4)],
    sentence:
      "broken is worse than main: -100 points (95% interval -100 to -95) on these 4 shared tasks. " +
      "That may not carry over to other tasks, for which the interval is -100 to +19.",
  });
  expect(flaky).toMatchObject({ verdict: "not told apart", sentence: expect.stringMatching(/4 shared tasks\.$/) });
  expect(once).toMatchObject({ verdict: "not told apart", intervalOnTheseTasks: null });
});

test("pairs the shared tasks only, and ends with the verdict and what else changed", async () => {
  const box = sandbox();
  const setup = (version, kwargs) => ({
    agent_info: { name: "other", version, model_info: { name: "model" } },
    config: { agent: { kwargs } },
  });
  writeJob(box, "old", { up: [0, 0], down: [1], same: [1, 1, 0], gone: [0], open: [1] }, { result: setup("1", {}) });
  writeJob(
    box,
    "new",
    { up: [1], down: [0, 0], same: [1, 0, 0], added: [1, 1, 1], open: [undefined] },
    { log: UNPRICED, result: { ...setup("2", { max_tokens: 4096, api_key: "hunter2" }), agent_execution: phase(45) } },
  );

  const { stdout } = await box.exec(["--report", "old", "new", "--html", "page.html"]);
  expect(stdout.split("\n").slice(-9, -1)).toEqual([
    expect.stringMatching(/^new is not told apart from old by this much data: -11 points .* on these 3 shared tasks.$/),
    "  Mean trial: cost $0.5000 → unknown, time 1m30s → 45.0s (-50%), tokens 3.2k → 3.2k (0%)",
    "  Flipped to passing: up (0% → 100%)",
    "  Flipped to failing: down (100% → 0%)",
    "  Settings that differed: version 1 → 2, max_tokens unset → 4096",
    "  Left out, only in old: gone",
    "  Left out, only in new: added",
    "  Left out, not graded in both: open",
  ]);
  expect(box.read("page.html")).not.toContain("hunter2");
});

test("a trial that failed before its agent had a version stays in its job", async () => {
  const box = sandbox();
  const agent_info = { name: "pi", version: "unknown", model_info: { name: "model" } };
  writeTrial(box, "job/a__1", { exception: "EnvironmentStartTimeoutError", result: { agent_info } });
  writeTrial(box, "job/a__2", { log: FINISHED, reward: 1 });

  expect(await report(box, "job")).toMatchObject({
    jobs: [{ name: "job", agent: "pi 0.73.1, model", summary: { passRate: 1, leftOut: 1 } }],
    differences: [],
  });
});

test("folders of transcripts, which have no rewards, get no verdict in the table", async () => {
  const box = sandbox();
  const { stdout } = await box.exec(["--report", box.write("a/1.jsonl", FINISHED), box.write("b/1.jsonl", FINISHED)]);
  expect(stdout).toContain("No rewards.");
  expect(stdout).not.toContain("compared");
});

const AGENT = { name: "pi", version: "1", provider: "openai", model: "qwen" };
const changedBy = (config, agent = AGENT) => differingSettings([{ agent: AGENT, config: {} }], [{ agent, config }]);

test("settings name the agent, the model, its options and the limits of the job", () => {
  const config = {
    trial_name: "differs for every trial",
    task: { path: "tasks/a" },
    agent_timeout_multiplier: 2,
    environment: { override_memory_mb: 512, delete: false },
    agent: {
      name: "other",
      n_concurrent: 8,
      base_url: "http://user:hunter2@localhost:8080/v1?sig=hunter2",
      skills: [],
      kwargs: { compact_at_tokens: 15_000, auto_compact: false, tools: ["read", "bash"], compat: { format: "qwen" } },
      env: { PI_HEADLESS_UPDATES: "none", TEMPERATURE: "0.2" },
    },
  };
  const settings = changedBy(config, { ...AGENT, name: "other", model: "claude-sonnet-4-5-20250929" });
  expect(settings.map(({ name, a, b }) => `${name}: ${a} > ${b}`)).toEqual([
    "agent: pi > other",
    "model: qwen > claude-sonnet-4-5-20250929",
    "base_url: null > http://localhost:8080/v1",
    "compact_at_tokens: null > 15000",
    "auto_compact: null > false",
    "tools: null > read,bash",
    "compat.format: null > qwen",
    "env.PI_HEADLESS_UPDATES: null > none",
    "env.TEMPERATURE: null > 0.2",
    "agent_timeout_multiplier: null > 2",
    "environment.override_memory_mb: null > 512",
  ]);
});

test.each([
  ["a key", { kwargs: { apiKey: "hunter2" } }, []],
  ["a token", { env: { HF_TOKEN: "hunter2" } }, []],
  ["a header", { mcp_servers: [{ headers: { "X-Team": "hunter2" } }] }, []],
  ["a variable of any name", { env: { DB: "hunter2" } }, ["env.DB"]],
  ["a list of arguments", { kwargs: { args: ["--password", "hunter2"] } }, ["args"]],
  ["a command", { kwargs: { finish_check: "mysql -phunter2" } }, ["finish_check"]],
  ["a database's address", { kwargs: { store: "postgres://me:hunter2@localhost/db" } }, ["store"]],
  ["a key in a path", { base_url: "https://localhost/hunter2a1b2c3d4e5f6/v1" }, ["base_url"]],
])("%s is not shown", (_name, agent, names) => {
  expect(changedBy({ agent })).toEqual(names.map((name) => ({ name, a: null, b: "(not shown)" })));
});

test("a value that is not shown is still compared", () => {
  const job = (system_prompt) => [{ agent: AGENT, config: { agent: { kwargs: { system_prompt } } } }];
  expect(differingSettings(job("Be brief."), job("Be brief."))).toEqual([]);
  expect(differingSettings(job("Be brief."), job("Be bold."))).toMatchObject([{ name: "system_prompt" }]);
});
