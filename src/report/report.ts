/** `--report`: find the runs, read each, then print the table and write the page. */

import type { Options } from "../config/options.ts";
import { keepSecretVariables } from "../keys/secrets.ts";
import { drained } from "../output/streams.ts";
import type { Report } from "../shapes/report.ts";
import { UsageError } from "../util/errors.ts";
import { checkPagePath, writePage } from "./html.ts";
import { findSources, nothingToRead, type Source } from "./read/find.ts";
import { Story } from "./read/story.ts";
import { type Reading, readTrial } from "./read/trial.ts";
import type { Asked } from "./requests.ts";
import { differences } from "./statistics/differences.ts";
import { compare, groupIntoJobs } from "./statistics/jobs.ts";
import { lossesOf } from "./statistics/losses.ts";
import { jsonLine, printable } from "./text/escape.ts";
import { renderText, reportSections, startProgress } from "./text/terminal.ts";
import { tell, tellingSections } from "./turns.ts";

export interface ReportRequest {
  paths: string[];
  json: boolean;
  html: string | undefined;
  turns: boolean;
  allTrials: boolean;
  showRequest: Asked | undefined;
  forSamples: Pick<Options, "samples" | "minReward" | "summaries">;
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
  const losses = lossesOf(jobs.flatMap(({ trials }) => trials));
  return { jobs, losses, comparison: compare(jobs), differences: differences(grouped), warnings };
}

function onlySource({ paths, html, turns, showRequest }: ReportRequest): Source {
  const flag = turns ? "--turns" : "--show-request";
  const other = html ? "--html" : turns && showRequest && "--show-request";
  if (other) throw new UsageError(`${flag} cannot be combined with ${other}`);
  const [source, another] = paths.flatMap((path) => findSources(path, []));
  if (!source) throw nothingToRead(paths.join(" "), undefined);
  if (another)
    throw new UsageError(printable(`${flag} takes only one trial, session or transcript, such as ${source.path}`));
  return source;
}

async function tellTurns(source: Source, { json, write }: ReportRequest): Promise<void> {
  const story = new Story(true);
  const reading = await readTrial(source, () => {}, story);
  if (!reading.isRun) throw nothingToRead(source.path, reading.trial.warnings[0]);
  const telling = tell(reading, story);
  write(
    json
      ? `${jsonLine(telling)}
`
      : renderText(tellingSections(telling)),
  );
}

async function showRequests(source: Source, asked: Asked, { json, write }: ReportRequest): Promise<void> {
  const { shownRequests } = await import("./requests.ts");
  for await (const text of shownRequests(source, asked, json)) {
    write(text);
    await drained();
  }
}

export async function runReport(request: ReportRequest): Promise<void> {
  if (request.paths.length === 0) {
    throw new UsageError("--report needs a path: a Harbor job or trial folder, a transcript or a session file");
  }
  keepSecretVariables(process.env);
  if (request.forSamples.samples) {
    const other =
      (request.html && "--html") || (request.turns && "--turns") || (request.showRequest && "--show-request");
    if (other) throw new UsageError(`--samples cannot be combined with ${other}`);
    return (await import("./samples.ts")).exportSamples(request.forSamples, request);
  }
  if (request.showRequest) return showRequests(onlySource(request), request.showRequest, request);
  if (request.turns) return tellTurns(onlySource(request), request);
  if (request.html) checkPagePath(request.html);
  const report = await buildReport(request);
  if (request.html) writePage(request.html, report);
  request.write(request.json ? `${jsonLine(report)}\n` : renderText(reportSections(report, request.allTrials)));
}
