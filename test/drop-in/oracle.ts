/** Runs one scenario on the real pi of the engine and on the built file, each in a sandbox of its own. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { jsonLines, ON_NEWER, PI_PACKAGE, STOCK_NODE, scenario } from "../support/sandbox.ts";
import { comparableEntries, comparableEvents, comparableHeaders, neutral } from "./comparable.ts";

/** With this set, both runners name the same docs folders in the system prompt. */
export const PI_DOCS = { PI_PACKAGE_DIR: PI_PACKAGE };

/** The older pi trusts every project, and has no flag for it. */
export const trusting = (box) => (box.stock && !ON_NEWER ? [] : ["--approve"]);

const filesBelow = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();

const isSession = (file) => file.endsWith(".jsonl");

/** Every session file in the sandbox, wherever it was put. */
export const sessionsOf = (box) =>
  filesBelow(box.root)
    .filter(isSession)
    .map((file) => ({ file, entries: jsonLines(readFileSync(file, "utf8")) }));

/** A scenario whose `run` and `exec` start the chosen runner and remember what it did. */
export function recorded(box, stock) {
  const runs = [];
  async function exec(args, options = {}) {
    const run = await box.exec(args, { stock, node: STOCK_NODE, ...options, env: { ...PI_DOCS, ...options.env } });
    runs.push(run);
    return run;
  }
  return { ...box, stock, runs, exec, run: (args, options) => exec([...box.flags, ...args], options) };
}

function observe(box, options) {
  const printed = (run) => (run.stdout.startsWith("{") ? comparableEvents(run.events, options) : run.stdout);
  const observed = {
    exitCodes: box.runs.map((run) => run.code),
    requests: box.server.requests.map(({ path, headers, body }) => ({
      path,
      headers: comparableHeaders(headers),
      body,
    })),
    stdout: box.runs.map(printed),
    sessions: sessionsOf(box).map(({ file, entries }) => ({ file, entries: comparableEntries(entries) })),
    workFolder: filesBelow(box.work)
      .filter((file) => !isSession(file))
      .map((file) => ({ file, content: readFileSync(file, "latin1") })),
  };
  return neutral(observed, box.root);
}

export function expectSameBehaviour(ours, stock, options = {}) {
  const [actual, expected] = [observe(ours, options), observe(stock, options)];
  const errors = (box) => box.runs.map((run) => run.stderr).join("");
  const succeeded = expected.exitCodes.map(() => 0);
  expect(expected.exitCodes, `stock pi said: ${errors(stock)}`).toEqual(succeeded);
  expect(actual.exitCodes, `pi-headless said: ${errors(ours)}`).toEqual(succeeded);
  for (const aspect of Object.keys(expected)) expect.soft(actual[aspect], aspect).toEqual(expected[aspect]);
}

/** Returns the two scenarios, ours first, after `story` has played in each. */
export async function onBoth(setup, story, create = scenario) {
  const boxes = [recorded(await create(setup), false), recorded(await create(setup), true)];
  await Promise.all(boxes.map(story));
  return boxes;
}

/** Requires the same requests, output, sessions and files of both runners, and returns our scenario. */
export async function likeStockPi(setup, story, options = {}) {
  const [ours, stock] = await onBoth(setup, story);
  expectSameBehaviour(ours, stock, options);
  return ours;
}
