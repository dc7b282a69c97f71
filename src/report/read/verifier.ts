/** What a trial's verifier says went wrong. Harbor fixes only the reward's format, so the rest is read where it is found. */

import { createReadStream, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { stripVTControlCharacters } from "node:util";
import type { Trial } from "../../shapes/report.ts";
import { parseJson } from "../../util/json.ts";
import { MEGABYTE } from "../../util/text.ts";
import { excerpt, fieldsOf, listOf, textOf } from "./fields.ts";

export interface VerifierWords extends Pick<Trial, "tests" | "failedTests"> {
  /** The end of its output, where that names no test. */
  lastLines: string[];
}

/** Terminal-Bench has pytest write this, in the Common Test Report Format. */
const TEST_REPORT = "ctrf.json";
const OUTPUT = "test-stdout.txt";
const LARGEST_REPORT = 32 * MEGABYTE;
/** pytest's summary is at the end of its output. */
const TAIL_BYTES = 256 * 1024;
const LAST_LINES = 10;
const PYTEST_FAILURE = /^(?:FAILED|ERROR) (\S+\.py.*?)(?: - (.*))?$/;
const PYTEST_COUNTS = /^[= ]*\d+ \w+(?:, \d+ \w+)* in [\d.]+s/;
const LONGEST_ASSERTION = 2000;

/** pytest marks the line that says what failed. */
const assertionIn = (trace: string, fallback: unknown): string =>
  excerpt(/^E +(.+)/m.exec(trace)?.[1] ?? fallback, LONGEST_ASSERTION);

/** At most the last `limit` bytes. Empty for anything but a regular file. */
async function endOf(path: string, limit: number): Promise<string> {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? text(createReadStream(path, { start: Math.max(0, stats.size - limit) })) : "";
}

/** The summary cuts each message to the terminal's width. The whole of it is under the test's own heading, further up. */
function printedByPytest(output: string): VerifierWords {
  const lines = output.split(/\r?\n/).filter((line) => line.trim());
  const sections = lines.join("\n").split(/^_+ (?:ERROR \w+ (?:\w+ of )?)?(\S*[^\s_].*?) _+$/m);
  const failedTests = lines.flatMap((line) => {
    const [, name, message] = PYTEST_FAILURE.exec(line) ?? [];
    if (!name) return [];
    const heading = sections.indexOf(name.split("::").slice(1).join(".") || name);
    return { name: excerpt(name), message: assertionIn(heading < 0 ? "" : textOf(sections[heading + 1]), message) };
  });
  const summary = lines.findLast((line) => PYTEST_COUNTS.test(line));
  const count = (word: string): number => Number(new RegExp(`(\\d+) ${word}`).exec(summary ?? "")?.[1] ?? 0);
  return {
    tests: summary ? { passed: count("passed"), failed: count("failed") + count("error") } : null,
    failedTests,
    lastLines: failedTests.length > 0 ? [] : lines.slice(-LAST_LINES).map((line) => excerpt(line)),
  };
}

export async function readVerifier(folder: string): Promise<VerifierWords> {
  const report = parseJson(await endOf(join(folder, TEST_REPORT), LARGEST_REPORT).catch(() => ""));
  const reported = listOf(fieldsOf(fieldsOf(report).results).tests);
  const failedTests = reported
    .filter(({ status }) => status === "failed")
    .map(({ name, message, trace }) => ({ name: excerpt(name), message: assertionIn(textOf(trace), message) }));
  if (failedTests.length === 0)
    return printedByPytest(stripVTControlCharacters(await endOf(join(folder, OUTPUT), TAIL_BYTES)));
  const passed = reported.filter(({ status }) => status === "passed").length;
  return { tests: { passed, failed: failedTests.length }, failedTests, lastLines: [] };
}
