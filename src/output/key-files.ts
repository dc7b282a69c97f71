/** The model gets its files as they are, keys included. Once the run is over, no key may be left in them. */
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import type { Writable } from "node:stream";
import { redact, secrets } from "./secrets.ts";

const files = new Set<string>();
let remover: Writable | undefined;

/** As latin1, so that every other byte stays as it is. */
function redactFile(path: string): void {
  try {
    writeFileSync(path, redact(readFileSync(path, "latin1")), "latin1");
  } catch {
    // The model may have removed it.
  }
}

/** xargs waits for the end of its input, which comes when this process dies, even by SIGKILL. */
function startRemover(): Writable {
  const child = spawn("xargs", ["-0", "rm", "-f"], { detached: true, cwd: "/", stdio: ["pipe", "ignore", "ignore"] });
  child.on("error", () => {}).unref();
  process.on("exit", () => {
    files.forEach(redactFile);
    child.kill("SIGKILL");
  });
  return child.stdin.on("error", () => {});
}

/** For whatever goes into a file of the scratch folder. */
export function watchForKeys(path: string, bytes: Buffer): void {
  if (secrets.keys.length === 0 || files.has(path) || !secrets.mayBeIn(bytes.toString("latin1"))) return;
  files.add(path);
  remover ??= startRemover();
  remover.write(`${path}\0`);
}

export function writeScratchFile(path: string, bytes: Buffer): void {
  watchForKeys(path, bytes);
  writeFileSync(path, bytes);
}
