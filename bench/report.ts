/**
 * `npm run bench:report`: how the time of --report grows with trials, and its memory with a transcript.
 * `npm run bench:report -- OTHER.cjs`: its CPU time for 500 trials, against another build's.
 */
import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sample } from "../scripts/scripted/samples.ts";
import type { Report } from "../src/shapes/report.ts";
import { table } from "./markdown.ts";
import { median } from "./median.ts";

const BUILT = fileURLToPath(new URL("../dist/pi-headless.cjs", import.meta.url));
const REPEATS = 5;
const TURNS = 60;
/** A tenth over strict proportion allows for noise. */
const MOST_TIME_RATIO = 11;
/** Reading the whole file would make this 5 or more. */
const MOST_MEMORY_RATIO = 1.5;
const MOST_CPU_OVER_OTHER_BUILD = 1.1;

/** VmHWM, because maxRSS starts from that of the parent process. */
const PROBE = String.raw`const fs = require("node:fs");
process.on("exit", () => {
  const { user, system } = process.cpuUsage();
  const peakKiB = /VmHWM:\s*(\d+)/.exec(fs.readFileSync("/proc/self/status", "utf8"))[1];
  fs.writeSync(2, JSON.stringify({ cpu: (user + system) / 1e6, memory: peakKiB * 1024 }));
});`;

interface Input {
  name: string;
  path: string;
  trials: number;
  bytes: number;
  /** This build, unless given. */
  program?: string;
}

interface Measures {
  wall: number;
  cpu: number;
  memory: number;
}

const line = (record: object): string => `${JSON.stringify(record)}\n`;

/** Turns of 4 KB of logs, with the repeats that pi's events make of each result. */
function transcript(): string {
  const result = { role: "toolResult", content: [{ type: "text", text: sample("logs", 4000) }] };
  const turns = Array.from({ length: TURNS }, (_turn, index) => {
    const usage = { input: 3000, cacheRead: 3000 * index, output: 40 };
    const message = { role: "assistant", content: [{ type: "toolCall" }], stopReason: "toolUse", usage };
    return [
      { type: "message_end", message },
      { type: "tool_execution_end", result },
      { type: "message_start", message: result },
      { type: "message_end", message: result },
      { type: "turn_end", message, toolResults: [result] },
    ];
  });
  return [{ type: "session", cwd: "/app" }, ...turns.flat()].map(line).join("");
}

function writeJob(root: string, trials: number, name = `job-${trials}`): Input {
  const [path, log] = [join(root, name), transcript()];
  for (let index = 0; index < trials; index++) {
    const trial = join(path, `task__${index}`);
    const result = {
      task_name: `task-${Math.floor(index / 5)}`,
      agent_info: { name: "pi", version: "0.73.1", model_info: { name: "model" } },
      config: { timeout_multiplier: 1, agent: { kwargs: { profile: name, max_turns: TURNS } } },
      verifier_result: { rewards: { reward: index % 2 } },
    };
    mkdirSync(join(trial, "agent"), { recursive: true });
    writeFileSync(join(trial, "agent/pi.txt"), log);
    writeFileSync(join(trial, "result.json"), JSON.stringify(result));
  }
  return { name: `${trials} trials`, path, trials, bytes: log.length * trials };
}

/** Two jobs, so that comparing them is measured too. */
function writeJobPair(root: string, trials: number): Input {
  const path = join(root, "pair");
  const { bytes } = writeJob(path, trials / 2, "a");
  writeJob(path, trials / 2, "b");
  return { name: `${trials} trials in two jobs`, path, trials, bytes: 2 * bytes };
}

function writeUpdates(root: string, megabytes: number): Input {
  const path = join(root, `updates-${megabytes}.jsonl`);
  const updates = line({ type: "message_update", message: { content: sample("code", 20_000) } }).repeat(50);
  while ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) < megabytes * 1e6) appendFileSync(path, updates);
  appendFileSync(path, transcript());
  return { name: "one transcript, mostly updates", path, trials: 1, bytes: statSync(path).size };
}

function runOnce(root: string, input: Input): Measures {
  const args = ["--report", input.path, "--mode", "json", "--html", join(root, "report.html")];
  const started = performance.now();
  const run = spawnSync(process.execPath, ["--require", join(root, "probe.cjs"), input.program ?? BUILT, ...args], {
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  const wall = (performance.now() - started) / 1000;
  if (run.status !== 0) throw new Error(`${input.name}: ${run.stderr}`);
  const trials = (JSON.parse(run.stdout) as Report).jobs.flatMap((job) => job.trials);
  if (trials.filter((trial) => trial.turns === TURNS).length !== input.trials)
    throw new Error(`${input.name}: the report is incomplete`);
  return { wall, ...JSON.parse(run.stderr) };
}

/** Medians of runs that alternate between the two inputs; prints both, and whether the ratio is within its bound. */
function compare(root: string, inputs: [Input, Input], measure: keyof Measures, most: number): boolean {
  const rounds = Array.from({ length: REPEATS }, () => inputs.map((input) => runOnce(root, input)));
  const typical = (index: number, key: keyof Measures): number =>
    median(rounds.map((round) => (round[index] as Measures)[key]));
  const rows = inputs.map(({ name, bytes }, index) => [
    name,
    `${(bytes / 1e6).toFixed(0)} MB`,
    `${typical(index, "wall").toFixed(2)} s`,
    `${typical(index, "cpu").toFixed(2)} s`,
    `${(typical(index, "memory") / 1e6).toFixed(0)} MB`,
  ]);
  const ratio = typical(1, measure) / typical(0, measure);
  console.log(table(["input", "size", "wall", "CPU", "peak memory"], rows));
  console.log(`\nRatio of ${measure}: ${ratio.toFixed(2)} (at most ${most})\n`);
  return ratio <= most;
}

function growth(root: string): boolean {
  const scales = compare(root, [writeJob(root, 50), writeJob(root, 500)], "wall", MOST_TIME_RATIO);
  const streams = compare(root, [writeUpdates(root, 80), writeUpdates(root, 800)], "memory", MOST_MEMORY_RATIO);
  return scales && streams;
}

function against(root: string, program: string): boolean {
  const ours = writeJobPair(root, 500);
  return compare(
    root,
    [{ ...ours, name: `${ours.name}, by ${program}`, program }, ours],
    "cpu",
    MOST_CPU_OVER_OTHER_BUILD,
  );
}

const [, , otherBuild] = process.argv;
const root = mkdtempSync(join(tmpdir(), "pih-report-"));
try {
  writeFileSync(join(root, "probe.cjs"), PROBE);
  if (!(otherBuild ? against(root, otherBuild) : growth(root))) process.exitCode = 1;
} finally {
  rmSync(root, { recursive: true, force: true });
}
