import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { expectCompleted } from "../faults/support/endings.ts";
import { bash, scenario } from "../support/sandbox.ts";

test("a reply that a gateway compressed is read", async () => {
  const chunk = { choices: [{ delta: { content: "Unpacked." }, finish_reason: "stop" }] };
  const compressed = (response) =>
    response
      .writeHead(200, { "content-type": "text/event-stream", "content-encoding": "gzip" })
      .end(gzipSync(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`));
  const run = await (await scenario({ script: [compressed] })).run();

  expectCompleted(run);
  expect(run.of("turn_end").at(-1).message.content).toEqual([{ type: "text", text: "Unpacked." }]);
});

test("a redirect is followed with the same body", async () => {
  const redirect = (response) => response.writeHead(307, { location: "/moved/chat/completions" }).end();
  const box = await scenario({ script: [redirect, redirect, bash("true")] });
  const run = await box.run();

  expectCompleted(run);
  expect(run.settled.totals.retries).toBe(0);
  expect(box.server.requests[2].body).toEqual(box.server.requests[0].body);
});
