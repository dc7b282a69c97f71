/** `--report`: find the runs, read each, then print the table and write the page. */
import type { CommandLine } from "../config/command-line.ts";
import { flagName } from "../config/options.ts";
import { writeOut } from "../output/streams.ts";
import type { Report } from "../shapes/report.ts";
import { UsageError } from "../util/errors.ts";
import { checkPagePath, writePage } from "./html.ts";
import { findSources, nothingToRead } from "./read/find.ts";
import type { Source } from "./read/harbor.ts";
import { type Reading, readTrials } from "./read/trial.ts";
import { differences } from "./statistics/differences.ts";
import { compare, groupIntoJobs } from "./statistics/jobs.ts";
import { lossesOf } from "./statistics/losses.ts";
import { jsonLine, printable } from "./text/escape.ts";
import { renderText, reportSections } from "./text/terminal.ts";
import { tell, tellingSections } from "./turns.ts";

/** Each asks for a different kind of report. */
const KINDS = ["samples", "turns", "showRequest", "html"] as const;

async function buildReport(paths: string[]): Promise<Report> {
  const warnings: string[] = [];
  const found = paths.map((given) => ({ given, sources: findSources(given, warnings) }));
  const readings = new Map<string, Reading>();
  for await (const reading of readTrials(found.flatMap(({ sources }) => sources)))
    readings.set(reading.source.path, reading);
  for (const { given, sources } of found) {
    const own = sources.flatMap(({ path }) => readings.get(path) ?? []);
    if (own.some((reading) => reading.isRun)) continue;
    throw nothingToRead(given, own.flatMap(({ trial }) => trial.warnings.map((text) => `${trial.path}: ${text}`))[0]);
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

function onlySource(paths: string[], flag: string): Source {
  const [source, another] = paths.flatMap((path) => findSources(path, []));
  if (!source) throw nothingToRead(paths.join(" "));
  if (another)
    throw new UsageError(printable(`${flag} takes only one trial, session or transcript, such as ${source.path}`));
  return source;
}

export async function runReport({ flags, options, messages, files, extensionFlags }: CommandLine): Promise<void> {
  const paths = [...messages, ...files.map((file) => `@${file}`)];
  const json = flags.mode === "json";
  const [unknown] = extensionFlags.keys();
  const [kind = "", other] = KINDS.filter((name) => options[name]).map((name) => `--${flagName(name)}`);
  if (unknown !== undefined) throw new UsageError(`Unknown option: --${unknown}. --help lists the options`);
  if (paths.length === 0) {
    throw new UsageError("--report needs a path: a Harbor job or trial folder, a transcript or a session file");
  }
  if (other) throw new UsageError(`${kind} cannot be combined with ${other}`);

  if (options.samples) return (await import("./samples.ts")).exportSamples(paths, options, json);
  if (options.showRequest) {
    return (await import("./requests.ts")).showRequests(onlySource(paths, kind), options.showRequest, json);
  }
  if (options.turns) {
    const telling = await tell(onlySource(paths, kind));
    return writeOut(json ? `${jsonLine(telling)}\n` : renderText(tellingSections(telling)));
  }
  if (options.html) checkPagePath(options.html);
  const report = await buildReport(paths);
  if (options.html) writePage(options.html, report);
  writeOut(json ? `${jsonLine(report)}\n` : renderText(reportSections(report, options.allTrials)));
}
