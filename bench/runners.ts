/** The programs that are compared, and the Node that they all run on. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { NEWER_PI, OLDER_PI } from "../src/config/engines.ts";

export interface Runner {
  id: string;
  label: string;
  program: string;
  args?: string[];
}

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const CONDA_PREFIX = join(ROOT, ".cache/bench/env");

export const NODE = join(CONDA_PREFIX, "bin/node");
export const GNU_TIME = join(CONDA_PREFIX, "bin/time");
export const PATH = [join(CONDA_PREFIX, "bin"), process.env.PATH].join(delimiter);

const BUILT = join(ROOT, "dist/pi-headless.cjs");

export const HEADLESS: Runner = { id: "headless-0", label: `ours on ${OLDER_PI}`, program: BUILT };
export const HEADLESS_NEWER: Runner = {
  id: "headless-1",
  label: `ours on ${NEWER_PI}`,
  program: BUILT,
  args: ["--engine", NEWER_PI],
};
export const isOurs = ({ program }: Runner): boolean => program === BUILT;
export const OLD_PI: Runner = {
  id: "pi-0",
  label: `pi ${OLDER_PI}`,
  program: join(ROOT, "node_modules/@mariozechner/pi-coding-agent/dist/cli.js"),
};
export const NEW_PI: Runner = {
  id: "pi-1",
  label: `pi ${NEWER_PI}`,
  program: join(ROOT, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
};
export const FLOOR: Runner = { id: "floor", label: "bare Node", program: join(ROOT, "bench/floor.cjs") };

/** Another build of pi-headless, to compare this one with. */
export function baseline(program: string): Runner {
  if (!existsSync(program)) throw new Error(`There is no built file at ${program}.`);
  return { id: "baseline", label: basename(program), program: resolve(program) };
}

/** Installs what is missing under .cache/. Only results go to stdout. */
export function install(): void {
  const args = [join(ROOT, "scripts/conda.sh"), CONDA_PREFIX, "nodejs=24", "time"];
  execFileSync("bash", args, { stdio: ["ignore", process.stderr, process.stderr] });
}
