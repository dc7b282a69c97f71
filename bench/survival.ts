/** The benchmark's second mode: which runners get through the context scenarios, and at what cost. */
import { startScriptedServer } from "../scripts/scripted/server.ts";
import {
  CONTEXT_SCENARIOS,
  CONTEXT_TASK,
  type ContextScenario,
  FINAL_ANSWER,
  type ScenarioFigures,
  scenarioFigures,
  withoutCuts,
} from "./context-scenarios.ts";
import { type Job, launch } from "./launch.ts";
import { literal, table } from "./markdown.ts";
import { HEADLESS, NEW_PI, type Runner } from "./runners.ts";

interface Entrant {
  label: string;
  runner: Runner;
  settings?: (window: number) => object;
}

interface Attempt extends ScenarioFigures {
  ending: string;
}

/** pi's defaults, 16,384 and 20,000, are together more than a 32,768 window. */
const tunedTo = (window: number): object => ({
  compaction: { reserveTokens: window / 4, keepRecentTokens: window / 8 },
});

/** pi's own back-off would spend minutes on the failing summaries, and come to the same end. */
const SHORT_BACK_OFF = { retry: { baseDelayMs: 5 } };

const LEGEND = `A scripted model, counted with Qwen3's tokenizer. The window is 32,768 unless the scenario names another.
Every runner has \`retry.baseDelayMs\` at ${SHORT_BACK_OFF.retry.baseDelayMs}, which only shortens waits.

- Tuned: \`reserveTokens\` is a quarter of the declared window, and \`keepRecentTokens\` an eighth.
- Task kept: every request held it word for word. The scripted summary never quotes the task; a real model's might.
- Processed: prompt tokens outside the server's prefix cache, as a multiple of the same runner's when it never cuts.`;

const entrantsFor = (runner: Runner): Entrant[] => [
  { label: runner.label, runner },
  ...(runner === NEW_PI ? [{ label: `${runner.label}, tuned`, runner, settings: tunedTo }] : []),
];

async function attempt(scenario: ContextScenario, runner: Runner, more: Partial<Job>): Promise<Attempt> {
  const server = await startScriptedServer(scenario.server);
  try {
    const { files, model } = scenario;
    const job = { url: server.url, model, files, task: CONTEXT_TASK, finalAnswer: FINAL_ANSWER, ...more };
    const { succeeded, ending } = await launch(runner, job);
    const figures = scenarioFigures(scenario, server.requests);
    return { ...figures, finished: figures.finished && succeeded, ending };
  } finally {
    await server.close();
  }
}

async function relativeProcessing(scenario: ContextScenario, runner: Runner, run: Attempt): Promise<string> {
  if (!scenario.mostProcessing || !run.finished) return "";
  const uncut = await attempt(withoutCuts(scenario), runner, { env: { COMPACT_AT_TOKENS: "0" } });
  return uncut.finished ? `${(run.processed / uncut.processed).toFixed(2)}×` : "the uncut run failed";
}

const describeEnd = ({ finished, steps, ending }: Attempt, scenario: ContextScenario): string =>
  finished ? "yes" : `**no**: ${steps} of ${scenario.server.script.length} steps, ${literal(ending)}`;

export async function compareSurvival(runners: Runner[]): Promise<void> {
  const tallies = runners.flatMap(entrantsFor).map((entrant) => ({ ...entrant, runs: [] as Attempt[] }));
  const rows: string[][] = [];
  for (const scenario of CONTEXT_SCENARIOS) {
    console.error(scenario.name);
    for (const [index, { label, runner, settings, runs }] of tallies.entries()) {
      const run = await attempt(scenario, runner, {
        settings: { ...SHORT_BACK_OFF, ...settings?.(scenario.model.contextWindow) },
      });
      runs.push(run);
      rows.push([
        index === 0 ? scenario.name : "",
        label,
        describeEnd(run, scenario),
        String(run.refusals),
        run.keptTask ? "yes" : "no",
        String(run.summaryCalls),
        await relativeProcessing(scenario, runner, run),
      ]);
      if (runner === HEADLESS && !run.finished) process.exitCode = 1;
    }
  }

  const totals = tallies.map(({ label, runs }) => {
    const finished = runs.filter((run) => run.finished);
    const intact = finished.filter((run) => run.keptTask);
    return [label, `${finished.length} of ${runs.length}`, `${intact.length} of ${runs.length}`];
  });
  console.log(`${LEGEND}\n\n${table(["runner", "finished", "finished with the task kept"], totals)}\n`);
  console.log(table(["scenario", "runner", "finished", "refused", "task kept", "summary calls", "processed"], rows));
}
