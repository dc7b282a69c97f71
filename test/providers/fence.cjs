// Preloaded into a runner: any connection but one to FENCE_ALLOWS ends the process before it is made.
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");

const connect = Socket.prototype.connect;
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const { host, port } = typeof first === "object" ? first : { host: second, port: first };
  if (`${host}:${port}` === process.env.FENCE_ALLOWS) return connect.apply(this, args);
  writeSync(2, `The fence stopped a connection to ${host}:${port}\n`);
  process.kill(process.pid, "SIGKILL");
};
