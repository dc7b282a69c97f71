/** `--report`: find the runs, read each, then print the table and write the page. */

import { keepSecretVariables } from "../output/secrets.ts";
import { UsageError } from "../util/errors.ts";
import type { Report } from "./data.ts";
import { differences } from "./differences.ts";
import { jsonLine } from "./escape.ts";
import { findSources, nothingToRead } from "./find.ts";
import { checkPagePath, writePage } from "./html.ts";
import { compare, groupIntoJobs } from "./jobs.ts";
import { startProgress } from "./progress.ts";
import { renderText } from "./terminal.ts";
import { type Reading, readTrial } from "./trial.ts";

export interface ReportRequest {
  paths: string[];
  json: boolean;
  html: string | undefined;
  /** To stdout. */
  write: (text: string) => void;
  /** To stderr, where that is a terminal. */
  progress: ((text: string) => void) | undefined;
}

async function buildReport({ paths, progress: draw }: ReportRequest): Promise<Report> {
  const warnings: string[] = [];
  const found = paths.map((given) => ({ given, sources: findSources(given, warnings) }));
  const progress = startProgress(new Set(found.flatMap(({ sources }) => sources.map(({ path }) => path))).size, draw);
  // By path, so that a trial given beside its own job counts once.
  const readings = new Map<string, Reading>();
  try {
    for (const { given, sources } of found) {
      for (const source of sources.filter(({ path }) => !readings.has(path))) {
        readings.set(source.path, await readTrial(source, progress.read));
        progress.nextTrial();
      }
      const own = sources.flatMap(({ path }) => readings.get(path) ?? []);
      if (own.some((reading) => reading.isRun)) continue;
      const problem = own.flatMap(({ trial }) => trial.warnings.map((warning) => `${trial.path}: ${warning}`))[0];
      throw nothingToRead(given, problem);
    }
  } finally {
    progress.clear();
  }

  // A trial with no log still counts towards its job's pass rate.
  const hasRow = ({ isRun, source }: Reading): boolean => isRun || source.kind === "trial";
  for (const { trial } of [...readings.values()].filter((reading) => !hasRow(reading))) {
    warnings.push(`Skipped ${trial.path}: ${trial.warnings[0] ?? "it holds no events or session entries of pi's"}.`);
  }
  const grouped = groupIntoJobs([...readings.values()].filter(hasRow));
  const jobs = grouped.map(({ job }) => job);
  return { jobs, comparison: compare(jobs), differences: differences(grouped), warnings };
}

export async function runReport(request: ReportRequest): Promise<void> {
  if (request.paths.length === 0) {
    throw new UsageError("--report needs a path: a Harbor job or trial folder, a transcript or a session file");
  }
  if (request.html) checkPagePath(request.html);
  keepSecretVariables(process.env);
  const report = await buildReport(request);
  if (request.html) writePage(request.html, report);
  request.write(request.json ? `${jsonLine(report)}\n` : renderText(report));
}
