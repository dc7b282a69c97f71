/** Before the tests, runs the built file once on each engine to fill the folder that code-cache.cjs reads. */
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { HEADLESS } from "../../bench/runners.ts";
import { startScriptedServer } from "../../scripts/scripted/server.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";

const PRELOAD = fileURLToPath(new URL("code-cache.cjs", import.meta.url));
const COMMAND = { calls: [{ name: "bash", args: { command: "echo" } }] };

export async function setup({ provide }) {
  const home = mkdtempSync(join(tmpdir(), "pih-code-"));
  const [folder, extension] = [join(home, "code"), join(home, "extension.ts")];
  mkdirSync(folder);
  writeFileSync(extension, 'export default function (pi: any) { pi.on("turn_end", async () => {}); }');
  // Two turns each: from the third on the runner sets V8's flags, and code that was made under those fits no new process.
  const server = await startScriptedServer({ script: [COMMAND, { text: "done" }, COMMAND] });
  const env = { PATH: process.env.PATH, HOME: home, TEST_CODE_CACHE: folder, TEST_FILLS_CACHE: "1" };
  for (const engine of [OLDER_PI, NEWER_PI]) {
    const flags = ["--mode", "json", "--no-stdin", "--engine", engine, "--base-url", server.url, "--model", "model"];
    const args = ["--require", PRELOAD, HEADLESS.program, ...flags, "-e", extension, "Begin."];
    await promisify(execFile)(process.env.TEST_NODE ?? process.execPath, args, { cwd: home, env });
  }
  await server.close();
  provide("codeCache", { args: ["--require", PRELOAD], env: { TEST_CODE_CACHE: folder } });
  return () => rmSync(home, { recursive: true, force: true });
}
