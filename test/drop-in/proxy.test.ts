import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { bedrock } from "../providers/apis/bedrock.ts";
import { forward, tcpServer } from "../server/sockets.ts";
import { bash, sandbox, scenario, TASK } from "../support/sandbox.ts";

/** A proxy that forwards plain requests and refuses to tunnel, as Squid does for any port but 443. */
async function proxyTo(server) {
  const seen = { targets: new Set(), sent: "", requests: 0, sockets: new Set() };
  const proxy = createServer((incoming, response) => {
    const { host, pathname } = new URL(incoming.url);
    seen.targets.add(host);
    seen.sockets.add(incoming.socket);
    seen.requests++;
    seen.sent += `${incoming.method} ${pathname}\n`;
    incoming.on("data", (bytes) => {
      seen.sent += bytes;
    });
    const upstream = request(server.url + pathname, { method: incoming.method, headers: incoming.headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    incoming.pipe(upstream).on("error", () => response.destroy());
  }).on("connect", (_request, client) => client.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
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

test("each forwarded request has a connection of its own, since some proxies answer only the first", async () => {
  const box = await scenario({ script: [bash("true"), bash("true")] });
  const { url, seen } = await proxyTo(box.server);
  await box.run([TASK], { env: { http_proxy: url } });

  expect(box.server.requests).toHaveLength(3);
  expect(seen.sockets.size).toBe(seen.requests);
});

test("an https server is reached through a tunnel, so that the proxy sees no key", async () => {
  const box = await scenario({ script: [] });
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url }, client) => {
    tunnels.push(url);
    client.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  box.config("models.json", modelsFor(box.server.url.replace("http:", "https:")));
  const env = { HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}` };
  await box.run(["--retry-budget", "0", "--no-window-probe", TASK], { env });

  expect(tunnels).toEqual([new URL(box.server.url).host]);
});

test.each(["127.0.0.1", "::1, 127.0.0.0/8"])("a host in NO_PROXY=%s is reached directly", async (list) => {
  const box = await scenario({ script: [] });
  const proxy = await proxyTo(box.server);
  const run = await box.run([TASK], { env: { HTTP_PROXY: proxy.url, NO_PROXY: list } });

  expect(run.settled.outcome).toBe("completed");
  expect(proxy.seen.targets.size).toBe(0);
});

test("a proxy needs no scheme, gets its login, and serves for the addresses outside a range", async () => {
  const box = await scenario({ script: [] });
  const proxy = await proxyTo(box.server);
  const env = { ALL_PROXY: proxy.url.replace("http://", "me:p%40ss@"), NO_PROXY: "127.1.0.0/16" };
  const run = await box.run([TASK], { env });

  expect(run.settled.outcome).toBe("completed");
  expect(proxy.seen.sent).toContain(TASK);
  expect(box.server.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("me:p@ss")}`);
});

test("http_proxy alone leaves an https address direct", async () => {
  const [server, proxy] = await Promise.all([1, 2].map(() => tcpServer((socket) => socket.destroy())));
  const args = ["-p", "--base-url", `https://${server.host}`, "--model", "model", "--retry-budget", "0", TASK];
  await sandbox().exec(args, { env: { http_proxy: proxy.host } });

  expect(server.sockets).not.toEqual([]);
  expect(proxy.sockets).toEqual([]);
});

test.for([
  ["through a proxy that has no scheme", "127.1.0.0/16", /^CONNECT 127/],
  ["directly, inside a range of NO_PROXY", "127.0.0.0/8", /^$/],
])("Bedrock, which has a client of its own, is reached %s", async ([, NO_PROXY, proxyHears]) => {
  let heard = "";
  const server = await tcpServer((socket) => socket.destroy());
  const proxy = await tcpServer((socket) =>
    socket.once("data", (data) => {
      heard += data;
      socket.destroy();
    }),
  );
  const box = sandbox();
  box.config("models.json", modelsFor(`https://${server.host}`, {}, { api: bedrock.api }));
  const env = { ...bedrock.env, AWS_EC2_METADATA_DISABLED: "true", https_proxy: proxy.host, NO_PROXY };
  await box.exec(["-p", "--model", "scripted/model", "--retry-budget", "0", TASK], { env });

  expect(heard).toMatch(proxyHears);
  expect(server.sockets.length > 0).toBe(heard === "");
});

test("a SOCKS proxy carries the requests", async () => {
  const box = await scenario({ script: [] });
  const proxy = await tcpServer(async (socket) => {
    for (const reply of [
      [5, 0],
      [5, 0, 0, 1, 0, 0, 0, 0, 0, 0],
    ]) {
      await once(socket, "data");
      socket.write(Buffer.from(reply));
    }
    forward(socket, box.server.url);
  });
  const run = await box.run(["--no-window-probe", TASK], { env: { all_proxy: `socks5h://${proxy.host}` } });

  expect(run).toMatchObject({ code: 0, stderr: "" });
  expect(proxy.sockets).toHaveLength(1);
});

test("a variable that names no proxy fails the run at once, and its value is not shown", async () => {
  const box = await scenario({ script: [] });
  const run = await box.run([TASK], { env: { http_proxy: "socks4://me:hunter2@127.0.0.1:1" } });

  expect(run.settled).toMatchObject({ outcome: "failed", failure: "setup", totals: { retries: 0 } });
  expect(run.lastError).toContain("$http_proxy must name an http, https or socks5 proxy");
  expect(run.stdout + run.stderr).not.toContain("hunter2");
  expect(box.server.requests).toEqual([]);
});
