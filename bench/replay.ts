/** `npm run bench:replay`: a replay of 500 turns beside the run that it repeats, against an instant server. */
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { modelsFor } from "../scripts/scripted/server.ts";
import { startInstantServer } from "./instant-server.ts";
import { type Launched, launch } from "./launch.ts";
import { table } from "./markdown.ts";
import { median } from "./median.ts";
import { HEADLESS, HEADLESS_NEWER, install, type Runner } from "./runners.ts";
import { FINAL_ANSWER, TASK, WORKLOADS, type Workload } from "./workloads.ts";

const ROUNDS = 3;
const MEASURES = ["wall", "cpu", "memory"] as const;
const WORKLOAD = WORKLOADS.find(({ id }) => id === "uncut") as Workload;

type Round = { live: Launched; replay: Launched };

async function runAndReplay(runner: Runner): Promise<Round> {
  const sessions = mkdtempSync(join(tmpdir(), "pih-bench-"));
  const server = await startInstantServer(WORKLOAD);
  let replay: Launched | undefined;
  try {
    const live = await launch(runner, {
      ...WORKLOAD,
      model: "scripted/model",
      models: modelsFor(server.url, { contextWindow: WORKLOAD.window }),
      task: TASK,
      finalAnswer: FINAL_ANSWER,
      args: ["--session-dir", sessions],
      async afterwards(again) {
        replay = await again(["--replay-in-place", "--replay", join(sessions, readdirSync(sessions)[0] ?? "")]);
      },
    });
    // The server complains of any request after the final answer.
    const shortfall = server.shortfall();
    if (shortfall || !live.succeeded || !replay?.succeeded) {
      throw new Error(`${runner.label}: ${shortfall ?? `the run: ${live.ending}; its replay: ${replay?.ending}`}`);
    }
    return { live, replay };
  } finally {
    await server.close();
    rmSync(sessions, { recursive: true });
  }
}

install();
const rows: string[][] = [];
for (const runner of [HEADLESS, HEADLESS_NEWER]) {
  const rounds: Round[] = [];
  while (rounds.length < ROUNDS) rounds.push(await runAndReplay(runner));
  const ratios = MEASURES.map((name) => median(rounds.map(({ live, replay }) => replay[name] / live[name])));
  if ((ratios[0] as number) > 1) process.exitCode = 1;
  rows.push([runner.label, ...ratios.map((ratio) => `${ratio.toFixed(2)}×`)]);
}
console.log(`A replay of ${WORKLOAD.label}, as a multiple of the run:\n`);
console.log(table(["runner", "wall time", "CPU", "peak RSS"], rows));
