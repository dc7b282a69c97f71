/** One measured run of one runner, in a fresh HOME, TMPDIR and work folder. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { GNU_TIME, NODE, PATH, type Runner } from "./runners.ts";
import { watch } from "./watchdog.ts";

export interface Job {
  /** The content of models.json. */
  models: object;
  /** Of `models` or of the runner's catalogue, as PROVIDER/ID. */
  model: string;
  task: string;
  /** The model's last words, which the runner must print. */
  finalAnswer: string;
  files?: Record<string, string>;
  /** What the work folder must hold afterwards. */
  expectedFiles?: Record<string, string>;
  settings?: object;
  args?: string[];
  env?: Record<string, string>;
  /** Called once the run has ended. `again` starts the runner once more, in the same folders. */
  afterwards?(again: (args: string[]) => Promise<Launched>): Promise<void>;
}

export interface Measures {
  /** Seconds. */
  wall: number;
  /** Seconds, user plus system. */
  cpu: number;
  /** Bytes, as is `output`. */
  memory: number;
  output: number;
}

export interface Launched extends Measures {
  /** How the process ended, in words. */
  ending: string;
  /** It exited 0, printed the final answer and left the expected files. */
  succeeded: boolean;
}

/** GNU time stands between us and the runner, so a shell notes the runner's process id before it becomes the runner. */
const NOTE_PID = 'ulimit -c 0; echo $$ >"$0"; exec "$@"';

/** The final answer is near the end of stdout; keeping all of it would take gigabytes. */
const TAIL_CHUNKS = 64;
const SIGNAL_BASE = 128;

function writeFiles(folder: string, files: Record<string, string>): void {
  mkdirSync(folder, { recursive: true });
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

const holdsFiles = (folder: string, files: Record<string, string>): boolean =>
  Object.entries(files).every(
    ([path, content]) => existsSync(join(folder, path)) && readFileSync(join(folder, path), "utf8") === content,
  );

async function drain(stream: Readable): Promise<{ bytes: number; tail: string }> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    bytes += chunk.length;
    if (chunks.push(chunk) > TAIL_CHUNKS) chunks.shift();
  }
  return { bytes, tail: Buffer.concat(chunks).toString() };
}

function describeEnding(code: number, stderr: string): string {
  if (code === 0) return "exit 0";
  const signal = Object.entries(constants.signals).find(([, number]) => number === code - SIGNAL_BASE)?.[0];
  const lines = stderr.trim().split("\n");
  const reason = lines.find((line) => /^(FATAL ERROR|\w*Error):/.test(line)) ?? lines.at(-1);
  return [signal ?? `exit ${code}`, reason].filter(Boolean).join(", ");
}

async function runIn(root: string, runner: Runner, job: Job, args: string[]): Promise<Launched> {
  const [work, usage, pidFile] = [join(root, "work"), join(root, "usage"), join(root, "pid")];
  const command = [
    ...["sh", "-c", NOTE_PID, pidFile],
    ...[NODE, runner.program, "--print", "--mode", "json", "--session-dir", join(root, "sessions")],
    ...["--model", job.model, ...(runner.args ?? []), ...(job.args ?? []), ...args],
  ];
  const watchdog = watch(pidFile);
  try {
    const started = performance.now();
    const child = spawn(GNU_TIME, ["--quiet", "--format=%U %S %M", `--output=${usage}`, ...command], {
      cwd: work,
      env: { PATH, HOME: join(root, "home"), TMPDIR: join(root, "tmp"), PI_OFFLINE: "1", ...job.env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [code]] = await Promise.all([drain(child.stdout), drain(child.stderr), once(child, "exit")]);
    const wall = (performance.now() - started) / 1000;

    const [user, system, peakKiB] = readFileSync(usage, "utf8").split(" ").map(Number) as [number, number, number];
    return {
      wall,
      cpu: user + system,
      memory: peakKiB * 1024,
      output: stdout.bytes,
      ending: watchdog.stop() ?? describeEnding(code, stderr.tail),
      succeeded: code === 0 && stdout.tail.includes(job.finalAnswer) && holdsFiles(work, job.expectedFiles ?? {}),
    };
  } finally {
    watchdog.stop();
    rmSync(pidFile, { force: true });
  }
}

export async function launch(runner: Runner, job: Job): Promise<Launched> {
  const root = mkdtempSync(join(tmpdir(), "pih-bench-"));
  try {
    mkdirSync(join(root, "tmp"));
    writeFiles(join(root, "work"), job.files ?? {});
    writeFiles(join(root, "home/.pi/agent"), {
      "models.json": JSON.stringify(job.models),
      "settings.json": JSON.stringify(job.settings ?? {}),
    });
    const launched = await runIn(root, runner, job, [job.task]);
    await job.afterwards?.((args) => runIn(root, runner, job, args));
    return launched;
  } finally {
    rmSync(root, { recursive: true, force: true });
  }
}
