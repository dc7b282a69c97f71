/** What a trial's verifier says went wrong. Harbor fixes only the reward's format, so the rest is read where it is found. */
import { closeSync, openSync, readFileSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { MEGABYTE } from "../../util/text.ts";
import { excerpt, fieldsOf, listOf, textOf } from "./fields.ts";

export interface VerifierWords {
  failedTests: { name: string; message: string }[];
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

function sizeOfFile(path: string): number {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats?.isFile() ? stats.size : 0;
}

function reportedFailures(path: string): VerifierWords["failedTests"] {
  const size = sizeOfFile(path);
  if (size === 0 || size > LARGEST_REPORT) return [];
  try {
    const tests = listOf(fieldsOf(JSON.parse(new TextDecoder().decode(readFileSync(path))).results).tests);
    return tests
      .filter(({ status }) => status === "failed")
      .map(({ name, message, trace }) => {
        // pytest marks the line that says what failed.
        const why = /^E +(.+)/m.exec(textOf(trace))?.[1] ?? message;
        return { name: excerpt(name), message: excerpt(why) };
      });
  } catch {
    return [];
  }
}

function linesAtEnd(path: string): string[] {
  const size = sizeOfFile(path);
  if (size === 0) return [];
  const bytes = Buffer.alloc(Math.min(size, TAIL_BYTES));
  const fd = openSync(path, "r");
  readSync(fd, bytes, 0, bytes.length, size - bytes.length);
  closeSync(fd);
  return bytes.toString().split("\n").map(excerpt).filter(Boolean);
}

export function readVerifier(folder: string): VerifierWords {
  const reported = reportedFailures(join(folder, TEST_REPORT));
  if (reported.length > 0) return { failedTests: reported, lastLines: [] };
  const lines = linesAtEnd(join(folder, OUTPUT));
  const failedTests = lines.flatMap((line) => {
    const [, name, message = ""] = PYTEST_FAILURE.exec(line) ?? [];
    return name ? { name, message } : [];
  });
  return { failedTests, lastLines: failedTests.length > 0 ? [] : lines.slice(-LAST_LINES) };
}
