/** Groups trials into jobs, and lays the jobs side by side for each task. */

import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Job, Report } from "../../shapes/report.ts";
import { groupBy } from "../../util/groups.ts";
import { shellWord } from "../../util/text.ts";
import type { Agent, Setup } from "../read/harbor.ts";
import type { Reading } from "../read/trial.ts";
import { byName } from "../text/format.ts";
import { lossesOf, lossOf } from "./losses.ts";
import { isLeftOut, summarise } from "./summary.ts";

/** A job with what its trials were run with, which may hold secrets and so is no part of the report. */
export interface JobWithSetups {
  job: Job;
  setups: Setup[];
}

const labelOf = ({ name, version, model }: Agent): string | null =>
  [`${name} ${version}`.trim(), model].filter(Boolean).join(", ") || null;

/** A trial that fails before its agent is installed has no version, and must still count against its job. */
function agentLabels(readings: Reading[]): (reading: Reading) => string | null {
  const keyOf = ({ name, model }: Agent): string => `${name}\n${model}`;
  const versioned = readings.flatMap(({ setup }) => (setup?.agent.version ? [setup.agent] : []));
  const installed = groupBy(versioned, keyOf);
  return ({ setup }) => {
    if (!setup) return null;
    const { agent } = setup;
    return labelOf(agent.version ? agent : (installed.get(keyOf(agent))?.[0] ?? agent));
  };
}

/** Harbor runs again the trials whose folders are gone. Its -f removes those with an exception, whether they count or not. */
function rerunCommand(folder: string, readings: Reading[]): string | null {
  const leftOut = readings.filter(({ trial }) => isLeftOut(trial));
  if (leftOut.length === 0 || !existsSync(join(folder, "config.json"))) return null;
  const types = new Set(leftOut.flatMap(({ voidedBy }) => voidedBy ?? []));
  const filters = [...types].map((type) => ` -f ${shellWord(type)}`);
  const others = leftOut.filter(({ voidedBy }) => !voidedBy).map(({ trial }) => shellWord(trial.path));
  const removal = others.length > 0 ? `rm -r ${others.join(" ")} && ` : "";
  return `${removal}harbor job resume -p ${shellWord(folder)}${filters.join("")}`;
}

/** One Harbor job may run several agents or models, whose pass rates must not be mixed. */
function jobsInFolder(path: string, folderName: string, readings: Reading[]): JobWithSetups[] {
  const agentOf = agentLabels(readings);
  const agents = [...new Set(readings.map(agentOf))].filter(Boolean);
  const isMixed = agents.length > 1;
  return [...groupBy(readings, isMixed ? agentOf : () => agents[0] ?? null)].map(([agent, members]) => {
    const trials = members.map(({ trial }) => ({ ...trial, loss: lossOf(trial) }));
    const name = isMixed && agent ? `${folderName} (${agent})` : folderName;
    const setups = members.flatMap((reading) => reading.setup ?? []);
    const [summary, rerun, losses] = [summarise(trials), rerunCommand(path, members), lossesOf(trials)];
    return { job: { name, path, agent, summary, rerun, losses, trials }, setups };
  });
}

export function groupIntoJobs(readings: Reading[]): JobWithSetups[] {
  const folders = groupBy(readings, ({ source }) => dirname(source.path));
  const namesakes = groupBy([...folders.keys()], (folder) => basename(folder));
  return [...folders].flatMap(([folder, members]) =>
    jobsInFolder(folder, (namesakes.get(basename(folder))?.length === 1 && basename(folder)) || folder, members),
  );
}

export function compare(jobs: Job[]): Report["comparison"] {
  const trialsByTask = jobs.map((job) => groupBy(job.trials, (trial) => trial.task));
  const tasks = new Set(trialsByTask.flatMap((byTask) => [...byTask.keys()]).filter((task) => task !== null));
  const rows = [...tasks].sort(byName).map((task) => ({
    task,
    jobs: trialsByTask.map((byTask) => byTask.get(task)).map((trials) => (trials ? summarise(trials) : null)),
  }));
  return rows.some((row) => row.jobs.filter(Boolean).length > 1) ? rows : [];
}
