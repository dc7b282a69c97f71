import { execFileSync, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";

/** Long enough for a loaded machine: a test that waits this long has found a hang. */
const PATIENCE_MS = 60_000;
const NOBODY = 65534;

export const until = (condition) => vi.waitUntil(condition, { timeout: PATIENCE_MS, interval: 20 });

/** A zombie counts as ended: a container's first process may never reap it. */
export function isRunning(pid) {
  const state = spawnSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  return state !== "" && !state.startsWith("Z");
}

export function killAfterTest(pid) {
  onTestFinished(() => {
    if (isRunning(pid)) process.kill(pid, "SIGKILL");
  });
  return pid;
}

export const hasLine = (box, file) => existsSync(join(box.work, file)) && box.read(file).endsWith("\n");

/** The process id that a scripted command wrote to a file. That process does not outlive the test. */
export async function pidIn(box, file) {
  await until(() => hasLine(box, file));
  return killAfterTest(Number(box.read(file)));
}

/** Run options under which file modes count, which they do not for root. */
export function unprivileged(box) {
  if (process.getuid() !== 0) return {};
  execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, box.root]);
  return { spawn: { uid: NOBODY, gid: NOBODY } };
}

export function makeReadOnly(path) {
  execFileSync("chmod", ["-R", "a-w", path]);
  onTestFinished(() => void spawnSync("chmod", ["-R", "u+w", path]));
}

/** Run options that load a script into the runner's process before it starts. */
export const preloading = (box, source) => ({
  env: { NODE_OPTIONS: `--require ${JSON.stringify(box.write(join(box.root, "preload.cjs"), source))}` },
});

/** Samples the runner's memory from inside, since the kernel's peak includes that of the process that forked it. */
export function watchMemory(box) {
  const file = join(box.root, "peak-memory");
  const source = `
    let peak = 0;
    const sample = () => { peak = Math.max(peak, process.memoryUsage.rss()); };
    setInterval(sample, 20).unref();
    process.on("exit", () => { sample(); require("node:fs").writeFileSync(${JSON.stringify(file)}, String(peak)); });`;
  return { options: preloading(box, source), peakBytes: () => Number(box.read(file)) };
}
