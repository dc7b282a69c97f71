/** What pi-headless aims for, and whether a run of the benchmark met it. */
import { statSync } from "node:fs";
import type { Measures } from "./launch.ts";
import { table } from "./markdown.ts";
import type { Result } from "./measure.ts";
import { HEADLESS, NEW_PI, OLD_PI, type Runner } from "./runners.ts";

interface Baseline {
  label: string;
  runners: Runner[];
  /** Where it is not the target's own. */
  workload?: string;
}

interface Target {
  workload: string;
  measure: keyof Measures;
  atMost: number;
  baseline: Baseline;
}

const BETTER_PI: Baseline = { label: "the better pi", runners: [OLD_PI, NEW_PI] };
const OLDER_PI: Baseline = { label: OLD_PI.label, runners: [OLD_PI] };
const OWN_200: Baseline = { label: "its own 200 turns", runners: [HEADLESS], workload: "200" };

const TARGETS: Target[] = [
  { workload: "start", measure: "wall", atMost: 0.6, baseline: BETTER_PI },
  { workload: "start", measure: "memory", atMost: 0.8, baseline: BETTER_PI },
  { workload: "extension", measure: "wall", atMost: 0.6, baseline: OLDER_PI },
  { workload: "uncut", measure: "cpu", atMost: 0.4, baseline: BETTER_PI },
  { workload: "uncut", measure: "memory", atMost: 0.5, baseline: BETTER_PI },
  { workload: "write", measure: "cpu", atMost: 0.5, baseline: BETTER_PI },
  { workload: "write", measure: "memory", atMost: 0.75, baseline: BETTER_PI },
  { workload: "write", measure: "output", atMost: 1, baseline: BETTER_PI },
  { workload: "2000", measure: "cpu", atMost: 0.4, baseline: BETTER_PI },
  { workload: "2000", measure: "cpu", atMost: 11, baseline: OWN_200 },
  { workload: "2000", measure: "memory", atMost: 1.5, baseline: OWN_200 },
];

const FILE_LIMIT_MB = 5;

export const MEASURE_NAMES: Record<keyof Measures, string> = {
  wall: "wall",
  cpu: "CPU",
  memory: "peak RSS",
  output: "output",
};

const verdict = (met: boolean): string => (met ? "met" : "**missed**");

/** No row where this run left out what the target needs. */
function targetRows({ workload, measure, atMost, baseline }: Target, results: Result[]): string[][] {
  const find = (id: string, runner: Runner): Result | undefined =>
    results.find((result) => result.workload.id === id && result.runner === runner);
  const ours = find(workload, HEADLESS);
  const others = baseline.runners.flatMap((runner) => find(baseline.workload ?? workload, runner) ?? []);
  if (!ours || others.length === 0) return [];

  const against = others.length === baseline.runners.length ? baseline.label : others[0]?.runner.label;
  const cells = [ours.workload.label, `${MEASURE_NAMES[measure]} against ${against}`, String(atMost)];
  const finished = others.filter((other) => !other.failure);
  if (ours.failure) return [[...cells, "did not finish", verdict(false)]];
  if (finished.length === 0) return [[...cells, "the baseline did not finish", "unknown"]];
  const ratio = ours[measure] / Math.min(...finished.map((other) => other[measure]));
  return [[...cells, ratio.toFixed(3), verdict(ratio <= atMost)]];
}

export function targetTable(results: Result[]): string {
  const fileMB = statSync(HEADLESS.program).size / 1e6;
  return table(
    ["workload", "measure", "at most", "pi-headless", "target"],
    [
      ...TARGETS.flatMap((target) => targetRows(target, results)),
      ["The built file", "size", `${FILE_LIMIT_MB} MB`, `${fileMB.toFixed(2)} MB`, verdict(fileMB < FILE_LIMIT_MB)],
    ],
  );
}
