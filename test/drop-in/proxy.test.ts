import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { scenario, TASK } from "../support/sandbox.ts";

/** A proxy that tunnels to the scripted server, whatever it is asked for, and records what passes. */
async function proxyTo(server) {
  const seen = { targets: new Set(), sent: "" };
  const proxy = createServer().on("connect", (request, client) => {
    seen.targets.add(request.url);
    const upstream = connect(Number(new URL(server.url).port), "127.0.0.1");
    client.write("HTTP/1.1 200 Connection Established\r\n\r\n");
    client.on("data", (bytes) => {
      seen.sent += bytes;
    });
    client.pipe(upstream).pipe(client);
    for (const socket of [client, upstream]) socket.on("error", () => socket.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  return { url: `http://127.0.0.1:${proxy.address().port}`, seen };
}

test.each(["HTTP_PROXY", "http_proxy"])("requests go through the proxy that %s names", async (variable) => {
  const box = await scenario({ script: [] });
  const proxy = await proxyTo(box.server);
  const run = await box.run([TASK], { env: { [variable]: proxy.url } });

  expect(run.settled.outcome).toBe("completed");
  expect([...proxy.seen.targets]).toEqual([new URL(box.server.url).host]);
  expect(proxy.seen.sent).toContain(TASK);
  expect(proxy.seen.sent.match(/GET \//g) ?? []).toHaveLength(box.server.pagesAsked.length);
});

test("a host in NO_PROXY is reached directly", async () => {
  const box = await scenario({ script: [] });
  const proxy = await proxyTo(box.server);
  const run = await box.run([TASK], { env: { HTTP_PROXY: proxy.url, NO_PROXY: "127.0.0.1" } });

  expect(run.settled.outcome).toBe("completed");
  expect(proxy.seen.targets.size).toBe(0);
});
