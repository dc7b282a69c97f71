/** Reads one run into its row of the report. */

import { basename, dirname, join } from "node:path";
import type { Skipped, Trial } from "../../shapes/report.ts";
import { messageOf } from "../../util/errors.ts";
import { sumOf } from "../../util/groups.ts";
import { shellWord } from "../text/escape.ts";
import { blameOf, HARBOR_TIMEOUT, trialCounts, verdictOf } from "./ending.ts";
import { numberOf } from "./fields.ts";
import type { Source } from "./find.ts";
import {
  agentFolders,
  type HarborResult,
  isRegularFile,
  logsIn,
  NO_RESULT,
  readResult,
  type Setup,
  TRAJECTORY,
} from "./harbor.ts";
import { LoggedRun } from "./history.ts";
import { readLog } from "./records.ts";
import { signsIn } from "./signs.ts";
import { Story } from "./story.ts";
import { readTrajectory } from "./trajectory.ts";
import { readVerifier, type VerifierWords } from "./verifier.ts";

/** Harbor's verifiers write 1 for a pass; less is partial credit. */
const PASSING_REWARD = 1;
/** A suite of hundreds may fail whole. `--turns` names them all. */
const MOST_FAILED_TESTS = 20;
const NO_VERIFIER: VerifierWords = { tests: null, failedTests: [], lastLines: [] };

export interface Reading {
  source: Source;
  setup: Setup | null;
  trial: Trial;
  /** False where the source holds no trace of a run. */
  isRun: boolean;
  verifier: VerifierWords;
  voidedBy: HarborResult["voidedBy"];
}

/** For each run of the agent, the logs to try. */
export function candidateLogs({ kind, path }: Source, result: HarborResult, warnings: string[]): string[][] {
  if (kind === "file") return [[path]];
  return (kind === "agent" ? [path] : agentFolders(path, result)).map((folder) => logsIn(folder, warnings));
}

function hasPassed({ reward, exception }: HarborResult): boolean | null {
  if (reward !== null) return reward >= PASSING_REWARD;
  return exception ? false : null;
}

const noneSkipped = (): Skipped => ({ textLines: 0, brokenLines: 0, oversizedLines: 0, tornLastLines: 0 });

/** Only the session says what the cuts of stock pi or of an earlier release removed, and where a killed run's time went. */
async function completeFrom(session: string, run: LoggedRun, onRead: (bytes: number) => void): Promise<void> {
  const { story, clock, wasKilled } = run;
  if (!wasKilled && story.cuts.every(({ removed }) => removed)) return;
  const saved = new LoggedRun();
  await readLog(session, saved, noneSkipped(), onRead);
  story.learnCutsFrom(saved.story);
  if (wasKilled) Object.assign(clock.spent, saved.clock.spent);
}

function trajectoriesOf({ kind, path }: Source, result: HarborResult, warnings: string[]): string[] {
  if (kind === "file") return /trajectory.*\.json$/.test(basename(path)) ? [path] : [];
  const folders = kind === "agent" ? [path] : agentFolders(path, result);
  return folders.map((folder) => join(folder, TRAJECTORY)).filter((file) => isRegularFile(file, warnings));
}

/** Few agents mark their cuts, so a trajectory with none may still have had some, unless the agent counted them for Harbor. */
function unknownsOfTrajectory(run: LoggedRun, { metadata }: HarborResult): Partial<Trial> {
  const knowsCuts = run.prunes + run.compactions > 0 || metadata.some((told) => told.summarization_count === 0);
  const requests = metadata.flatMap(({ api_request_times_msec: times }) => (Array.isArray(times) ? times : []));
  return {
    ...(knowsCuts ? {} : { prunes: null, compactions: null, signs: null }),
    retries: null,
    toolCalls: run.toolCalls || null,
    toolErrors: null,
    cutOffReplies: null,
    timeSpent: requests.length > 0 ? { requests: sumOf(requests, numberOf) / 1000 } : {},
  };
}

function commandsFor({ kind, path, folder, name }: Source, run: LoggedRun, { steps }: HarborResult): Trial["commands"] {
  const turns = run.recognised ? `pi-headless --report ${shellWord(path)} --turns` : null;
  if (kind !== "trial") {
    const replay = kind === "file" && run.isSession ? `pi-headless -p --replay ${shellWord(path)}` : null;
    return { turns, replay, view: null, viewAddress: null };
  }
  // Harbor keeps the name in the trial's config, so each replay needs a folder of its own.
  const start = `harbor trial start -c ${shellWord(join(path, "config.json"))} --trials-dir replays/$RANDOM`;
  const uncut = run.prunes + run.compactions > 0 ? ["replay_turns=first-cut", "compact_at_tokens=0"] : [];
  const options = [`replay=${shellWord(path)}`, ...uncut].map((option) => ` --agent-kwarg ${option}`);
  return {
    turns,
    replay: run.ours && steps.length === 0 ? start + options.join("") : null,
    view: `harbor view ${shellWord(dirname(folder))}`,
    viewAddress: `http://127.0.0.1:8080/jobs/${encodeURIComponent(basename(folder))}/trials/${encodeURIComponent(name)}`,
  };
}

/** Fills `story`, which a report on many trials does not keep. */
export async function readTrial(
  source: Source,
  onRead: (bytes: number) => void,
  story = new Story(),
): Promise<Reading> {
  const result = source.kind === "trial" ? readResult(source.path) : NO_RESULT;
  const history = new LoggedRun(story);
  const skipped = noneSkipped();
  const logs: string[] = [];
  const warnings = [...result.warnings];
  let verifier = NO_VERIFIER;
  try {
    const trajectories = trajectoriesOf(source, result, warnings);
    const isNamed = source.kind === "file" && trajectories.length > 0;
    for (const candidates of isNamed ? [] : candidateLogs(source, result, warnings)) {
      for (const log of candidates) {
        logs.push(log);
        await readLog(log, history, skipped, onRead);
        if (result.seconds === null) history.clock.seeEndOfFile(log);
        if (history.recognised) break;
      }
      const session = candidates.at(-1);
      if (session && !logs.includes(session)) await completeFrom(session, history, onRead);
    }
    for (const trajectory of history.recognised ? [] : trajectories) {
      logs.push(trajectory);
      readTrajectory(trajectory, history, warnings);
    }
    const lastStep = result.steps.slice(-1).map((step) => join("steps", step));
    if (hasPassed(result) === false) verifier = readVerifier(join(source.path, ...lastStep, "verifier"));
  } catch (error) {
    warnings.push(`cannot be read: ${messageOf(error)}`);
  }

  history.close();

  const { context, clock, spending, tail } = history;
  const { tokens } = spending;
  const replayedTurns = story.turns.filter((turn) => turn.replayed).length;
  const isFree = replayedTurns > 0 && replayedTurns === context.length && tokens.total === 0;
  const trial: Trial = {
    name: source.name,
    task: result.task,
    path: source.path,
    logs,
    reward: result.reward,
    passed: hasPassed(result),
    counts: trialCounts(result, tail.settled),
    blame: blameOf(tail.settled),
    ...verdictOf(history, result),
    exception: result.exception,
    reason: tail.settled?.reason ?? null,
    failure: tail.settled?.failure || null,
    engine: history.engine,
    seconds: result.seconds ?? clock.seconds,
    secondsAtLeast: result.seconds === null && clock.lacksEnd,
    outOfTime: result.exception === HARBOR_TIMEOUT || tail.settled?.reason === "deadline",
    timeSpent: clock.spent,
    turns: context.length,
    replayedTurns,
    peakContext: context.reduce<number>((peak, size) => Math.max(peak, size ?? 0), 0),
    prunes: history.prunes,
    compactions: history.compactions,
    signs: signsIn(story),
    retries: history.retries,
    toolCalls: history.toolCalls,
    toolErrors: history.toolErrors,
    cutOffReplies: history.cutOffReplies,
    interventions: Object.fromEntries(history.interventions),
    tokens,
    tokensKnown: tokens.total > 0 || context.length === replayedTurns,
    estimated: spending.estimated,
    cacheShare: spending.cacheShare,
    ...(isFree ? { cost: 0, costKnown: true } : spending.price(result.cost)),
    window: history.window,
    windowAssumed: history.windowAssumed,
    ceiling: history.ceiling,
    context,
    marks: history.marks,
    tests: verifier.tests,
    failedTests: verifier.failedTests.slice(0, MOST_FAILED_TESTS),
    loss: null,
    commands: commandsFor(source, history, result),
    skipped,
    warnings,
    ...(history.isTrajectory ? unknownsOfTrajectory(history, result) : {}),
  };
  const failedToStart = source.kind !== "file" && (result.exception !== null || history.lastWords !== "");
  return {
    source,
    setup: result.setup,
    trial,
    isRun: history.recognised || failedToStart || result.reward !== null,
    voidedBy: result.voidedBy,
    verifier,
  };
}
