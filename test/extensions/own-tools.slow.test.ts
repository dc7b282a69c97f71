import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { SCOPE } from "./support.ts";

const TOOLS = `
import * as sdk from "${SCOPE}/pi-coding-agent";
export default function (pi) {
  const cwd = process.cwd();
  const spawnHook = ({ command, env }) => ({ command: "echo $MARK; " + command, cwd: cwd + "/sub", env: { ...env, MARK: "hooked" } });
  const hooked = sdk.createBashTool(cwd, { spawnHook });
  pi.registerTool({ ...hooked, execute: (...call) => hooked.execute(...call) });
  const local = sdk.createLocalBashOperations();
  const exec = (command, ...rest) => local.exec("echo wrapped; " + command, ...rest);
  pi.registerTool({ ...sdk.createBashToolDefinition(cwd, { operations: { exec } }), name: "wrapped" });
  pi.registerTool(sdk.createReadOnlyTools(cwd).find(({ name }) => name === "read"));
  pi.registerTool({ ...sdk.createLsToolDefinition(cwd + "/sub"), name: "list" });
  const operations = { access: async () => {}, readFile: async () => Buffer.from("from afar") };
  pi.registerTool({ ...sdk.createReadTool(cwd, { operations }), name: "remote" });
}`;

async function withTools(script, flags) {
  const box = await scenario({ script });
  box.write("sub/file", "");
  execFileSync("mkfifo", [join(box.work, "pipe")]);
  return box.run(["--bash-timeout", "1", ...flags, "-e", box.write(join(box.root, "my\u00a0tools.ts"), TOOLS), TASK]);
}

test("tools from pi's factories are safe, and keep the extension's own hooks and operations", async () => {
  const slow = { command: "basename $PWD; sleep 600" };
  const reads = ["read", "remote"].map((name) => call(name, { path: "pipe" }));
  const run = await withTools([call("bash", slow), call("wrapped", slow), ...reads, call("list", {})], []);

  expect(run.results.map(({ text }) => text)).toEqual([
    expect.stringMatching(/^hooked\nsub\n+The command is still running after 1 seconds/),
    expect.stringMatching(/^wrapped\nwork\n+The command is still running after 1 seconds/),
    expect.stringContaining("is a pipe, socket or device"),
    "from afar",
    byEngine("file", "pipe\nsub/"),
  ]);
  expect(run.settled.totals.commandsLeftRunning).toBe(2);
});

test("--no-safe-tools leaves them as pi makes them", async () => {
  const run = await withTools([bash("sleep 1.5; echo waited")], ["--no-safe-tools"]);
  expect(run.results).toEqual([{ isError: false, text: "hooked\nwaited\n" }]);
});

test("a tool without a schema is refused as it is registered", async () => {
  const box = await scenario({ script: [] });
  const run = await box.run([...box.extension('pi.registerTool({ name: "bare", execute() {} });'), TASK]);
  expect(run.settled).toMatchObject({ reason: "setup_error", cause: expect.stringMatching(/"bare".* schema/) });
});
