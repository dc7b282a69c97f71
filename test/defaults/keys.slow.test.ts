import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { expectCompleted, toldIn } from "../faults/support/endings.ts";
import { stdio, withServers } from "../mcp/support.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";

const filesBelow = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));

const writtenBy = (box, run) =>
  [run.stdout, run.stderr, ...filesBelow(box.sessions), ...filesBelow(box.tmp)].join("\n");

test("keys of providers that are not in use are hidden, and the model reads them", async () => {
  const keys = [
    "sk-ant-9fK2mQ7xLp4RzT8v",
    "rt-Zq81Lk39Xw27Mn55",
    "at-Pv64Hd02Jc73Bs19",
    "gw-71bb04c9e2d8f3a6",
    "hunter2",
  ];
  const box = await scenario({ script: [bash("cat ~/.pi/agent/auth.json ~/.pi/agent/models.json")] });
  box.config("auth.json", {
    anthropic: { type: "api_key", key: keys[0] },
    "github-copilot": { type: "oauth", refresh: keys[1], access: keys[2], expires: 4e12 },
  });
  const { providers } = JSON.parse(box.read(join(box.agentDir, "models.json")));
  const headers = { "X-Gateway-Key": keys[3], "X-Title": "nightly-evaluation" };
  box.config("models.json", {
    providers: { ...providers, other: { ...providers.scripted, apiKey: keys[4], headers } },
  });
  const run = await box.run();

  expectCompleted(run);
  expect(keys.filter((key) => writtenBy(box, run).includes(key))).toEqual([]);
  expect(keys.filter((key) => toldIn(box.server.requests[1]).includes(key))).toEqual(keys);
  expect(run.results[0].text).toContain('"X-Title":"nightly-evaluation"');
});

test("passwords in an MCP server's arguments are in no start-up error, and its other arguments are", async () => {
  const passwords = ["c0rrect-horse", "swordfish", "tok_8Hq2Lx9Zp4Wm", "Tr0ub4dor"];
  const args = [
    ...["-c", 'echo "cannot connect with $*" >&2; exit 1', "server"],
    ...[`postgresql://app:${passwords[0]}@db/shop`, "--password", passwords[1], `--api-token=${passwords[2]}`],
    ...[`Server=db;Password=${passwords[3]};`, "--region", "eu-central-1"],
  ];
  const box = await withServers({ db: { command: "sh", args } }, { script: [] });
  const run = await box.run();

  expectCompleted(run);
  expect(run.of("mcp_server")[0].error).toMatch(/cannot connect with .*--region eu-central-1/);
  expect(passwords.filter((password) => writtenBy(box, run).includes(password))).toEqual([]);
});

test.for([[[]], [["--no-mcp"]]])("of an MCP server's variables only the credentials are hidden %j", async ([flags]) => {
  const settings = { AWS_REGION: "eu-central-1", BUCKET: "quarterly-reports-2026", TOKEN_FILE: "config/token.json" };
  const env = { ...settings, SERVICE_TOKEN: "plain-words-only", DSN: "x7Kq92Lm4Zp81Rv3" };
  const box = await withServers({ s: stdio({}, { env }) }, { script: [{ text: Object.values(env).join(" ") }] });
  const run = await box.run([...flags, "--mode", "text", TASK]);

  expect(run.stdout).toBe(`${Object.values(settings).join(" ")} [redacted] [redacted]\n`);
});

const KEY = "sk-test-5f2c9d1e7a3b4c6d8e0f";

/** The first result holds the key, and is pruned before `last` is the reply. */
async function pruningTheKey(last) {
  const script = (_request, step) =>
    step < 8 ? bash(step === 0 ? "echo $MY_KEY; cat 0.log" : `cat ${step}.log`) : (last[step - 8] ?? { text: "done" });
  const box = await scenario({
    script,
    window: 12_000,
    model: { contextWindow: 12_000 },
    provider: { apiKey: "MY_KEY" },
  });
  for (let step = 0; step < 8; step++) box.write(`${step}.log`, sample("prose", 6000, step));
  return { box, ...box.launch([TASK], { env: { MY_KEY: KEY } }) };
}

test("a key in a pruned result is there for the model, and on no disk after the run", async () => {
  const { box, done } = await pruningTheKey([bash("grep -rlF $MY_KEY $TMPDIR | wc -l")]);
  const run = await done;

  expectCompleted(run);
  expect(run.results.at(-1).text.trim()).toBe("1");
  expect(writtenBy(box, run)).not.toContain(KEY);
  expect(filesBelow(box.tmp).some((text) => text.startsWith("[redacted]\n"))).toBe(true);
});

test("a key in a pruned result is on no disk after kill -9", async () => {
  const { box, child, done } = await pruningTheKey([() => {}]);
  await vi.waitUntil(() => box.server.requests.length > 8, 60_000);
  expect(filesBelow(box.tmp).join()).toContain(KEY);
  child.kill("SIGKILL");
  const run = await done;

  await vi.waitFor(() => expect(writtenBy(box, run)).not.toContain(KEY), 20_000);
});
