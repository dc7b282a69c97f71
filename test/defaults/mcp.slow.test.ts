import { expect, test } from "vitest";
import { NODE as NODE_24 } from "../../bench/runners.ts";
import { named, offeredNames, offeredTools, ok, stdio, withServers } from "../mcp/support.ts";
import { call, TASK } from "../support/sandbox.ts";

test("on Node 24, a result with U+2028 is read", async () => {
  const box = await withServers({ s: stdio({}, { timeout: 20 }) }, { script: [call("mcp__s__separators", {})] });

  expect((await box.run([TASK], { node: NODE_24 })).results).toEqual([ok("one\u2028two\u2029three")]);
});

test("an empty cursor is a cursor", async () => {
  const box = await withServers({ s: stdio({ tools: named("a", "b"), emptyCursor: true }) }, { script: [] });
  await box.run();

  expect(offeredNames(box)).toEqual(["mcp__s__a", "mcp__s__b"]);
});

test("`format` is shown to the model and left to the server, while types are still checked", async () => {
  const properties = { at: { type: "string", format: "date-time" }, format: { type: "integer" } };
  const tools = [{ name: "reflect", inputSchema: { type: "object", properties } }];
  const script = [call("mcp__s__reflect", { at: "2026-03-01T09:30:00" }), call("mcp__s__reflect", { format: "long" })];
  const box = await withServers({ s: stdio({ tools }) }, { script });
  const { results } = await box.run();

  expect(offeredTools(box)[0].parameters.properties).toEqual(properties);
  expect(results).toMatchObject([ok('{"at":"2026-03-01T09:30:00"}'), { isError: true }]);
});
