/** The benchmark's tables of context scenarios: which runners get through them, and what a caching server pays. */
import { modelsFor, startScriptedServer } from "../scripts/scripted/server.ts";
import {
  CONTEXT_TASK,
  type ContextScenario,
  FINAL_ANSWER,
  processedIn,
  SCENARIOS,
  type ScenarioFigures,
  scenarioFigures,
  withoutCuts,
} from "./context-scenarios.ts";
import { type Job, launch } from "./launch.ts";
import { grouped, table } from "./markdown.ts";
import { isOurs, NEW_PI, OLD_PI, type Runner } from "./runners.ts";

interface Entrant extends Runner {
  settings?: (window: number) => object;
}

interface Attempt extends ScenarioFigures {
  /** Tokens processed for `--continue` afterwards, where that was asked for and answered. */
  resumed?: number;
}

/** pi's defaults, 16,384 and 20,000, are together more than a 32,768 window. */
const TUNED_PI: Entrant = {
  ...NEW_PI,
  label: `${NEW_PI.label}, tuned`,
  settings: (window) => ({ compaction: { reserveTokens: window / 4, keepRecentTokens: window / 8 } }),
};

/** pi's own back-off would spend minutes on the failing summaries, and come to the same end. */
const SHORT_BACK_OFF = { retry: { baseDelayMs: 5 } };

async function attempt(scenario: ContextScenario, entrant: Entrant, env = {}, resume = false): Promise<Attempt> {
  const server = await startScriptedServer(scenario.server);
  let [firstRun, resumed]: (number | undefined)[] = [];
  const afterwards: Job["afterwards"] = async (again) => {
    firstRun = server.requests.length;
    await again(["--continue", "go on"]);
    const requests = server.requests.slice(firstRun);
    if (requests.at(-1)?.completionTokens) resumed = processedIn(requests);
  };
  try {
    const { succeeded } = await launch(entrant, {
      models: modelsFor(server.url, scenario.model),
      model: "scripted/model",
      files: scenario.files,
      task: CONTEXT_TASK,
      finalAnswer: FINAL_ANSWER,
      settings: { ...SHORT_BACK_OFF, ...entrant.settings?.(scenario.model.contextWindow) },
      env,
      afterwards: resume ? afterwards : undefined,
    });
    const figures = scenarioFigures(scenario, server.requests.slice(0, firstRun));
    const finished = figures.finished && succeeded;
    if (isOurs(entrant) && !finished) process.exitCode = 1;
    return { ...figures, finished, resumed };
  } finally {
    await server.close();
  }
}

const stoppedAt = ({ steps }: Attempt, { server }: ContextScenario): string =>
  `**${steps} of ${server.script.length} steps**`;

export async function compareSurvival(runners: Runner[]): Promise<void> {
  const entrants = runners.flatMap((runner) => (runner === NEW_PI ? [runner, TUNED_PI] : runner));
  const rows: string[][] = [];
  for (const scenario of Object.values(SCENARIOS)) {
    console.error(scenario.name);
    const row = [scenario.name];
    for (const entrant of entrants) {
      const run = await attempt(scenario, entrant);
      row.push(run.finished ? (run.keptTask ? "yes" : "yes, task lost") : stoppedAt(run, scenario));
    }
    rows.push(row);
  }
  console.log(`${table(["finished", ...entrants.map(({ label }) => label)], rows)}\n`);
}

/** One entrant's column: a cell for each scenario, then one for resuming the first. */
async function processingCells(scenarios: ContextScenario[], entrant: Entrant): Promise<string[]> {
  console.error(`tokens processed for ${entrant.label}`);
  const uncutRuns = new Map<unknown, Attempt>();
  const cells: string[] = [];
  let resumed: number | undefined;
  for (const scenario of scenarios) {
    const run = await attempt(scenario, entrant, {}, scenario === scenarios[0]);
    resumed ??= run.resumed;
    const uncut =
      uncutRuns.get(scenario.steps) ?? (await attempt(withoutCuts(scenario), entrant, { COMPACT_AT_TOKENS: "0" }));
    uncutRuns.set(scenario.steps, uncut);
    const ratio = uncut.finished ? `${(run.processed / uncut.processed).toFixed(2)}×` : "the uncut run failed";
    cells.push(run.finished ? `${grouped(run.processed)} (${ratio})` : stoppedAt(run, scenario));
  }
  return [...cells, resumed === undefined ? "**failed**" : grouped(resumed)];
}

/** pi 0.73.1 finishes none of these, and the newer pi needs tuning to. */
export async function compareProcessing(runners: Runner[]): Promise<void> {
  const entrants = runners.flatMap((runner) => (runner === NEW_PI ? TUNED_PI : runner === OLD_PI ? [] : runner));
  const { logs, largeLogs, prose, coding, roomyCoding } = SCENARIOS;
  const scenarios = [logs, largeLogs, prose, coding, roomyCoding];
  const columns: string[][] = [];
  for (const entrant of entrants) columns.push(await processingCells(scenarios, entrant));
  const names = [...scenarios.map(({ name }) => name), '`--continue "go on"` after the 4 KB logs'];
  const rows = names.map((name, row) => [name, ...columns.map((cells) => cells[row] as string)]);
  console.log(`${table(["processed tokens", ...entrants.map(({ label }) => label)], rows)}\n`);
}
