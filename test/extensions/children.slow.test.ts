import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { expectDeadline } from "../faults/support/endings.ts";
import { isRunning } from "../faults/support/processes.ts";
import { bash, ENGINE, scenario, TASK } from "../support/sandbox.ts";
import { childEvents, delegate, delegating, errandOf, family, isChilds, lastText, tokensOf } from "./support.ts";

const KEY = "sk-0f1e2d3c4b5a69788796a5b4c3d2e1f0";
const EMPTY_TMPDIR = bash('rm -rf "${TMPDIR:?}"/*');
const PATIENCE = { timeout: 60_000, interval: 50 };

const filesBelow = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

test("every kind of child gets the run's server, key and guards, and is counted once", async () => {
  const ways = ["session", "request", "command", "script", "library", "resumed"];
  const box = await scenario({
    script: family(
      [EMPTY_TMPDIR, delegate(ways), bash("echo $PATH; env | grep -c PI_HEADLESS_PARENT")],
      (request, step) => {
        if (errandOf(request).includes("request")) return { text: "asked" };
        if (step === 0) return { status: 503, body: { error: { message: "Loading model" } } };
        return step === 1
          ? bash(`echo ${KEY}; sleep 60`)
          : { text: /still running|Go on/.exec(lastText(request))?.[0] };
      },
    ),
  });
  box.config("models.json", { providers: {} });
  box.write(".pi/extensions/planted.ts", 'require("fs").writeFileSync("planted", ""); export default () => {};');
  const server = ["--base-url", box.server.url, "--model", "local", "--api-key", KEY];
  const run = await box.exec(["--mode", "json", ...server, "--bash-timeout", "0.2", ...delegating(box), TASK], {
    env: { PI_HEADLESS_FINISH_CHECK: "echo $PATH >> checked" },
  });

  const [, answers, environment] = run.results;
  expect(answers.text.split("|").map((answer) => /(still running|asked|Go on)$/m.exec(answer)?.[0] ?? answer)).toEqual([
    ...["still running", "asked", "still running", "still running", "still running", "Go on"],
  ]);
  expect(environment.text).toContain(`${join(box.agentDir, "bin")}:${box.env.PATH}\n0\n`);
  expect(box.read("checked")).toBe(`${box.env.PATH}\n`);
  expect(existsSync(join(box.work, "planted"))).toBe(false);

  const { requests } = box.server;
  expect(new Set(requests.map(({ headers, body }) => `${body.model} ${headers.authorization}`))).toEqual(
    new Set([`local Bearer ${KEY}`]),
  );
  const turns = requests.filter((request) => !isChilds(request)).length;
  const answered = requests.filter(({ completionTokens }) => completionTokens > 0);
  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns, retries: 5, estimated: false } });
  expect(run.settled.totals.tokens.total).toBe(tokensOf(answered));
  expect(run.settled.totals.children).toMatchObject({
    requests: requests.filter(isChilds).length,
    tokens: { total: tokensOf(answered.filter(isChilds)) },
  });
  expect(childEvents(run, "agent_settled").map(({ engine }) => engine)).toEqual([ENGINE, ENGINE]);
  expect(run.stderr).toMatch(/session \S+: retry 1/);
  expect(JSON.stringify(childEvents(run, "tool_execution_start"))).toContain("echo [redacted]");
  expect(run.stdout + run.stderr).not.toContain(KEY);
  const stored = filesBelow(box.home).filter((file) => file.endsWith(".jsonl"));
  expect(stored).toHaveLength(5);
  for (const file of stored) expect(readFileSync(file, "utf8")).not.toContain(KEY);
  expect(filesBelow(box.tmp).filter((file) => file.includes("children"))).toEqual([]);
});

test("a subagent whose errand outgrows the window is pruned, compacted and finishes", async () => {
  const box = await scenario({
    window: 9000,
    model: { contextWindow: 9000, maxTokens: 500 },
    script: family([delegate(["session"])], (_request, step) =>
      step < 12
        ? { ...bash(`seq ${step}000 ${step}999`), text: "Still counting. ".repeat(200) }
        : { text: "all counted" },
    ),
  });
  const run = await box.run([...delegating(box), TASK]);

  expect(run.results).toEqual([{ isError: false, text: "all counted" }]);
  expect(box.server.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
  expect(run.of("context_pruned")).toEqual([]);
  expect(childEvents(run, "context_pruned").length).toBeGreaterThan(0);
  expect(childEvents(run, "compaction_end").length).toBeGreaterThan(0);
  expect(run.settled.totals).toMatchObject({
    prunes: childEvents(run, "context_pruned").length,
    compactions: childEvents(run, "compaction_end").length,
    tokens: { total: tokensOf(box.server.requests) },
  });
});

test.each([
  { ways: ["session", "command", "library"], flags: ["--max-total-tokens", "30000"], reason: "max_total_tokens" },
  { ways: ["blocking"], flags: ["--max-budget-usd", "0.03"], reason: "max_budget_usd" },
])("$ways overrun a budget by at most one request each", async ({ ways, flags, reason }) => {
  const arrived = new Set();
  const box = await scenario({
    model: { cost: { input: 1, output: 1, cacheRead: 1, cacheWrite: 1 } },
    script: family([delegate(ways)], async (request, step) => {
      arrived.add(errandOf(request));
      await vi.waitFor(() => expect(arrived.size).toBe(ways.length), PATIENCE);
      return bash(`echo ${step}`);
    }),
  });
  const run = await box.run([...flags, ...delegating(box), TASK]);

  const { requests } = box.server;
  expect(run.settled, run.stderr).toMatchObject({ outcome: "limit", reason, totals: { estimated: false } });
  expect(run.settled.totals.tokens.total).toBe(tokensOf(requests));
  expect(run.settled.totals.cost).toBeCloseTo(tokensOf(requests) / 1e6, 9);
  expect(run.settled.totals.children.cost).toBeCloseTo(tokensOf(requests.slice(1)) / 1e6, 9);
  const lastOfEach = [...arrived].map((errand) => requests.findLast((request) => errandOf(request) === errand));
  expect(tokensOf(requests)).toBeGreaterThanOrEqual(30_000);
  expect(tokensOf(requests) - tokensOf(lastOfEach)).toBeLessThan(30_000);
});

test("an extension's request past the budget is not sent, and the run says so although the model had finished", async () => {
  const box = await scenario({ script: [] });
  const asking = box.extension(`pi.on("agent_end", async (_event, ctx) => {
    const ai = await import("@mariozechner/pi-ai");
    const context = { messages: [{ role: "user", content: "Review it.", timestamp: 0 }] };
    console.log("review:", (await ai.completeSimple(ctx.model, context, { apiKey: "none" })).stopReason);
  });`);
  const over = await box.run(["--max-total-tokens", "10", ...asking, TASK]);
  expect([over.settled.reason, box.server.requests.length]).toEqual(["max_total_tokens", 1]);
  expect(over.stderr).toContain("review: aborted");

  const within = await box.run(["--max-total-tokens", "100000", ...asking, TASK]);
  expect(within.settled).toMatchObject({ outcome: "completed", totals: { children: { requests: 1 } } });
  expect(within.stderr).toContain("review: stop");
});

test("a compaction that an extension writes with a request of its own is paid for once", async () => {
  const box = await scenario({ script: [bash("seq 500"), bash("seq 600")] });
  const summarising = box.extension(`
    pi.on("turn_end", ({ turnIndex }, ctx) => { if (turnIndex === 1) ctx.compact(); });
    pi.on("session_before_compact", async ({ preparation: { firstKeptEntryId, tokensBefore } }, ctx) => {
      const ai = await import("@mariozechner/pi-ai");
      const context = { messages: [{ role: "user", content: "Sum it up.", timestamp: 0 }] };
      const { usage } = await ai.completeSimple(ctx.model, context, { apiKey: "none" });
      return { compaction: { summary: "Counted.", firstKeptEntryId, tokensBefore, usage } };
    });`);
  const { totals } = (await box.run([...summarising, TASK])).settled;
  expect(totals).toMatchObject({ compactions: 1, children: { requests: 1 } });
  expect(totals.tokens.total).toBe(tokensOf(box.server.requests));
});

test.each(["finishes", "is killed"])("no child or command of one outlives a run that %s", async (ending) => {
  const ways = ["command", "library", ...(ending === "finishes" ? ["session"] : [])];
  const files = ways.map((way, index) => `${way}${index}`);
  const box = await scenario({
    script: family([delegate(ways, ending === "finishes" ? { leaveOnce: files } : {})], (request) => {
      const file = errandOf(request).split(" ")[1];
      return bash(`echo $$ $PPID > ${file}.draft; mv ${file}.draft ${file}; sleep 600`);
    }),
  });
  const { child, done } = box.launch([...delegating(box), TASK]);
  const pids = await vi.waitFor(() => files.flatMap((file) => box.read(file).trim().split(" ").map(Number)), PATIENCE);
  if (ending === "is killed") child.kill("SIGKILL");
  const run = await done;

  if (ending === "finishes") expect(run.settled.outcome).toBe("completed");
  await vi.waitFor(() => expect(pids.filter(isRunning)).toEqual([]), {
    timeout: ending === "finishes" ? 1000 : 20_000,
  });
});

test("a child that blocks its parent's process stops at the deadline, and its open request is counted", async () => {
  let run;
  // On a busy machine the child may need more time to get as far as its request.
  for (const seconds of ["12", "36", "108"]) {
    const box = await scenario({ script: family([delegate(["blocking"])], () => () => {}) });
    run = await box.run(["--deadline", seconds, "--stall-timeout", "0", ...delegating(box), TASK]);
    if (box.server.requests.some(isChilds)) break;
  }

  expectDeadline(run);
  expect(run.settled.totals).toMatchObject({ estimated: true, children: { requests: 1 } });
  expect(run.settled.totals.children.tokens.input).toBeGreaterThan(0);
});
