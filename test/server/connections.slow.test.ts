/** Faults of the connection itself. Those that take real time share one test, so that they wait side by side. */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { bash, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { droppingHost, forward, tcpServer } from "./sockets.ts";

const NO_PROBE = ["--no-window-probe", TASK];
const LAST_WORDS = `${sse({ choices: [{ delta: { content: "done" }, finish_reason: "stop" }] })}data: [DONE]\n\n`;
const GONE = "the server closed its port while the reply was silent";
/** Just over the silence after which a fresh connection is tried. */
const PAST_THE_CHECK_MS = 32_000;

const begin = (response) => response.writeHead(200, { "content-type": "text/event-stream" }).write(": open\n\n");
const retryCauses = (run) => run.of("auto_retry_start").map(({ errorMessage }) => errorMessage);

/** The second request, on a reused connection, is left to `respond`. `port` stands in front of the scripted model. */
async function behindPort(respond) {
  const box = await scenario({ script: [bash("true"), (response) => respond(response, port)] });
  const open = (number) => tcpServer((socket) => forward(socket, box.server.url), number);
  const port = await open();
  box.config("models.json", modelsFor(`http://${port.host}`));
  return { ...box, port, reopen: () => open(port.port) };
}

async function shutsDown(name, beforeSilence) {
  const box = await behindPort((response, port) => {
    beforeSilence(response);
    port.stopListening();
  });
  const { output, done } = box.launch(NO_PROBE);
  await vi.waitUntil(() => output.stdout.includes('"auto_retry_start"'), { timeout: 58_000 });
  await box.reopen();
  const run = await done;
  expect(run.settled.outcome, name).toBe("completed");
  expect(retryCauses(run)[0], name).toContain(GONE);
}

/** The other APIs have no scripted model, so this goes as far as the retry. */
async function shutsDownOn(api) {
  const port = await tcpServer((socket) => socket.once("data", () => port.stopListening()));
  const box = sandbox();
  box.config("models.json", modelsFor(`http://${port.host}`, {}, { api }));
  const { output } = box.start(["-p", "--mode", "json", "--model", "scripted/model", ...NO_PROBE]);
  await vi.waitFor(() => expect(output.stdout, api).toContain(GONE), { timeout: 58_000 });
}

async function isLeftAlone(name, respond, args = []) {
  const box = await behindPort(async (response, port) => {
    begin(response);
    await respond(response, port);
    response.end(LAST_WORDS);
  });
  const run = await box.run([...args, ...NO_PROBE]);
  expect(run.settled, name).toMatchObject({ outcome: "completed", totals: { retries: 0 } });
  expect(box.server.requests, name).toHaveLength(2);
}

/** With pi's own waits between retries. `spentMs` is what the run may wait before its first line. */
async function isGivenUp(name, url, { args, env, spentMs = 0, cure = "start the server" } = {}) {
  const box = sandbox();
  box.config("models.json", modelsFor(url));
  const { child, done } = box.start(["-p", "--mode", "json", ...(args ?? ["--model", "scripted/model"]), TASK], {
    env,
  });
  await once(child.stdout, "data");
  const startedAt = performance.now();
  const run = await done;
  expect(run.settled, name).toMatchObject({ outcome: "failed", reason: "provider_error", failure: "network" });
  expect(run.settled.cause, name).toMatch(new RegExp(`cannot connect to ${url}.*${cure}`));
  expect(performance.now() - startedAt + spentMs, name).toBeLessThan(30_000);
}

/** Every page hangs. The run may wait ten seconds for them, and only once. */
async function hangsOnPages(name, argsFor) {
  let firstPageAt;
  let lastRequestAt;
  const hang = () => {
    firstPageAt ??= performance.now();
  };
  const script = (_request, step) => {
    lastRequestAt = performance.now();
    return step < 2 ? bash("true") : { text: "done" };
  };
  const box = await scenario({ script, pages: new Proxy({}, { get: () => hang }) });
  const run = await box.exec([...argsFor(box), TASK]);
  expect(run.settled.outcome, name).toBe("completed");
  expect(lastRequestAt - firstPageAt, name).toBeLessThan(19_000);
}

test("a server that is gone or never answers is told from one that is slow", async () => {
  const [dropping, mute] = [await droppingHost(), (await tcpServer(() => {})).host];
  const viaBaseUrl = (url) => ["--base-url", url, "--model", "model:high"];
  const outcomes = await Promise.allSettled([
    shutsDown("shut down in mid-reply", begin),
    shutsDown("shut down before the headers", () => {}),
    shutsDownOn("anthropic-messages"),
    shutsDownOn("openai-responses"),
    isLeftAlone("silent, and listening", async (_response, { sockets }) => {
      const before = sockets.length;
      await vi.waitUntil(() => sockets.length > before, { timeout: 58_000 });
      await sleep(500);
    }),
    isLeftAlone("finishing its last reply behind a closed port", async (response, port) => {
      port.stopListening();
      for (const half of [1, 2]) await sleep(PAST_THE_CHECK_MS / 2).then(() => response.write(`: ping ${half}\n\n`));
    }),
    isLeftAlone("waited for without end", (_response, port) => port.stopListening() && sleep(PAST_THE_CHECK_MS), [
      "--stall-timeout",
      "0",
    ]),
    isGivenUp("packets dropped", `http://${dropping}`),
    isGivenUp("packets dropped, with --base-url", `http://${dropping}`, {
      args: viaBaseUrl(`http://${dropping}`),
      spentMs: 10_000,
    }),
    isGivenUp("no end to the handshake", `https://${mute}`, {
      args: ["--model", "scripted/model", "--no-window-probe"],
    }),
    isGivenUp("no answer to CONNECT", `https://${mute}`, { env: { https_proxy: mute }, cure: "proxy in .https_proxy" }),
    hangsOnPages("pages hang", (box) => box.flags),
    hangsOnPages("pages hang, with --base-url", (box) => ["-p", "--mode", "json", ...viaBaseUrl(box.server.url)]),
  ]);
  for (const { reason } of outcomes) expect.soft(reason?.message).toBeUndefined();
});

test.for(["directly", "through a proxy"])(
  "a connection that dies %s is said to be closed by the server",
  async (route) => {
    const box = await scenario({
      script: [
        { text: "Half a", ending: (response) => response.destroy() },
        (response) => response.destroy(),
        { status: 503, body: "busy" },
      ],
    });
    // The scripted server takes a request in a proxy's form too.
    const run = await box.run(NO_PROBE, { env: route === "directly" ? {} : { http_proxy: box.server.url } });

    expect(run.settled.outcome).toBe("completed");
    expect(retryCauses(run)).toEqual([
      expect.stringContaining("the server closed the connection in mid-reply"),
      expect.stringContaining("the server closed the connection without a reply"),
      expect.not.stringContaining("closed"),
    ]);
  },
);
