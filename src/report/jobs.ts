/** Groups trials into jobs, sums them up, and compares jobs task by task. */
import { basename } from "node:path";
import { IS_MODELS_DOING, type Job, type Summary, type TaskComparison, type Trial } from "./data.ts";
import { countBy, groupBy } from "./groups.ts";
import type { Reading } from "./trial.ts";

/** What failed a trial, where that was not the model. */
function otherCulprit({ passed, ending, reward }: Trial): (keyof Summary["notTheModels"])[] {
  if (passed !== false) return [];
  if (!IS_MODELS_DOING[ending]) return [ending];
  return ending === "finished" && reward === null ? ["verifier error"] : [];
}

function summarise(trials: Trial[]): Summary {
  const graded = trials.filter((trial) => trial.passed !== null).length;
  const passed = trials.filter((trial) => trial.passed).length;
  const culprits = trials.flatMap(otherCulprit);
  return {
    trials: trials.length,
    graded,
    passed,
    passRate: graded > 0 ? passed / graded : null,
    endings: countBy(trials.map((trial) => trial.ending)),
    failuresNotTheModels: culprits.length,
    notTheModels: countBy(culprits),
  };
}

/** One Harbor job may run several agents or models, whose pass rates must not be mixed. */
function jobsInFolder(path: string, name: string, readings: Reading[]): Job[] {
  const agents = [...new Set(readings.map((reading) => reading.agent))].filter(Boolean);
  const isMixed = agents.length > 1;
  return [...groupBy(readings, ({ agent }) => (isMixed ? agent : (agents[0] ?? null)))].map(([agent, members]) => {
    const trials = members.map((reading) => reading.trial);
    return { name: isMixed && agent ? `${name} (${agent})` : name, path, agent, summary: summarise(trials), trials };
  });
}

export function groupIntoJobs(readings: Reading[]): Job[] {
  const folders = groupBy(readings, (reading) => reading.source.folder);
  const namesakes = groupBy([...folders.keys()], (folder) => basename(folder));
  return [...folders].flatMap(([folder, members]) =>
    jobsInFolder(folder, (namesakes.get(basename(folder))?.length === 1 && basename(folder)) || folder, members),
  );
}

export function compare(jobs: Job[]): TaskComparison[] {
  const trialsByTask = jobs.map((job) => groupBy(job.trials, (trial) => trial.task));
  const tasks = new Set(trialsByTask.flatMap((byTask) => [...byTask.keys()]).filter((task) => task !== null));
  const rows = [...tasks].sort().map((task) => ({
    task,
    jobs: trialsByTask.map((byTask) => byTask.get(task)).map((trials) => (trials ? summarise(trials) : null)),
  }));
  return rows.some((row) => row.jobs.filter(Boolean).length > 1) ? rows : [];
}
