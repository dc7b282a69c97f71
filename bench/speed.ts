/** The benchmark's first mode: time, memory and output. */
import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import type { Measures } from "./launch.ts";
import { literal, table } from "./markdown.ts";
import { measure, type Result } from "./measure.ts";
import { HEADLESS, NODE, type Runner } from "./runners.ts";
import { MEASURE_NAMES, targetTable } from "./targets.ts";
import { WORKLOADS, type Workload } from "./workloads.ts";

const seconds = (value: number): string => `${value.toFixed(2)} s`;

const FORMATS: Record<keyof Measures, (value: number) => string> = {
  wall: seconds,
  cpu: seconds,
  memory: (bytes) => `${Math.round(bytes / 2 ** 20)} MiB`,
  output: (bytes) => `${bytes.toLocaleString("en-US")} B`,
};
const MEASURES = Object.keys(FORMATS) as (keyof Measures)[];

function resultRow(result: Result, ours: Result | undefined): string[] {
  const cell = (name: keyof Measures): string => {
    const figure = FORMATS[name](result[name]);
    if (!ours || result === ours || result.failure) return figure;
    return `${figure} (${(result[name] / ours[name]).toFixed(2)}×)`;
  };
  const runs = result.failure ? `**failed**: ${literal(result.failure)}` : String(result.runs);
  return [result.runner.label, ...MEASURES.map(cell), runs];
}

function resultTable(results: Result[]): string {
  const ours = results.find((result) => result.runner === HEADLESS && !result.failure);
  return table(
    ["runner", ...MEASURES.map((name) => MEASURE_NAMES[name]), "runs"],
    results.map((result) => resultRow(result, ours)),
  );
}

export async function compareSpeed(workloads: Workload[], runners: Runner[], repeats?: number): Promise<void> {
  const node = execFileSync(NODE, ["--version"], { encoding: "utf8" }).trim();
  console.log(`Node ${node} on ${availableParallelism()} cores of ${cpus()[0]?.model}.`);
  console.log("Medians of interleaved runs, with multiples of pi-headless's figure in brackets.");

  // An uncounted start brings each runner's files into the page cache.
  await measure(WORKLOADS[0] as Workload, runners, 1);

  const all: Result[] = [];
  for (const workload of workloads) {
    console.log(`\n### ${workload.label}\n`);
    const results = await measure(workload, runners, repeats ?? workload.repeats);
    console.log(resultTable(results));
    all.push(...results);
  }
  if (runners.includes(HEADLESS)) console.log(`\n### Targets\n\n${targetTable(all)}`);
  if (all.some((result) => result.runner === HEADLESS && result.failure)) process.exitCode = 1;
}
