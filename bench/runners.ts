/** The programs that are compared, and the Node that they all run on. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { SUCCESSOR_VERSION } from "../src/config/request-options.ts";

export interface Runner {
  id: string;
  label: string;
  program: string;
}

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const CONDA_PREFIX = join(ROOT, ".cache/bench/env");
const SUCCESSOR = "@earendil-works/pi-coding-agent";
const SUCCESSOR_PREFIX = join(ROOT, `.cache/bench/pi-${SUCCESSOR_VERSION}`);

export const NODE = join(CONDA_PREFIX, "bin/node");
export const GNU_TIME = join(CONDA_PREFIX, "bin/time");
export const PATH = [join(CONDA_PREFIX, "bin"), process.env.PATH].join(delimiter);

export const HEADLESS: Runner = { id: "headless", label: "pi-headless", program: join(ROOT, "dist/pi-headless.cjs") };
export const OLD_PI: Runner = {
  id: "pi-0",
  label: "pi 0.73.1",
  program: join(ROOT, "node_modules/@mariozechner/pi-coding-agent/dist/cli.js"),
};
export const NEW_PI: Runner = {
  id: "pi-1",
  label: `pi ${SUCCESSOR_VERSION}`,
  program: join(SUCCESSOR_PREFIX, "node_modules", SUCCESSOR, "dist/bundle/cli.js"),
};
export const FLOOR: Runner = { id: "floor", label: "bare Node", program: join(ROOT, "bench/floor.cjs") };

/** Another build of pi-headless, to compare this one with. */
export function baseline(program: string): Runner {
  if (!existsSync(program)) throw new Error(`There is no built file at ${program}.`);
  return { id: "baseline", label: basename(program), program: resolve(program) };
}

/** Installs what is missing under .cache/. Only results go to stdout. */
export function install(): void {
  const run = (command: string, args: string[]): void => {
    execFileSync(command, args, { stdio: ["ignore", process.stderr, process.stderr], env: { ...process.env, PATH } });
  };
  run("bash", [join(ROOT, "scripts/conda.sh"), CONDA_PREFIX, "nodejs=24", "time"]);
  // npm writes its lock file last, so an interrupted install is done again.
  if (existsSync(join(SUCCESSOR_PREFIX, "package-lock.json"))) return;
  const quietly = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  run("npm", ["install", "--prefix", SUCCESSOR_PREFIX, ...quietly, `${SUCCESSOR}@${SUCCESSOR_VERSION}`]);
}
