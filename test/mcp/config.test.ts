import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isHidden } from "../../src/mcp/config.ts";
import { toolNames } from "../../src/mcp/tools.ts";
import { call, scenario, TASK } from "../support/sandbox.ts";
import {
  httpServer,
  named,
  offeredNames,
  offeredTools,
  SCRIPTED_SERVER,
  statuses,
  stdio,
  withServers,
} from "./support.ts";

const ONE_TOOL = { tools: named("echo") };

test("tools are offered in the configuration's order, from every page, without those that are hidden", async () => {
  const schema = { type: "object", properties: { n: { type: "integer", default: { properties: { $a: 1 } } } } };
  const paged = await httpServer({ pageSize: 2, tools: named("get-a", "get-b", "delete-a", "delete-b", "put") });
  const odd = await httpServer({
    tools: [
      { name: "described", description: " Counts. ", inputSchema: schema },
      { name: "bare", inputSchema: {} },
      { name: "search", inputSchema: { type: "object", properties: { query: { properties: { $vector: {} } } } } },
      { name: "list", inputSchema: { type: "array" } },
    ],
  });
  const servers = {
    local: stdio(ONE_TOOL),
    "my-pages": { ...paged.http, exposure: "deferred", toolExposure: { "delete-*": "hidden", "delete-b": "direct" } },
    picky: { ...paged.sse, exposure: "hidden", toolExposure: { put: "codemode" } },
    odd: odd.http,
    off: stdio({ pidFile: "off.pid" }, { enabled: false }),
    prompts: (await httpServer({ noTools: true })).http,
  };
  const box = await withServers(servers, { script: [call("mcp__my_pages__get_b", {})] });

  const run = await box.run();

  const pages = ["get_a", "get_b", "delete_b", "put"].map((name) => `mcp__my_pages__${name}`);
  const oddOnes = ["mcp__odd__described", "mcp__odd__bare"];
  expect(offeredNames(box)).toEqual(["mcp__local__echo", ...pages, "mcp__picky__put", ...oddOnes]);
  expect(offeredTools(box).slice(-2)).toMatchObject([
    { description: "Counts.", parameters: schema },
    { description: "odd/bare", parameters: { type: "object", properties: {} } },
  ]);
  expect(run.results).toEqual([{ isError: false, text: "called get-b" }]);
  expect(run.events[0].type).toBe("session");
  expect(statuses(run)).toEqual(["local", "my-pages", "picky", "odd", "prompts"].map((name) => `${name} connected`));
  expect(run.of("mcp_server")[1]).toMatchObject({ required: false, tools: pages, error: null });
  expect(run.stderr.trimEnd().split("\n")).toEqual([
    expect.stringContaining('mcp__odd__search is not offered: some providers refuse a parameter named "$vector"'),
    expect.stringContaining("mcp__odd__list is not offered: its parameters are not an object"),
  ]);
  expect(existsSync(join(box.work, "off.pid"))).toBe(false);
});

test("names are those of the newer pi", () => {
  const tools = ["get.sum", "a-b", "a_b", "x".repeat(53), "x".repeat(54), "é"];
  expect(toolNames("my-s", tools, new Set())).toEqual([
    "mcp__my_s__get_sum",
    "mcp__my_s__a_b_973b9a0b",
    "mcp__my_s__a_b_bfd90289",
    "mcp__my_s__xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
    "mcp__my_s__xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx_5fc1bb10",
    "mcp__my_s___",
  ]);
  expect(toolNames("a", ["b__c"], new Set(["mcp__a__b__c"]))).toEqual(["mcp__a__b__c_01b8a75b"]);
});

test.each([
  [{}, false],
  [{ exposure: "hidden" }, true],
  [{ toolExposure: { "get*": "hidden", "*": "direct" } }, true],
  [{ toolExposure: { "*": "hidden", "get.sum": "direct" } }, false],
  [{ toolExposure: { "g.t*": "hidden", get: "hidden", "(*": "hidden" } }, false],
])("with %j, get.sum is hidden: %s", (entry, hidden) => {
  expect(isHidden(entry, "get.sum")).toBe(hidden);
});

test("a server that cannot start is a warning and an event that say why, and the others go on", async () => {
  const closed = await httpServer();
  await closed.close();
  const refusing = await httpServer({ refuse: () => ({ status: 401, body: "Who are you?" }) });
  const silent = await httpServer({ mute: true });
  const faults = {
    missing: [{ command: "no-such-server" }, "no-such-server was not found"],
    exits: [{ command: "sh", args: ["-c", "echo no licence >&2; exit 7"] }, "code 7. Its stderr ends: no licence"],
    mute: [stdio({ mute: true }, { timeout: 0.5 }), "0.5 s"],
    chatter: [{ command: "yes", timeout: 0.5 }, "0.5 s"],
    "no-folder": [stdio({}, { cwd: "gone" }), "gone does not exist"],
    "no-variable": [stdio({}, { env: { KEY: "${UNSET}" } }), "KEY needs the variable UNSET"],
    "no-output": [stdio({}, { env: { KEY: "!exit 1" } }), "the command for KEY failed"],
    down: [closed.http, "ECONNREFUSED"],
    "down-sse": [closed.sse, "ECONNREFUSED"],
    "log-in": [{ ...refusing.http, oauth: {} }, "HTTP 401 (OAuth log-in is not supported"],
    "no-endpoint": [{ ...silent.sse, timeout: 0.5 }, "0.5 s"],
    endless: [stdio({ endless: true }), "over 1000 pages"],
    malformed: [(await httpServer({ tools: [{}] })).http, "malformed"],
    "bad name": [stdio(), "its name may hold only"],
    "bad-args": [{ command: "sh", args: "-c true" }, '"args" must be a list of strings'],
    "bad-url": [{ url: "localhost:8000/mcp" }, '"url" must be an http or https URL'],
    "bad-type": [{ type: "websocket" }, '"type" must be one of'],
    "no-url": [{ type: "sse" }, 'type sse needs "url"'],
    empty: [{}, 'it needs "command" or "url"'],
    nothing: [null, "must be an object"],
    down_sse: [stdio(), 'the names of "down-sse"'],
  };
  const servers = Object.fromEntries(Object.entries(faults).map(([name, [entry]]) => [name, entry]));
  const box = await withServers({ ...servers, good: stdio(ONE_TOOL, { timeoutMs: 5 }) }, { script: [] });

  const run = await box.run();

  expect(run.settled).toMatchObject({ reason: "finished", exitCode: 0 });
  expect(offeredNames(box)).toEqual(["mcp__good__echo"]);
  for (const [server, [, reason]] of Object.entries(faults)) {
    const event = run.of("mcp_server").find((candidate) => candidate.server === server);
    expect(event).toMatchObject({ server, status: "failed", error: expect.stringContaining(reason) });
    expect(run.stderr).toContain(`warning: MCP server "${server}" did not start: ${event.error}`);
  }
  expect(run.stderr).toContain('MCP server "good": "timeoutMs" is not supported');
  expect(run.stderr).toContain('MCP server "log-in": "oauth" is not supported');
});

test("a required server that does not start is a setup error, before the model is asked", async () => {
  const box = await withServers({ db: { command: "no-such-server", required: true } }, { script: [] });

  const run = await box.run();

  const cause = 'the required MCP server "db" did not start: no-such-server was not found';
  expect(run.settled).toMatchObject({ reason: "setup_error", cause, exitCode: 1 });
  expect(run.of("mcp_server")).toMatchObject([{ server: "db", status: "failed", required: true }]);
  expect(box.server.requests).toEqual([]);
});

test("a file that is not JSON is named, and ends the run only if it has a required server", async () => {
  const box = await scenario({ script: [] });
  const file = box.config("mcp.json", '{ "mcpServers": { "db": { "command" "db" } } }');
  const optional = await box.run();
  box.config("mcp.json", '{ "mcpServers": { "db": { "command" "db", "required": true } } }');
  const required = await box.run();

  expect(optional.settled.reason).toBe("finished");
  expect(optional.stderr).toContain(`${file} is not valid JSON at line 1`);
  expect(required.settled).toMatchObject({ reason: "setup_error", cause: expect.stringContaining(file) });
});

test("a server gets its folder, its variables and the home folder as pi gives them", async () => {
  const env = { JOINED: "$A-${A}-$$A-$!-$", PRINTED: "!echo $A" };
  const entry = { command: "node", args: [SCRIPTED_SERVER, "{}", "~/data", "a~b"], cwd: "sub", env };
  const variables = ["JOINED", "PRINTED", "A"].map((name) => call("mcp__s__variable", { name }));
  const box = await withServers({ s: entry }, { script: [call("mcp__s__facts", {}), ...variables] });
  box.write("sub/file", "");

  const [facts, ...values] = (await box.run([TASK], { env: { A: "1" } })).results.map(({ text }) => text);

  expect(JSON.parse(facts)).toMatchObject({ cwd: join(box.work, "sub"), args: [join(box.home, "data"), "a~b"] });
  expect(values).toEqual(["JOINED is 1-1-$A-!-$", "PRINTED is 1", "A is 1"]);
});
