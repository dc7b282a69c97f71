import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { seeded } from "../../scripts/scripted/samples.ts";
import { sandbox } from "../support/sandbox.ts";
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

describe.skipIf(LACKS_BROWSER)("the page in Chromium (found on PATH or in CHROMIUM)", () => {
  test("charts the context with its limits and marks, and needs no other file", async () => {
    const box = sandbox();
    const { page, problems } = await openReport(box, box.write("a.jsonl", EVENTFUL), box.write("b.jsonl", FINISHED));
    const [eventful, plain] = [0, 1].map((index) => page.locator(".card").nth(index));

    await expect
      .poll(() => paintedColours(eventful.locator("canvas")), { timeout: 20_000 })
      .toEqual(["context", "ceiling", "window", "prune", "compaction", "error"]);
    await expect.poll(() => paintedColours(plain.locator("canvas")), { timeout: 20_000 }).toEqual(["context"]);

    const plot = eventful.locator(".u-over");
    const { width } = await plot.boundingBox();
    await plot.hover({ position: { x: (width * 2) / 6, y: 50 } });
    expect(await eventful.locator(".caption").textContent()).toBe(
      "Turn 2: 14,000 tokens; then prune: 16,000 to 6,000 tokens",
    );
    expect(problems).toEqual([]);
  });

  test("sorts by a column's values, with unknown ones last", async () => {
    const box = sandbox();
    const logs = { a: answer(9000), b: failure("no"), c: answer(10_000), d: answer(800) };
    for (const [name, last] of Object.entries(logs)) box.write(`logs/${name}.jsonl`, transcript(last));
    const { page } = await openReport(box, "logs");
    const peaks = () => page.locator("#trials td:nth-child(5)").allTextContents();

    await page.getByRole("button", { name: "peak" }).click();
    expect(await peaks()).toEqual(["800", "9,000", "10,000", "-"]);
    await page.getByRole("button", { name: "peak" }).click();
    expect(await peaks()).toEqual(["10,000", "9,000", "800", "-"]);
  });

  test("compares two jobs task by task", async () => {
    const box = sandbox();
    writeTrial(box, "old/logs__1", { log: ORPHANED, reward: 0 });
    writeTrial(box, "old/logs__2", { log: FINISHED, reward: 1 });
    writeTrial(box, "new/logs__1", { log: EVENTFUL, reward: 1 });
    const { page } = await openReport(box, "old", "new");

    const row = await page.locator("#tasks td").allTextContents();
    expect(row).toEqual(["logs", "1/2", "1/1", "+50 points"]);
    expect(await page.locator("#trials td:last-child").last().innerText()).toBe("finished\n1 nudge");
  });

  test("tells a failed trial from a pass, in its row and on its chart, and fits the axes to the intervals", async () => {
    const box = sandbox();
    writeJob(box, "old", { logs: [0, 0, 0, 0, 0] });
    writeJob(box, "new", { logs: [1, 1, 1, 1, 1] });
    const { page } = await openReport(box, "old", "new");
    const texts = (selector) => page.locator(selector).allTextContents();

    expect(await texts("#trials .good")).toEqual(Array(5).fill("1"));
    expect(await texts("#trials .bad")).toEqual(Array(5).fill("0"));
    expect(await texts(".card .good")).toEqual(Array(5).fill("passed, reward 1"));
    expect(await texts(".card .bad")).toEqual(Array(5).fill("failed, reward 0"));
    expect(await texts("#differences .scale span")).toEqual(["0", "+25", "+50", "+75", "+100"]);
  });

  test("draws a big job's charts as they come into view", async () => {
    const box = sandbox();
    for (let count = 1; count <= 200; count++) writeTrial(box, `job/a__${count}`, { log: EVENTFUL, reward: 1 });
    const { page, problems } = await openReport(box, "job");

    await page.getByRole("link", { name: "a__200" }).click();
    await page.locator(".card:target canvas").waitFor();
    expect(await page.locator("canvas").count()).toBeLessThan(60);
    expect(problems).toEqual([]);
  });

  test("leads with the verdicts and their plot, and stays usable with 89 tasks of 5 trials in three jobs", async () => {
    const box = sandbox();
    const random = seeded(3);
    const chances = Array.from({ length: 89 }, () => random() * 1.4 - 0.3);
    for (const [job, gain] of Object.entries({ baseline: 0, "more-thinking": 0.25, "small-window": 0 })) {
      const rewards = chances.map((chance, at) => [
        `task-${at}`,
        [0, 0, 0, 0, 0].map(() => +(random() < chance + gain)),
      ]);
      const result = { config: { agent: { kwargs: { profile: job } } } };
      writeJob(box, job, Object.fromEntries(rewards), { log: job === "small-window" ? EVENTFUL : FINISHED, result });
    }
    const { page, problems } = await openReport(box, "baseline", "more-thinking", "small-window");
    const boxOf = (selector, index = 0) => page.locator(selector).nth(index).boundingBox();

    expect(await page.locator("h1 + .verdict, h1 + .verdict + .verdict").allTextContents()).toEqual([
      expect.stringMatching(/^more-thinking is better than baseline: .* on these 89 shared tasks\.$/),
      expect.stringMatching(/^small-window is not told apart from baseline/),
    ]);
    const plot = await boxOf("#differences");
    expect(plot.y + plot.height).toBeLessThan(400);
    const zero = (await boxOf("#differences .reference")).x;
    const [better, alike] = [await boxOf("#differences .range"), await boxOf("#differences .range", 1)];
    expect([better.x > zero, alike.x < zero, alike.x + alike.width > zero]).toEqual([true, true, true]);
    expect(await page.locator("#rates .range").count()).toBe(3);
    // The 1,335 trials scroll in a table of their own, and do not bury the charts.
    expect((await boxOf(".card")).y).toBeLessThan(3000);

    await page.getByLabel("Filter: Trials").fill("SMALL task-88_");
    expect(await page.locator("#trials tbody tr:not([hidden])").count()).toBe(5);
    await page.locator("#trials tr:not([hidden]) a").last().click();
    await page.locator(".card:target canvas").waitFor();
    await page.locator("#tasks a").getByText("task-40", { exact: true }).click();
    await page.locator("h3:target + div canvas").first().waitFor();
    // Charts that have left the view are erased.
    await expect.poll(() => page.locator(".card").last().locator("canvas").count(), { timeout: 20_000 }).toBe(0);

    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    expect(problems).toEqual([]);
  });

  test("shows markup from a log as text", async () => {
    const box = sandbox();
    const markup = "</script><!--<script><img src=x onerror=alert(1)> $& $'";
    const result = { task_name: markup, agent_info: { name: markup } };
    const log = transcript(working(), failure(markup));
    for (const job of ["one", "two"]) writeTrial(box, `${job}/<img src=y>`, { log, reward: 0, result });
    const { page, problems } = await openReport(box, "one", "two");

    expect(await page.locator(".summary .muted, h3, .caption").allTextContents()).toEqual(Array(5).fill(markup));
    expect(await page.locator("#trials a").first().textContent()).toBe("<img src=y>");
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
