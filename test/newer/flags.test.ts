import { expect, test } from "vitest";
import { lastRequest, toolNames } from "../drop-in/requests.ts";
import { scenario, TASK } from "../support/sandbox.ts";
import { TOOLBOX } from "./extensions.ts";

test.each([
  {
    args: ["--tools", "+grep,-write,+db_drop,+telepathy"],
    offered: ["read", "bash", "edit", "grep", "db_drop", "db_query", "db_late"],
    unmatched: ['"+telepathy" in --tools'],
  },
  {
    args: ["--tools", "ls,db_*,Read", "-xt", "*_query,web.*", "--compress-tool"],
    offered: ["ls", "compress_history", "db_drop", "db_late"],
    unmatched: ['"Read" in --tools', '"web.*" in --exclude-tools'],
  },
  {
    user: ["read", "find", "serch"],
    project: ["-read", "+ls"],
    args: ["--tools", "+bash"],
    offered: ["find", "ls", "bash", "db_query", "db_late"],
    unmatched: ['"serch" in defaultTools'],
  },
])("the tools for $args", async ({ user, project, args, offered, unmatched }) => {
  const box = await scenario({ script: [], settings: { defaultTools: user } });
  box.write(".pi/settings.json", { defaultTools: project });
  const run = await box.run(["--approve", ...box.extension(TOOLBOX), ...args, TASK]);

  expect(toolNames(lastRequest(box))).toEqual(offered);
  expect(run.stderr).toBe(
    unmatched.map((entry) => `pi-headless: warning: ${entry} matches no tool, so it has no effect\n`).join(""),
  );
});

test("an extension cannot switch an excluded tool on, and one that it switched off stays off", async () => {
  const box = await scenario({ script: [] });
  const switcher = `${TOOLBOX}
    pi.on("input", () => { pi.setActiveTools(["bash", "read", "db_drop"]); add("db_last"); });`;
  await box.run([...box.extension(switcher), "--exclude-tools", "bash", TASK]);

  expect(toolNames(lastRequest(box))).toEqual(["read", "db_drop", "db_last"]);
});
