/** Ways to carry requests to `answer(request)`, which gives a refusal, or `{ frames, keepOpen, cut }`. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { NODE as NODE_24 } from "../../bench/runners.ts";
import { sendJson } from "../../scripts/scripted/server.ts";

const UNZSTD = "process.stdin.pipe(zlib.createZstdDecompress()).pipe(process.stdout)";

/** The newer pi compresses Codex's requests on a Node that has zstd, which the tests' own may lack. */
async function bodyOf(request) {
  const input = await buffer(request);
  const isPacked = request.headers["content-encoding"] === "zstd";
  return JSON.parse(isPacked ? execFileSync(NODE_24, ["-e", UNZSTD], { input }) : input);
}

const overHttp = (api, answer) => async (request, response) => {
  if (api.pages?.[request.url]) return sendJson(response, { status: 200, body: api.pages[request.url] });
  if (request.method !== "POST" || !api.path.test(request.url)) return sendJson(response, { status: 404 });
  const reply = answer({ path: request.url, headers: request.headers, body: await bodyOf(request) });
  if (!reply.frames) return sendJson(response, reply);
  response.writeHead(200, { "content-type": api.contentType ?? "text/event-stream" });
  for (const frame of reply.frames) response.write(frame);
  if (!reply.keepOpen) response.end();
};

function overWebSocket(api, answer) {
  const server = createServer(overHttp(api, answer));
  new WebSocketServer({ server }).on("connection", (socket, { url, headers }) => {
    socket.on("error", () => socket.terminate());
    socket.on("message", (data) => {
      const reply = answer({ path: url, headers, body: JSON.parse(data) });
      for (const frame of reply.frames) socket.send(frame.split("\ndata: ")[1]);
      if (reply.cut) socket.close();
    });
  });
  return server;
}

const SERVERS = {
  http1: (api, answer) => createServer(overHttp(api, answer)),
  http2: (api, answer) => createHttp2Server(overHttp(api, answer)),
  websocket: overWebSocket,
};

/** Serves on loopback until the test ends, and returns the address. */
export async function serve(api, answer) {
  const server = SERVERS[api.transport ?? "http1"](api, answer);
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `http://127.0.0.1:${server.address().port}`;
}
