/** Reads the jobs that the Python tests leave behind. Harbor's own results are the oracle. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { LACKS_BROWSER, openPage } from "../report/browser.ts";
import { report } from "../report/logs.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";

const folder = (job) => join(ROOT, ".cache/harbor-tests/jobs", job);
const readJob = async (job) => (await report(sandbox(), folder(job))).jobs[0];

test("stock pi's five deaths are orphaned compactions, which count as they do in Harbor", async () => {
  const { trials, summary } = await readJob("stock-compact");
  expect(trials).toMatchObject(Array(5).fill({ task: "log-dates", reward: 0, ending: "orphaned compaction" }));
  expect(summary).toMatchObject({ passRate: 0, graded: 5, leftOut: 0 });
});

test.each([
  ["headless-compact", "compactions"],
  ["headless-prune", "prunes"],
])("the five trials of %s finish, after %s", async (job, cuts) => {
  const { trials, summary } = await readJob(job);
  expect(trials).toMatchObject(Array(5).fill({ reward: 1, ending: "finished" }));
  expect(summary).toMatchObject({ passRate: 1, failuresNotTheModels: 0 });
  for (const trial of trials) expect(trial[cuts]).toBeGreaterThan(1);
});

test("0 of 5 against 5 of 5 is a real difference, with the settings that Harbor recorded and no key", async () => {
  const whole = await report(sandbox(), folder("stock-compact"), folder("headless-prune"));
  const [difference] = whole.differences;
  expect(difference).toMatchObject({ tasks: 1, mean: 1, verdict: "better", cost: { a: null, b: expect.any(Number) } });
  expect(difference.settings).toEqual(
    expect.arrayContaining([
      { name: "agent", a: "pi", b: "pi-headless" },
      { name: "compact_at_tokens", a: null, b: "15000" },
    ]),
  );
  expect(whole.jobs[1].summary).toMatchObject({ assistedPasses: 5 });
  expect(JSON.stringify(whole)).not.toContain("sk-scripted");
});

test("a model that gives up is blamed for its own failures", async () => {
  const { summary } = await readJob("idle");
  expect(summary).toMatchObject({ graded: 3, passed: 0, endings: { finished: 3 }, failuresNotTheModels: 0 });
});

test.each(["stock-plain", "stock-compact", "headless-compact", "headless-prune", "concurrent"])(
  "tokens and cost in %s equal Harbor's",
  async (job) => {
    const { trials } = await readJob(job);
    for (const { path, tokens, cost } of trials) {
      const harbor = JSON.parse(readFileSync(join(path, "result.json"), "utf8")).agent_result;
      expect(harbor).toMatchObject({
        n_input_tokens: tokens.total - tokens.output,
        n_cache_tokens: tokens.cacheRead,
        n_output_tokens: tokens.output,
      });
      expect(cost).toBeCloseTo(harbor.cost_usd ?? 0, 9);
    }
  },
);

test.skipIf(LACKS_BROWSER)("the page compares stock pi with pi-headless, in Chromium", async () => {
  const box = sandbox();
  await report(box, folder("stock-compact"), folder("headless-prune"), "--html", "report.html");
  const { page, problems } = await openPage(join(box.work, "report.html"));

  expect(await page.locator(".verdict h2").textContent()).toMatch(/^headless-prune is better than stock-compact/);
  const row = await page.locator("#grid tbody tr > *").allTextContents();
  expect(row).toEqual(["log-dates", "!!!!!0/5", "✓✓✓✓✓5/5+100"]);
  await page.locator("#grid .mark").last().click();
  await page.locator(".trial canvas").waitFor();
  expect(problems).toEqual([]);
});
