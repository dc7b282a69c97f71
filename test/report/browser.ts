import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { onTestFinished } from "vitest";

const onPath = (name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));

const CHROMIUM = process.env.CHROMIUM ?? ["chromium", "chromium-browser"].flatMap(onPath).find(existsSync);

/** In CI a missing browser is a failure. */
export const LACKS_BROWSER = !CHROMIUM && !process.env.CI;

/** `problems` collects script errors, dialogs and any request for another file. */
export async function openPage(file, viewport = { width: 1280, height: 1000 }) {
  if (!CHROMIUM) throw new Error("There is no chromium on PATH. Install it, or set CHROMIUM to its path.");
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport });
  const url = pathToFileURL(file).href;
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url().split("#")[0] !== url && problems.push(request.url()));
  page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
  await page.goto(url);
  return { page, problems };
}
