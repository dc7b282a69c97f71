/** Which runs start which servers. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { preloading } from "../faults/support/processes.ts";
import { TASK } from "../support/sandbox.ts";
import { httpServer, named, offeredNames, stdio, withServers } from "./support.ts";

test("the project's servers start only when the project is approved in so many words", async () => {
  const { http } = await httpServer({ tools: named("a", "b") });
  const box = await withServers({ kept: http, replaced: http, off: http, narrowed: http }, { script: [] });
  const mcpServers = {
    replaced: stdio({ tools: named("echo"), pidFile: "project.pid" }),
    off: { enabled: false },
    narrowed: { toolExposure: { a: "hidden" } },
  };
  const file = box.write(".pi/mcp.json", `\uFEFF// Shared.\r\n${JSON.stringify({ mcpServers })}\r\n`);

  const unasked = await box.run();
  expect(unasked.stderr).toContain(`${file} is ignored; pass --approve`);
  expect((await box.run(["--no-approve", TASK])).stderr).toBe("");
  expect(offeredNames(box)).toHaveLength(8);
  expect(existsSync(join(box.work, "project.pid"))).toBe(false);

  for (const [args, env] of [[["--approve"]], [[], { PI_HEADLESS_APPROVE: "1" }]]) {
    await box.run([...args, TASK], { env });
    expect(offeredNames(box)).toEqual(["mcp__kept__a", "mcp__kept__b", "mcp__replaced__echo", "mcp__narrowed__b"]);
  }
});

/** Notes whether a chunk that holds the client library is compiled. */
const WATCH_FOR_CLIENT = `
  const vm = require("node:vm");
  const { compileFunction } = vm;
  vm.compileFunction = (code, ...rest) => {
    if (code.includes("notifications/initialized")) require("node:fs").writeFileSync("client-loaded", "");
    return compileFunction(code, ...rest);
  };`;

test.each([
  ["an enabled server", true, {}],
  ["a disabled server", false, { entry: { enabled: false } }],
  ["--no-mcp", false, { args: ["--no-mcp"] }],
  ["--no-tools", false, { args: ["--no-tools"] }],
  ["--no-extensions", false, { args: ["--no-extensions"] }],
  ["--no-extensions and -e builtin:mcp", true, { args: ["--no-extensions", "-e", "builtin:mcp"] }],
  ["-builtin:mcp in the settings", false, { settings: { extensions: ["-builtin:mcp"] } }],
  ["an extension that has its own /mcp", false, { extension: 'pi.registerCommand("mcp", { handler() {} });' }],
])("with %s, the client is loaded and the server started: %s", async (_name, used, variant) => {
  const { entry, args = [], settings, extension } = variant;
  const server = stdio({ pidFile: "server.pid" }, { required: true, ...entry });
  const box = await withServers({ s: server }, { script: [], settings });

  const flags = [...args, ...(extension ? box.extension(extension) : [])];
  const run = await box.run([...flags, TASK], { ...preloading(box, WATCH_FOR_CLIENT), uncached: true });

  expect(run.settled.reason).toBe("finished");
  expect(["client-loaded", "server.pid"].map((name) => existsSync(join(box.work, name)))).toEqual([used, used]);
});

test("tool lists choose among a server's tools, and a new session keeps the same server", async () => {
  const server = stdio({ tools: named("get-a", "get-b", "put"), pidFile: "server.pid" });
  const box = await withServers({ s: server }, { script: [] });
  const restart = box.extension('pi.registerCommand("restart", { handler: (_args, ctx) => ctx.newSession() });');

  await box.run([...restart, "--tools", "read,mcp__s__get*", "--exclude-tools", "*_b", "/restart", TASK]);

  expect(offeredNames(box)).toEqual(["mcp__s__get_a"]);
  expect(box.read("server.pid")).toMatch(/^\d+\n$/);
});
