/** The benchmark's table of time, memory and output. */
import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import type { Measures } from "./launch.ts";
import { grouped, literal, table } from "./markdown.ts";
import { measure, type Result } from "./measure.ts";
import { isOurs, NEW_PI, NODE, type Runner } from "./runners.ts";
import { WORKLOADS, type Workload } from "./workloads.ts";

const seconds = (value: number): string => `${value.toFixed(2)} s`;

const FORMATS: Record<keyof Measures, (value: number) => string> = {
  wall: seconds,
  cpu: seconds,
  memory: (bytes) => `${Math.round(bytes / 2 ** 20)} MiB`,
  output: (bytes) => `${grouped(Math.round(bytes / 1000))} kB`,
};
const MEASURES = Object.keys(FORMATS) as (keyof Measures)[];

function cell(result: Result | undefined, peer: Result | undefined): string {
  if (!result) return "";
  if (result.failure) return `**failed**: ${literal(result.failure)}`;
  const figure = (name: keyof Measures): string =>
    peer && result !== peer ? `${(result[name] / peer[name]).toFixed(2)}×` : FORMATS[name](result[name]);
  return MEASURES.map(figure).join(" / ");
}

export async function compareSpeed(workloads: Workload[], runners: Runner[], repeats?: number): Promise<void> {
  // An uncounted start brings each runner's files into the page cache.
  await measure(WORKLOADS[0] as Workload, runners, 1);

  const rows: string[][] = [];
  for (const workload of workloads) {
    console.error(workload.label);
    const runs = repeats ?? workload.repeats;
    const results = await measure(workload, runners, runs);
    const of = (runner: Runner): Result | undefined => results.find((result) => result.runner === runner);
    if (results.some(({ runner, failure }) => failure && isOurs(runner))) process.exitCode = 1;
    const peer = of(NEW_PI)?.failure ? undefined : of(NEW_PI);
    rows.push([workload.label, String(runs), ...runners.map((runner) => cell(of(runner), peer))]);
  }
  const node = execFileSync(NODE, ["--version"], { encoding: "utf8" }).trim();
  console.log(
    `Wall time / CPU / peak RSS / output, on Node ${node} and ${availableParallelism()} cores of ${cpus()[0]?.model}:\n`,
  );
  console.log(`${table(["workload", "runs", ...runners.map(({ label }) => label)], rows)}\n`);
}
