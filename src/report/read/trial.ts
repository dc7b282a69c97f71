/** Reads one run into its row of the report. */

import { basename, dirname, join } from "node:path";
import { isatty } from "node:tty";
import { writeProgress } from "../../output/streams.ts";
import type { Trial } from "../../shapes/report.ts";
import { messageOf } from "../../util/errors.ts";
import { sumOf } from "../../util/groups.ts";
import { shellWord } from "../../util/text.ts";
import { startProgress } from "../text/terminal.ts";
import { blameOf, HARBOR_TIMEOUT, trialCounts, verdictOf } from "./ending.ts";
import { numberOf } from "./fields.ts";
import {
  agentFolders,
  type HarborResult,
  isRegularFile,
  logsIn,
  readResult,
  type Source,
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

export type Reading = Awaited<ReturnType<typeof readTrial>>;

function hasPassed({ reward, exception }: HarborResult): boolean | null {
  if (reward !== null) return reward >= PASSING_REWARD;
  return exception ? false : null;
}

/** Only the session says what the cuts of stock pi or of an earlier release removed, and where a killed run's time went. */
async function completeFrom(session: string, run: LoggedRun, onRead: (bytes: number) => void): Promise<void> {
  const { story, clock, wasKilled } = run;
  if (!wasKilled && story.cuts.every(({ removed }) => removed)) return;
  const saved = new LoggedRun();
  await readLog(session, saved, onRead);
  story.learnCutsFrom(saved.story);
  if (wasKilled) Object.assign(clock.spent, saved.clock.spent);
}

/** Reads each step's best log into `run`, or else the agent's trajectories. */
async function readLogs(source: Source, result: HarborResult, run: LoggedRun, onRead: (bytes: number) => void) {
  const { kind, path, name } = source;
  const { warnings } = result;
  const folders = agentFolders(source, result);
  const isNamed = kind === "file" && /trajectory.*\.json$/.test(name);
  const inFolders = folders.map((folder) => join(folder, TRAJECTORY)).filter((file) => isRegularFile(file, warnings));
  for (const candidates of kind === "file" && !isNamed ? [[path]] : folders.map((each) => logsIn(each, warnings))) {
    for (const log of candidates) {
      run.logs.push(log);
      await readLog(log, run, onRead);
      if (result.seconds === null) run.clock.seeEndOfFile(log);
      if (run.recognised) break;
    }
    const session = candidates.at(-1);
    if (session && !run.logs.includes(session)) await completeFrom(session, run, onRead);
  }
  for (const trajectory of run.recognised ? [] : isNamed ? [path] : inFolders) {
    run.logs.push(trajectory);
    readTrajectory(trajectory, run, warnings);
  }
}

/** Few agents mark their cuts, so a trajectory with none may still have had some, unless the agent counted them for Harbor. */
function unknownsOfTrajectory({ marks, toolCalls }: Trial, { metadata }: HarborResult): Partial<Trial> {
  const knowsCuts = marks.length > 0 || metadata.some((told) => told.summarization_count === 0);
  const requests = metadata.flatMap(({ api_request_times_msec: times }) => (Array.isArray(times) ? times : []));
  return {
    ...(knowsCuts ? {} : { prunes: null, compactions: null, signs: null }),
    retries: null,
    toolCalls: toolCalls || null,
    toolErrors: null,
    cutOffReplies: null,
    timeSpent: requests.length > 0 ? { requests: sumOf(requests, numberOf) / 1000 } : {},
  };
}

function commandsFor({ kind, path, name }: Source, run: LoggedRun, { steps }: HarborResult): Trial["commands"] {
  const turns = run.recognised ? `pi-headless --report ${shellWord(path)} --turns` : null;
  if (kind !== "trial") {
    const replay = kind === "file" && run.isSession ? `pi-headless -p --replay ${shellWord(path)}` : null;
    return { turns, replay, view: null, viewAddress: null };
  }
  const folder = dirname(path);
  // Harbor keeps the name in the trial's config, so each replay needs a folder of its own.
  const start = `harbor trial start -c ${shellWord(join(path, "config.json"))} --trials-dir replays/$RANDOM`;
  const uncut = run.story.cuts.length > 0 ? ["replay_turns=first-cut", "compact_at_tokens=0"] : [];
  const options = [`replay=${shellWord(path)}`, ...uncut].map((option) => ` --agent-kwarg ${option}`);
  return {
    turns,
    replay: run.ours && steps.length === 0 ? start + options.join("") : null,
    view: `harbor view ${shellWord(dirname(folder))}`,
    viewAddress: `http://127.0.0.1:8080/jobs/${encodeURIComponent(basename(folder))}/trials/${encodeURIComponent(name)}`,
  };
}

/** Fills `story`, which a report on many trials does not keep. */
export async function readTrial(source: Source, onRead: (bytes: number) => void, story = new Story()) {
  const result = readResult(source);
  const history = new LoggedRun(story);
  const { warnings } = result;
  let verifier = NO_VERIFIER;
  try {
    await readLogs(source, result, history, onRead);
    const lastStep = result.steps.slice(-1).map((step) => join("steps", step));
    if (hasPassed(result) === false) verifier = await readVerifier(join(source.path, ...lastStep, "verifier"));
  } catch (error) {
    warnings.push(`cannot be read: ${messageOf(error)}`);
  }
  history.endRun();

  const { logs, skipped, clock, spending, tail } = history;
  const { tokens } = spending;
  const context = story.turns.map((turn) => turn.tokens);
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
    prunes: story.cuts.filter(({ kind }) => kind === "prune").length,
    compactions: story.cuts.filter(({ kind }) => kind === "compaction").length,
    signs: signsIn(story),
    retries: history.retries,
    toolCalls: sumOf(story.turns, ({ calls }) => calls.length),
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
  };
  if (history.isTrajectory) Object.assign(trial, unknownsOfTrajectory(trial, result));
  const failedToStart = source.kind !== "file" && (result.exception !== null || history.lastWords !== "");
  // False where the source holds no trace of a run.
  const isRun = history.recognised || failedToStart || result.reward !== null;
  return { source, trial, isRun, verifier, setup: result.setup, voidedBy: result.voidedBy };
}

/** Each path once, so that a trial given beside its own job counts once. A terminal is shown the progress. */
export async function* readTrials(sources: Source[]): AsyncGenerator<Reading> {
  const byPath = new Map(sources.map((source) => [source.path, source]));
  const progress = startProgress(byPath.size, isatty(2) ? writeProgress : undefined);
  try {
    for (const source of byPath.values()) {
      yield await readTrial(source, progress.read);
      progress.nextTrial();
    }
  } finally {
    progress.clear();
  }
}
