/** Listeners on loopback that misbehave below HTTP. */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { Worker } from "node:worker_threads";
import { onTestFinished } from "vitest";

/** `stopListening` closes the port and leaves the open connections alone. */
export async function tcpServer(onConnection, port = 0) {
  const sockets = [];
  const server = createServer((socket) => {
    sockets.push(socket.on("error", () => {}));
    onConnection(socket);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const address = server.address();
  return { sockets, port: address.port, host: `127.0.0.1:${address.port}`, stopListening: () => server.close() };
}

export function forward(socket, url) {
  const upstream = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => socket.destroy());
  socket.pipe(upstream).pipe(socket);
}

const NEVER_ACCEPTS = `
  const server = require("node:net").createServer().listen({ host: "127.0.0.1", port: 0, backlog: 1 }, () => {
    require("node:worker_threads").parentPort.postMessage(server.address().port);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  });`;

/** Linux drops the packets for a listener whose backlog is full. One of 1 holds two connections. */
export async function droppingHost() {
  const worker = new Worker(NEVER_ACCEPTS, { eval: true });
  const [port] = await once(worker, "message");
  const fillers = [1, 2].map(() => connect(port, "127.0.0.1").on("error", () => {}));
  await Promise.all(fillers.map((socket) => once(socket, "connect")));
  onTestFinished(async () => {
    for (const socket of fillers) socket.destroy();
    await worker.terminate();
  });
  return `127.0.0.1:${port}`;
}
