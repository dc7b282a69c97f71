import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { modelsFor, startScriptedServer } from "../../scripts/scripted/server.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed, expectSignalled, toldIn } from "./support/endings.ts";
import { preloading, until } from "./support/processes.ts";
import { httpError, openStream, PASSING_FAULTS, STALLS, textChunk } from "./support/replies.ts";

const LOADING = httpError(503, "Loading model");
const waitsOf = (run) => run.of("auto_retry_start").map((event) => event.delayMs);
/** From the session's start to the run's end, with every attempt and every wait. */
const durationOf = (run) => run.settled.timestamp - Date.parse(run.events[0].timestamp);

/** Launches a run, and stops it as soon as it announces a wait. */
async function firstWait(box, args = [TASK]) {
  const { child, output, done } = box.launch(args);
  await until(() => output.stdout.includes('"auto_retry_start"') || child.exitCode !== null);
  child.kill("SIGTERM");
  const run = await done;
  expectSignalled(run, "SIGTERM");
  return waitsOf(run)[0];
}

describe("a passing fault", () => {
  test("of any kind is retried once, with the same request", async () => {
    const names = Object.keys(PASSING_FAULTS);
    const box = await scenario({ script: names.flatMap((name) => [PASSING_FAULTS[name], bash("true")]) });
    const run = await box.run();

    const { requests } = box.server;
    const retried = names.filter((_name, index) => {
      const [failed, next] = requests.slice(2 * index).map((request) => JSON.stringify(request.body));
      return next !== undefined && next === failed;
    });
    expect(retried).toEqual(names);
    expectCompleted(run);
    expect(run.settled.totals).toMatchObject({ retries: names.length, turns: names.length + 1 });
    expect(run.of("auto_retry_end")).toMatchObject(names.map(() => ({ success: true, attempt: 1 })));
  });

  test("is kept in the session as a failed reply, and never sent to the model again", async () => {
    const box = await scenario({ script: [{ text: "Half an ans", finish: null }] });
    await box.run();
    await box.run(["--continue", "Go on."]);

    const replies = box.entries().filter((entry) => entry.message?.role === "assistant");
    expect(replies.map((entry) => entry.message.stopReason)).toEqual(["error", "stop", "stop"]);
    expect(toldIn(box.server.requests.at(-1))).not.toContain("Half an ans");
  });

  test("leaves only the whole answer in text mode", async () => {
    const box = await scenario({ script: [{ text: "Half an ans", finish: null }, { text: "The answer." }] });
    const run = await box.run(["--mode", "text", TASK]);

    expect(run).toMatchObject({ code: 0, stdout: "The answer.\n" });
  });
});

describe("a server that is away", () => {
  test("is waited for well past pi's three retries, by one retry layer", async () => {
    const box = await scenario({ script: Array(9).fill(LOADING), settings: { retry: { baseDelayMs: 1 } } });
    const run = await box.run();

    expectCompleted(run);
    expect(box.server.requests).toHaveLength(10);
    expect(run.of("auto_retry_start").map((event) => event.attempt)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
    expect(run.of("auto_retry_start")[0].errorMessage).toContain("Loading model");
  });

  test("is waited for while it refuses connections in mid-run", async () => {
    const box = await scenario({ script: [bash("until [ -e closed ]; do sleep 0.02; done")] });
    const { output, done } = box.launch();
    await until(() => output.stdout.includes('"tool_execution_start"'));
    await box.server.close();
    box.write("closed", "");
    await until(() => output.stdout.split('"auto_retry_start"').length > 5);
    const reloaded = await startScriptedServer({ script: [], port: Number(new URL(box.server.url).port) });
    onTestFinished(() => reloaded.close());

    expectCompleted(await done);
    expect(reloaded.requests).toHaveLength(1);
  });

  test("fails the run with its own words once attempts and waits have spent --retry-budget", async () => {
    const box = await scenario({ script: () => sleep(400, LOADING) });
    const run = await box.run(["--retry-budget", "1", TASK]);

    expectFailed(run, "provider_error", /Loading model/);
    expect(waitsOf(run).length).toBeGreaterThan(0);
    // The first failure is free, and three more take over a second.
    expect(box.server.requests.length).toBeLessThanOrEqual(4);
    expect(run.of("auto_retry_end")).toMatchObject([{ success: false }]);
  });

  test("gets a fresh budget for each outage", async () => {
    const pause = httpError(429, "Slow down", { "retry-after": "1" });
    const box = await scenario({ script: [pause, bash("true"), pause, bash("true"), pause] });

    expectCompleted(await box.run(["--retry-budget", "2.5", TASK]));
  });
});

describe("a server that never answered", () => {
  const GIVE_UP_MS = 30_000;

  test("is given up early when it refuses connections", async () => {
    const box = await scenario({ script: [] });
    // Nothing listens on the near end of an open connection, and nothing else can take that port.
    const socket = connect(Number(new URL(box.server.url).port), "127.0.0.1");
    onTestFinished(() => void socket.destroy());
    await once(socket, "connect");
    box.config("models.json", modelsFor(`http://127.0.0.1:${socket.localPort}`));
    const run = await box.run();

    expectFailed(run, "provider_error", /ECONNREFUSED|refused/i);
    expect(run.settled.cause).toContain(`127.0.0.1:${socket.localPort}`);
    expect(durationOf(run)).toBeLessThanOrEqual(GIVE_UP_MS);
  });

  test("is given up early when it speaks no TLS", async () => {
    const box = await scenario({ script: [], settings: { retry: { baseDelayMs: 20_000 } } });
    box.config("models.json", modelsFor(box.server.url.replace("http:", "https:")));
    const run = await box.run();

    expectFailed(run, "provider_error", /SSL|EPROTO/);
    expect(waitsOf(run)).toEqual([]);
  });

  test("is not tried again with a request that cannot be made", async () => {
    const box = await scenario({ script: [] });
    box.config("models.json", modelsFor("not an address"));
    const run = await box.run();

    expectFailed(run, "provider_error", /Invalid URL/);
    expect(waitsOf(run)).toEqual([]);
  });

  test("is given up early when its name does not resolve", async () => {
    const box = await scenario({ script: [] });
    box.config("models.json", modelsFor("http://model.invalid"));
    const resolverThatKnowsNothing = `require("node:dns").lookup = (hostname, ...rest) => process.nextTick(
      rest.at(-1), Object.assign(new Error("getaddrinfo ENOTFOUND " + hostname), { code: "ENOTFOUND", hostname }));`;
    const run = await box.run([TASK], preloading(box, resolverThatKnowsNothing));

    expectFailed(run, "provider_error", /model\.invalid/);
    expect(durationOf(run)).toBeLessThanOrEqual(GIVE_UP_MS);
  });
});

describe("Retry-After", () => {
  const told = (value) => () => httpError(429, "Slow down", { "retry-after": value });

  test("in seconds or as a date sets the wait", async () => {
    const inTwoMinutes = () => told(new Date(Date.now() + 120_000).toUTCString())();

    expect(await firstWait(await scenario({ script: told("120") }))).toBe(120_000);
    expect(await firstWait(await scenario({ script: inTwoMinutes }))).toSatisfy((ms) => ms > 60_000 && ms <= 120_000);
  });

  test("of an hour is a visible wait within the budget", async () => {
    const wait = await firstWait(await scenario({ script: told("3600") }));

    expect(wait).toBeGreaterThan(1000);
    expect(wait).toBeLessThanOrEqual(600_000);
  });

  test("that makes no sense falls back to the back-off", async () => {
    const box = await scenario({ script: ["soon", "-5", "", "0"].map((value) => told(value)()) });
    const run = await box.run();

    expectCompleted(run);
    expect(waitsOf(run)).toEqual(Array(4).fill(expect.toSatisfy((ms) => Number.isFinite(ms) && ms >= 0 && ms < 1000)));
  });
});

describe("a stalled reply", () => {
  test("of any kind is retried after --stall-timeout, and its socket is closed", async () => {
    let abandoned = 0;
    const watched = (response) => response.on("close", () => abandoned++);
    const stalls = [watched, ...Object.values(STALLS)];
    const box = await scenario({ script: (_request, step) => stalls[step] ?? { text: `${abandoned} closed` } });
    const run = await box.run(["--stall-timeout", "0.5", TASK]);

    expectCompleted(run);
    expect(run.settled.totals.retries).toBeGreaterThanOrEqual(stalls.length);
    expect(run.of("message_end").at(-1).message.content).toMatchObject([{ text: "1 closed" }]);
  });

  test("is retried even when the stall outlasted the retry budget, as it does by default", async () => {
    const box = await scenario({ script: [STALLS["no headers"]] });

    expectCompleted(await box.run(["--stall-timeout", "1.5", "--retry-budget", "1", TASK]));
  });

  test("is not one that is slow but moving", async () => {
    const slowly = (response) => {
      openStream(response);
      let left = 30;
      const timer = setInterval(() => {
        if (left-- > 0) response.write(textChunk("."));
        else response.end('data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n');
      }, 100);
      response.on("close", () => clearInterval(timer));
    };
    const box = await scenario({ script: [slowly] });
    const run = await box.run(["--stall-timeout", "2", TASK]);

    expectCompleted(run);
    expect(run.settled.totals.retries).toBe(0);
  });

  test.for(["0", "99999999"])("is not made up by --stall-timeout %s", async (seconds) => {
    const box = await scenario({ script: () => new Promise((reply) => setTimeout(reply, 200, { text: "done" })) });
    const run = await box.run(["--stall-timeout", seconds, TASK]);

    expectCompleted(run);
    expect(run.settled.totals.retries).toBe(0);
  });

  test("is not one whose socket stays open after [DONE]", async () => {
    const box = await scenario({
      script: [bash("echo ran"), { text: "done" }].map((reply) => ({ ...reply, keepOpen: true })),
    });
    const run = await box.run();

    expectCompleted(run);
    expect(run.results).toEqual([{ isError: false, text: "ran\n" }]);
    expect(run.settled.totals.retries).toBe(0);
  });
});

describe("the user's retry settings", () => {
  test.for([
    ["--retry-budget 0", ["--retry-budget", "0"], {}, {}],
    ["PI_HEADLESS_RETRY_BUDGET=0", [], { PI_HEADLESS_RETRY_BUDGET: "0" }, {}],
    ["retry.enabled: false", [], {}, { retry: { enabled: false } }],
    ["retry.maxRetries: 0", [], {}, { retry: { maxRetries: 0 } }],
  ])("%s means one request", async ([, args, env, settings]) => {
    const box = await scenario({ script: [LOADING], settings });
    const run = await box.run([...args, TASK], { env });

    expectFailed(run, "provider_error", /Loading model/);
    expect(box.server.requests).toHaveLength(1);
    expect(run.settled.totals.retries).toBe(0);
  });

  test("maxRetries bounds the retries of each request", async () => {
    const script = [LOADING, LOADING, bash("true"), LOADING, LOADING, LOADING];
    const box = await scenario({ script, settings: { retry: { maxRetries: 2, baseDelayMs: 1 } } });
    const run = await box.run();

    expectFailed(run, "provider_error", /Loading model/);
    expect(box.server.requests).toHaveLength(6);
    expect(run.of("auto_retry_start")).toMatchObject([1, 2, 1, 2].map((attempt) => ({ attempt, maxAttempts: 2 })));
  });

  test("baseDelayMs sets the scale of a back-off that grows, then levels off", async () => {
    const box = await scenario({ script: Array(12).fill(LOADING), settings: { retry: { baseDelayMs: 4 } } });
    const waits = waitsOf(await box.run());

    expect(waits[0]).toBeLessThanOrEqual(8);
    expect(waits[3]).toBeGreaterThan(2 * waits[0]);
    expect(waits[11]).toBeLessThan(2 * waits[9]);
  });

  test("without them, the first wait is on pi's scale of two seconds", async () => {
    const box = await scenario({ script: () => LOADING, settings: { retry: undefined } });

    expect(await firstWait(box)).toSatisfy((ms) => ms >= 1000 && ms <= 3000);
  });
});
