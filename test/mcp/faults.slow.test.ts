import { expect, onTestFinished, test, vi } from "vitest";
import { Server } from "../../src/mcp/server.ts";
import { until } from "../faults/support/processes.ts";
import { call } from "../support/sandbox.ts";
import { failed, httpServer, ok, statuses, stdio, withServers } from "./support.ts";

test.each(["stdio", "http", "sse"])("over %s, a server that dies or floods costs one call", async (transport) => {
  const echo = call("mcp__s__echo", { words: "here" });
  const script = [call("mcp__s__die", {}), echo, call("mcp__s__flood", { piece: "x" }), echo];
  const entry = transport === "stdio" ? stdio({}, { env: { DATABASE: "db:5432" } }) : (await httpServer())[transport];
  const box = await withServers({ s: entry }, { script });

  const run = await box.run();

  const death = transport === "stdio" ? "code 3. Its stderr ends: fatal: lost the database" : "closed the connection";
  expect(run.results).toEqual([failed(death), ok("here"), failed("over 32 MB without a whole answer"), ok("here")]);
  expect(run.settled.reason).toBe("finished");
  // A broken request leaves a streamable session usable.
  const losses = Array(transport === "http" ? 1 : 2).fill(["s disconnected", "s connected"]);
  expect(statuses(run)).toEqual(["s connected", ...losses.flat()]);
});

test("a server that sends much, but answers, is left alone", async () => {
  const script = Array(2).fill(call("mcp__s__repeat", { words: "x", times: 17_000_000 }));
  const run = await (await withServers({ s: stdio() }, { script })).run();

  expect(run.results.map(({ isError }) => isError)).toEqual([false, false]);
  expect(statuses(run)).toEqual(["s connected"]);
});

test("a call that hangs times out and is cancelled, while one that reports progress may take longer", async () => {
  const server = await httpServer();
  const calls = [
    { name: "mcp__s__hang", args: {} },
    { name: "mcp__s__slow", args: { steps: 35, ms: 100 } },
  ];
  const script = [{ calls }, call("mcp__s__echo", { words: "here" })];
  const box = await withServers({ s: { ...server.http, timeout: 3 } }, { script });

  const run = await box.run();

  expect(run.results).toEqual([failed("did not answer within its timeout of 3 s"), ok("finished"), ok("here")]);
  expect(run.of("tool_execution_update")[0].partialResult.content[0].text).toBe("1 of 35 done");
  expect(server.requests.filter(({ message }) => message?.method === "notifications/cancelled")).toHaveLength(1);
  expect(statuses(run)).toEqual(["s connected"]);
  expect(server.requests.at(-1).method).toBe("DELETE");
});

test("a call that only ever reports progress ends too", async () => {
  const config = { name: "s", ...(await httpServer()).http };
  const server = new Server(config, "/", () => {});
  const slow = (await server.start()).find(({ name }) => name === "slow");
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());

  const onprogress = () => vi.setSystemTime(Date.now() + 600_000);
  await expect(server.call(slow, { steps: 10, ms: 1 }, { onprogress })).rejects.toThrow("progress for over 1800 s");
  await server.close();
});

test("a server that is slow to come up, forgets its session or has a bad moment is used all the same", async () => {
  let requests = 0;
  const server = await httpServer({
    refuse: ({ message }) => (++requests === 1 || message?.params?.arguments?.words === "502") && { status: 502 },
  });
  const script = (_request, step) => {
    if (step === 2) server.sessions.clear();
    return step < 3 ? call("mcp__s__echo", { words: ["502", "same", "new"][step] }) : { text: "done" };
  };
  const run = await (await withServers({ s: server.http }, { script })).run();

  expect(run.results).toEqual([failed("HTTP 502"), ok("same"), ok("new")]);
  const calls = server.requests.filter(({ message }) => message?.method === "tools/call");
  expect(calls.map(({ headers }) => headers["mcp-session-id"])).toEqual(["1", "1", "1", "2"]);
});

test("a server of the stateless revision is found out, or named in the configuration", async () => {
  const servers = { found: stdio({ stateless: true }), named: stdio({ stateless: true }, { protocol: "2026-07-28" }) };
  const script = Object.keys(servers).map((words) => call(`mcp__${words}__echo`, { words }));

  expect((await (await withServers(servers, { script })).run()).results).toEqual([ok("found"), ok("named")]);
});

test("tools that a server adds later are named in a warning", async () => {
  let launched;
  const script = async (_request, step) => {
    if (step === 0) return call("mcp__s__grow", {});
    await until(() => launched.output.stderr.includes("\n"));
    return { text: "done" };
  };
  launched = (await withServers({ s: stdio() }, { script })).launch();

  expect((await launched.done).stderr).toMatch(/"s" has new tools, which are not offered .*: late\n$/);
});
