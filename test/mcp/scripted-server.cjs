/**
 * A scripted MCP server, for faults. Run as a program it speaks stdio, and takes its setup as JSON in its one argument.
 * `respond` is the same server for the HTTP transports.
 */
const { appendFileSync, writeSync } = require("node:fs");

const text = (words) => ({ content: [{ type: "text", text: words }] });
const notify = (method, params) => ({ jsonrpc: "2.0", method, params });

/** `wire` can send a message, write raw text without end, and end the server. */
const TOOLS = {
  echo: ({ words }) => text(words),
  reflect: (args) => text(JSON.stringify(args)),
  returns: ({ result }) => result,
  repeat: ({ words, times }) => text(words.repeat(times)),
  variable: ({ name }) => text(`${name} is ${process.env[name]}`),
  facts: () => text(JSON.stringify({ pid: process.pid, cwd: process.cwd(), args: process.argv.slice(3) })),
  separators: () => text("one\u2028two\u2029three"),
  hang: () => new Promise(() => {}),
  die: (_args, wire) => new Promise(() => wire.die()),
  flood: ({ piece }, wire) => new Promise(() => wire.flood(piece.repeat(65_536 / piece.length))),
  async slow({ steps, ms }, wire, { progressToken }) {
    for (let progress = 1; progress <= steps; progress++) {
      await new Promise((done) => setTimeout(done, ms));
      wire.send(notify("notifications/progress", { progressToken, progress, total: steps }));
    }
    return text("finished");
  },
  grow(_args, wire, _meta, setup) {
    setup.tools = [{ name: "late" }];
    wire.send(notify("notifications/tools/list_changed"));
    return text("grown");
  },
};

function listTools({ tools, pageSize = 100, endless, emptyCursor }, cursor) {
  const all = tools ?? Object.keys(TOOLS).map((name) => ({ name, inputSchema: { type: "object" } }));
  if (emptyCursor) return cursor === "" ? { tools: all.slice(1) } : { tools: all.slice(0, 1), nextCursor: "" };
  cursor ??= "0";
  const end = Number(cursor) + pageSize;
  return { tools: all.slice(Number(cursor), end), nextCursor: end < all.length || endless ? String(end) : undefined };
}

async function respond({ id, method, params = {} }, setup, wire) {
  if (id === undefined || method === undefined) return;
  const capabilities = setup.noTools ? {} : { tools: { listChanged: !setup.stateless } };
  const serverInfo = { name: "scripted", version: "1" };
  const methods = {
    ...(setup.stateless
      ? { "server/discover": () => ({ supportedVersions: ["2026-07-28"], capabilities }) }
      : { initialize: () => ({ protocolVersion: params.protocolVersion, capabilities, serverInfo }) }),
    ...(setup.noTools ? {} : { "tools/list": () => listTools(setup, params.cursor) }),
    "tools/call": () =>
      TOOLS[params.name]?.(params.arguments, wire, params._meta ?? {}, setup) ?? text(`called ${params.name}`),
  };
  const revision = setup.stateless && { resultType: "complete", ttlMs: 0, cacheScope: "private" };
  const outcome = methods[method]
    ? { result: { ...revision, ...(await methods[method]()) } }
    : { error: { code: -32601, message: "Method not found" } };
  wire.send({ jsonrpc: "2.0", id, ...outcome });
}

function flood(stream, piece) {
  stream.write(piece, (error) => error || setImmediate(flood, stream, piece));
}

function serveStdio(setup) {
  if (setup.pidFile) appendFileSync(setup.pidFile, `${process.pid}\n`);
  if (setup.stubborn) {
    for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => {});
    setInterval(() => {}, 1000);
  }
  process.stdout.on("error", () => {});
  process.stdout.write('Listening on stdio\n{"level":"info"}\n{ broken\n');
  const wire = {
    send: (message) => process.stdout.write(`${JSON.stringify(message)}\r\n`),
    flood: (piece) => flood(process.stdout, piece),
    die() {
      writeSync(2, `fatal: lost the database at ${process.env.DATABASE}\n`);
      process.exit(3);
    },
  };
  require("node:readline")
    .createInterface({ input: process.stdin })
    .on("line", (line) => setup.mute || respond(JSON.parse(line), setup, wire))
    .on("close", () => setup.farewellFile && appendFileSync(setup.farewellFile, "stdin was closed\n"));
}

module.exports = { respond, flood };
if (require.main === module) serveStdio(JSON.parse(process.argv[2] ?? "{}"));
