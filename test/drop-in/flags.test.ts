import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseCommandLine } from "../../src/cli/parse.ts";
import { bash, sandbox, scenario, TASK } from "../support/sandbox.ts";

test.each([
  [["-p", "--tools", "read,+grep", TASK], "either names or +name and -name"],
  [["-p", "--tools", "-mcp__*", TASK], "no pattern after + or -: -mcp__*"],
  [["auth", "print-api-key"], "The auth command is not supported"],
  [["--agent-dir", "other", "mcp", "list"], "The mcp command is not supported"],
])("%j is refused", async (args, message) => {
  const run = await sandbox().exec(args);

  expect(run.code).toBe(1);
  expect(run.lastError).toContain(message);
});

test("--agent-dir wins over its variable, in a run and beside a command", async () => {
  const box = await scenario({ script: [bash("echo $PI_CODING_AGENT_DIR")] });
  const moved = join(box.home, "moved");
  renameSync(box.agentDir, moved);
  const env = { PI_CODING_AGENT_DIR: box.agentDir };
  const run = await box.run(["--agent-dir", "~/moved", "--tui-mode", "regular", "--use-theme", "dark", "mcp"], { env });
  box.write("../package/prompts/hello.md", "Hello.");
  await box.exec(["--agent-dir", "../home/moved", "install", "../package"], { env });

  expect(run.stderr).toBe("");
  expect(run.results[0].text).toBe(`${moved}\n`);
  expect(JSON.parse(box.read(join(moved, "settings.json"))).packages).toEqual(["../../package"]);
});

test("an extension that registers one of our flags is told that it will not get it", async () => {
  const box = await scenario({ script: [bash("true"), bash("true")] });
  const owner = 'pi.registerFlag("max-turns", { type: "string" });';
  const run = await box.run([...box.extension(owner), "--max-turns", "1", TASK]);

  expect(run.stderr).toContain("--max-turns is an option of pi-headless, so it never reaches the extension");
  expect(run.settled.reason).toBe("max_turns");
});

test("a file after -- stays text, with a warning", () => {
  const { messages, warnings } = parseCommandLine(["--", "@package.json", "@alice"], {});

  expect(messages).toEqual(["@package.json", "@alice"]);
  expect(warnings).toEqual([expect.stringContaining("@package.json is sent as text")]);
});
