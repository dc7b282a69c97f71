import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, sandbox } from "../support/sandbox.ts";
import { LACKS_BROWSER, openPage } from "./browser.ts";
import {
  answer,
  FINISHED,
  failure,
  intervention,
  ORPHANED,
  pruned,
  transcript,
  working,
  writeJob,
  writeTrial,
} from "./logs.ts";
import { ASSERTION, writeLargeJobs } from "./planted.ts";

const EVENTFUL = transcript(
  working(9000),
  working(14_000),
  pruned(16_000, 6000),
  intervention("nudge"),
  working(6000),
  failure("503 loading"),
  working(12_000),
  { type: "compaction_end", reason: "manual", result: { tokensBefore: 12_000 } },
  answer(4000),
);

async function openReport(box, ...paths) {
  const run = await box.exec(["--report", ...paths, "--html", "report.html"]);
  expect(run).toMatchObject({ code: 0, stderr: "" });
  return openPage(join(box.work, "report.html"));
}

/** Which of the page's named colours the chart has painted. */
const paintedColours = (canvas) =>
  canvas.evaluate((element) => {
    const { data } = element.getContext("2d").getImageData(0, 0, element.width, element.height);
    const style = getComputedStyle(document.documentElement);
    return ["context", "ceiling", "window", "prune", "compaction", "error"].filter((name) => {
      const wanted = style
        .getPropertyValue(`--${name}`)
        .match(/\w\w/g)
        .map((hex) => Number.parseInt(hex, 16));
      const isWanted = (at) =>
        data[at + 3] > 100 && wanted.every((level, channel) => Math.abs(data[at + channel] - level) < 4);
      return data.some((_level, at) => at % 4 === 0 && isWanted(at));
    });
  });

const texts = (page, selector) => page.locator(selector).allTextContents();
const TASKS = "#grid tbody tr:not([hidden]) > th";
const heightOf = (page) => page.evaluate(() => document.documentElement.scrollHeight);
const focused = (page) => page.evaluate(() => document.activeElement.title);

/** To be looked at. top-light.png is the source of docs/report.png. */
const picture = (page, name) => page.screenshot({ path: join(ROOT, `.cache/report/${name}.png`) });

describe.skipIf(LACKS_BROWSER)("the page in Chromium (found on PATH or in CHROMIUM)", () => {
  test("charts the open trial's context with its limits and marks, and needs no other file", async () => {
    const box = sandbox();
    const { page, problems } = await openReport(box, box.write("a.jsonl", EVENTFUL), box.write("b.jsonl", FINISHED));
    const painted = () => expect.poll(() => paintedColours(page.locator("canvas")), { timeout: 20_000 });
    expect(await page.locator("canvas").count()).toBe(0);

    await page.getByTitle("b.jsonl").click();
    await painted().toEqual(["context"]);
    await page.getByTitle("a.jsonl").click();
    await painted().toEqual(["context", "ceiling", "window", "prune", "compaction", "error"]);

    const plot = page.locator(".u-over");
    const { width } = await plot.boundingBox();
    await plot.hover({ position: { x: (width * 2) / 6, y: 50 } });
    expect(await texts(page, ".caption")).toEqual(["Turn 2: 14,000 tokens; then prune: 16,000 to 6,000 tokens"]);
    expect(await page.locator(".trial .facts").textContent()).toContain("1 nudge");
    expect(problems).toEqual([]);
  });

  test("marks outcomes by signs, and sorts naturally, with unknown values last", async () => {
    const box = sandbox();
    writeJob(box, "old", { t1: [0, 1], t10: [1] });
    writeTrial(box, "old/t9__0", { log: ORPHANED, reward: 0 });
    writeJob(box, "new", { t1: [1], t2: [1, undefined], t9: [1], t10: [0] });
    const { page } = await openReport(box, "old", "new");
    const sortedBy = async (name) => {
      await page.locator("#grid thead").getByRole("button", { name }).click();
      return (await texts(page, TASKS)).join(" ");
    };

    expect(await texts(page, "#grid tbody tr")).toEqual([
      "t1✕✓1/2✓1/1+50",
      "t2-✓?1/1",
      "t9!0/1✓1/1+100",
      "t10✓1/1✕0/1-100",
    ]);
    expect([await sortedBy("old"), await sortedBy("old")]).toEqual(["t9 t1 t10 t2", "t10 t1 t9 t2"]);
    expect(await sortedBy("change")).toBe("t10 t1 t9 t2");
    expect([await sortedBy("task"), await sortedBy("task")]).toEqual(["t1 t2 t9 t10", "t10 t9 t2 t1"]);
  });

  test("fits the axes to the intervals", async () => {
    const box = sandbox();
    writeJob(box, "old", { logs: [0, 0, 0, 0, 0] });
    writeJob(box, "new", { logs: [1, 1, 1, 1, 1] });
    const { page } = await openReport(box, "old", "new");
    expect(await texts(page, "#differences .scale span")).toEqual(["0", "+25", "+50", "+75", "+100"]);
  });

  test("answers for three jobs of 89 tasks by 5: which is better, where the points went, and what happened", async () => {
    const box = sandbox();
    const jobs = writeLargeJobs(box);
    const { page, problems } = await openReport(box, ...jobs);
    const boxOf = (selector, index = 0) => page.locator(selector).nth(index).boundingBox();

    expect(await texts(page, ".verdict h2")).toEqual([
      expect.stringMatching(/^longer-replies is better than baseline: .* on these 89 shared tasks\.$/),
      expect.stringMatching(/^busy-server is not told apart from baseline.* trials of busy-server left out\.$/),
    ]);
    expect(await texts(page, ".warning")).toEqual([expect.stringContaining("waiting for the server")]);
    const plot = await boxOf("#differences");
    expect(plot.y + plot.height).toBeLessThan(400);
    const zero = (await boxOf("#differences .reference")).x;
    const [better, alike] = [await boxOf("#differences .range"), await boxOf("#differences .range", 1)];
    expect([better.x > zero, alike.x < zero, alike.x + alike.width > zero]).toEqual([true, true, true]);
    expect(await page.locator("#rates .range").count()).toBe(3);
    expect(await page.locator("#grid .mark").count()).toBe(1335);
    expect(await heightOf(page)).toBeLessThan(6000);
    expect(await texts(page, "main > .command code")).toEqual([expect.stringMatching(/^harbor job resume -p /)]);

    const group = page.getByRole("button", { name: /^All tests but one passed: \d+ in baseline$/ });
    await group.click();
    const members = page.locator("#grid tr:not([hidden]) .mark:not(.faint)");
    expect(await members.allTextContents()).toEqual(Array(Number(await group.textContent())).fill("≈"));
    const filtered = await texts(page, TASKS);
    expect(filtered.length).toBeLessThan(89);

    const name = /^baseline\/(\S+):/.exec(await members.nth(1).getAttribute("title"))[1];
    await members.nth(1).click();
    const expectOpen = async () => {
      const told = await page.locator(".trial").textContent();
      const words = [name, "1 of 7 tests failed", ASSERTION, "1m30s", `${name} --turns`, "--agent-kwarg replay="];
      for (const part of [...words, `/jobs/baseline/trials/${name}`]) expect(told).toContain(part);
      expect(await page.locator("canvas").count()).toBe(1);
    };
    await expectOpen();
    await picture(page, "trial-light");
    await page.reload();
    await expectOpen();
    await page.goBack();
    await page.locator(".trial").waitFor({ state: "detached" });
    expect(await texts(page, TASKS)).toEqual(filtered);
    await page.goBack();
    await expect.poll(() => texts(page, TASKS), { timeout: 20_000 }).toHaveLength(89);

    await page.getByLabel("Find a task").fill("TASK 8");
    expect((await texts(page, TASKS)).slice(0, 3)).toEqual(["task-8", "task-18", "task-28"]);
    await page.getByRole("button", { name: "change" }).last().focus();
    for (const key of ["Tab", "ArrowLeft", "ArrowDown"]) await page.keyboard.press(key);
    expect(await focused(page)).toMatch(/^baseline\/task-18__0/);
    for (const key of [...Array(6).fill("ArrowRight"), "Enter"]) await page.keyboard.press(key);
    expect(await page.locator(".trial h3").textContent()).toMatch(/task-18__1\d+, in longer-replies$/);
    await page.keyboard.press("Escape");
    expect(await page.locator(".trial").count()).toBe(0);
    expect(await focused(page)).toMatch(/^longer-replies\/task-18__1/);

    await page.getByLabel("Find a task").fill("");
    await page.setViewportSize({ width: 1200, height: 1620 });
    await page.getByTitle(name).click();
    await page.evaluate((work) => {
      for (const code of document.querySelectorAll("code"))
        code.textContent = code.textContent.replaceAll(work, "jobs");
      scrollTo(0, 0);
    }, box.work);
    await picture(page, "top-light");
    await page.emulateMedia({ colorScheme: "dark" });
    await page.reload();
    await picture(page, "top-dark");
    await page.getByRole("button", { name: "Close" }).click();
    await page.setViewportSize({ width: 390, height: 2200 });
    await picture(page, "phone-dark");
    expect(await heightOf(page)).toBeLessThan(6000);
    await page.emulateMedia({ colorScheme: "light" });
    await page.setViewportSize({ width: 390, height: 1300 });
    await page.getByTitle(name).click();
    await picture(page, "phone-trial-light");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect(problems).toEqual([]);
  });

  test("opens with ten times as many trials", { timeout: 300_000 }, async () => {
    const box = sandbox();
    const { page, problems } = await openReport(box, ...writeLargeJobs(box, 890));

    expect(await page.locator("#grid .mark").count()).toBe(13_350);
    await page.locator("#grid .mark").last().click();
    expect(await page.locator(".trial h3").textContent()).toMatch(/task-890__4\d+, in busy-server$/);
    expect(problems).toEqual([]);
  });

  test("shows markup from a log as text", async () => {
    const box = sandbox();
    const markup = "</script><!--<script><img src=x onerror=alert(1)> $& $'";
    const result = { task_name: markup, agent_info: { name: markup } };
    const log = transcript(working(), failure(markup));
    for (const job of ["one", "two"]) writeTrial(box, `${job}/<img src=y>&#`, { log, reward: 0, result });
    box.write("one/<img src=y>&#/verifier/test-stdout.txt", `FAILED a.py::test - ${markup}\n`);
    const { page, problems } = await openReport(box, "one", "two");
    await page.locator("#grid .mark").first().click();

    expect(await texts(page, `.job .muted, ${TASKS}, .tests code, .trial .facts dd:first-of-type`)).toEqual(
      [" ", " ", "", "provider error: ", ""].map((before) => before + markup),
    );
    expect(await page.locator(".trial h3").textContent()).toContain("<img src=y>&#");
    expect(await page.locator(".verdict").textContent()).toContain(markup);
    expect(await page.locator("img").count()).toBe(0);
    expect(problems).toEqual([]);
  });
});

test("--html does not overwrite a transcript when the page's name is forgotten", async () => {
  const box = sandbox();
  for (const name of ["a.jsonl", "b.jsonl"]) box.write(name, FINISHED);
  const run = await box.exec(["--report", "--html", "a.jsonl", "b.jsonl"]);
  expect(run).toMatchObject({ code: 1, lastError: expect.stringContaining("--html would overwrite a.jsonl") });
  expect(box.read("a.jsonl")).toBe(FINISHED);
});

test("--html names a page that it cannot write", async () => {
  const box = sandbox();
  const run = await box.exec(["--report", box.write("a.jsonl", FINISHED), "--html", "missing/page.html"]);
  expect(run).toMatchObject({ code: 1, lastError: expect.stringContaining("--html cannot write missing/page.html") });
});
