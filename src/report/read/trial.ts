/** Reads one run into its row of the report. */

import type { Skipped, Trial } from "../../shapes/report.ts";
import { messageOf } from "../../util/errors.ts";
import { blameOf, HARBOR_TIMEOUT, trialCounts, verdictOf } from "./ending.ts";
import type { Source } from "./find.ts";
import { agentFolders, type HarborResult, logsIn, NO_RESULT, readResult, type Setup } from "./harbor.ts";
import { LoggedRun } from "./history.ts";
import { readLog } from "./records.ts";
import { signsIn } from "./signs.ts";
import { Story } from "./story.ts";

/** Harbor's verifiers write 1 for a pass; less is partial credit. */
const PASSING_REWARD = 1;

export interface Reading {
  source: Source;
  setup: Setup | null;
  trial: Trial;
  /** False where the source holds no trace of a run. */
  isRun: boolean;
  /** Of a multi-step trial. */
  lastStep: string | undefined;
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
  try {
    for (const candidates of candidateLogs(source, result, warnings)) {
      for (const log of candidates) {
        logs.push(log);
        await readLog(log, history, skipped, onRead);
        if (result.seconds === null) history.clock.seeEndOfFile(log);
        if (history.recognised) break;
      }
      const session = candidates.at(-1);
      if (session && !logs.includes(session)) await completeFrom(session, history, onRead);
    }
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
    interventions: Object.fromEntries(history.interventions),
    tokens,
    estimated: spending.estimated,
    cacheShare: spending.cacheShare,
    ...(isFree ? { cost: 0, costKnown: true } : spending.price(result.cost)),
    window: history.window,
    windowAssumed: history.windowAssumed,
    ceiling: history.ceiling,
    context,
    marks: history.marks,
    skipped,
    warnings,
  };
  const failedToStart = source.kind !== "file" && (result.exception !== null || history.lastWords !== "");
  return {
    source,
    setup: result.setup,
    trial,
    isRun: history.recognised || failedToStart,
    voidedBy: result.voidedBy,
    lastStep: result.steps.at(-1),
  };
}
