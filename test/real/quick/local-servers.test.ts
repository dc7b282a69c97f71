/** SmolLM2-135M on both servers. No check depends on what this model chooses to say. */
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { sample } from "../../../scripts/scripted/samples.ts";
import { startScriptedServer } from "../../../scripts/scripted/server.ts";
import { bash, sandbox, TASK } from "../../support/sandbox.ts";
import { startRecorder } from "../recorder.ts";
import { modelFile, provide, startLlamaServer, startOllama } from "../servers.ts";
import { expectCompleted, onServer, replies, shownIn, textOf } from "../support.ts";

beforeAll(() => provide("llama.cpp", "ollama", "135M"));

/** Neither a server's default nor what the model was trained for. */
const WINDOW = 2048;
const LLAMA_WINDOW = ["--ctx-size", String(WINDOW), "--parallel", "1"];
const STORY = "Write a long story about a dragon.";

/** Sampling fields with which the server's grammar leaves the model one possible reply. */
const saying = (text) => ({
  temperature: 0,
  response_format: { type: "json_schema", json_schema: { name: "reply", schema: { type: "string", enum: [text] } } },
});

const expectWindowFound = (run) =>
  expect(run.of("context_status")[0]).toMatchObject({ window: WINDOW, windowSource: "server" });

/** A run that refuses a long task without sending it must have known the window first. */
async function expectLongTaskRefused(server) {
  const { url, exchanges } = await startRecorder(server.url);
  const run = await onServer(url).run({}, ["--no-tools", sample("prose", 20_000, 1)]);
  expect(run.settled).toMatchObject({ outcome: "failed", reason: "context_overflow" });
  expect(run.lastError).toContain(url);
  expect(run.lastError).toMatch(/2,?048/);
  expect(exchanges).toEqual([]);
}

describe.each([
  ["llama-server", () => startLlamaServer(LLAMA_WINDOW)],
  ["Ollama", () => startOllama(WINDOW)],
])("%s", (_name, start) => {
  test("knows the window before the first request, just started and then warm", async () => {
    const server = await start();
    await expectLongTaskRefused(server);
    await expectLongTaskRefused(server);

    const run = await onServer(`${server.url}/v1`).run(saying("Hello"), ["--no-tools", "Say hello."]);
    expectCompleted(run);
    expectWindowFound(run);
    expect(JSON.parse(textOf(replies(run)[0]))).toBe("Hello");
  });

  test("honours the reply limit, the temperature and the seed", async () => {
    const server = await start();
    const box = onServer(server.url);
    const models = [{ id: "smollm2", maxTokens: 12 }];
    const local = { baseUrl: `${server.url}/v1`, api: "openai-completions", apiKey: "none", models };
    box.config("models.json", { providers: { local } });
    async function story(sampling) {
      const flags = ["-p", "--mode", "json", "--model", "local/smollm2", "--system-prompt", "You write stories."];
      const once = ["--no-tools", "--max-nudges", "0", "--sampling", JSON.stringify(sampling)];
      return replies(await box.exec([...flags, ...once, STORY]))[0];
    }

    const greedy = await story({ temperature: 0 });
    expect(greedy).toMatchObject({ stopReason: "length", usage: { output: 12 } });
    const texts = [];
    for (const seed of [7, 8, 7]) texts.push(textOf(await story({ temperature: 2, seed })));
    expect(texts[2]).toBe(texts[0]);
    expect(new Set([textOf(greedy), ...texts]).size).toBe(3);
  });

  test("a run finishes although the server is killed and restarted in mid-reply", async () => {
    const server = await start();
    const sentence = sample("prose", 100, 1).replace(/\W+/g, " ");
    // The later prompts keep the run going even if the kill comes after the first reply's end.
    const prompts = ["Speak.", "Again.", "Once more."];
    const { output, done } = onServer(server.url).launch(saying(sentence), [
      "--no-tools",
      "--updates",
      "all",
      ...prompts,
    ]);
    await vi.waitUntil(() => output.stdout.includes('"text_delta"'), { timeout: 300_000, interval: 5 });
    await server.kill();
    await vi.waitUntil(() => output.stdout.includes('"auto_retry_start"'), { timeout: 60_000 });
    await server.start();
    const run = await done;

    expectCompleted(run);
    const whole = replies(run).filter(({ stopReason }) => stopReason === "stop");
    expect(whole.map((reply) => JSON.parse(textOf(reply)))).toEqual(prompts.map(() => sentence));
    expect(run.of("context_status").at(-1)).toMatchObject({ window: WINDOW, windowSource: "server" });
  });
});

test("llama.cpp's router names the window of a model that is not loaded yet", async () => {
  const folder = sandbox().work;
  symlinkSync(modelFile("135M"), join(folder, "smollm2.gguf"));
  const router = await startLlamaServer(LLAMA_WINDOW, ["--models-dir", folder]);
  expect(await router.page("/v1/models")).toMatchObject({ data: [{ status: { value: "unloaded" } }] });
  await expectLongTaskRefused(router);
});

test("a long session goes on with --continue on a cold Ollama, and keeps its task", async () => {
  const ollama = await startOllama(WINDOW);
  const { url, exchanges } = await startRecorder(ollama.url);
  const box = onServer(url);
  // A scripted model with no window makes the history, about four times as long as Ollama's window.
  const logs = Array.from({ length: 14 }, (_, page) => box.write(`${page}.log`, sample("logs", 700, page)));
  const scripted = await startScriptedServer({ script: logs.map((log) => bash(`cat ${log}`)) });
  onTestFinished(() => scripted.close());
  expect((await box.exec(["-p", "--base-url", scripted.url, "--model", "smollm2", TASK])).code).toBe(0);
  expect(await ollama.loaded()).toEqual([]);

  const run = await box.run(saying("Done"), ["--no-tools", "--continue", "Go on."]);
  expectCompleted(run);
  expectWindowFound(run);
  expect(run.settled.totals.prunes + run.settled.totals.compactions).toBeGreaterThan(0);
  expect(shownIn(exchanges.at(-1))).toContain(TASK);
  expect(ollama.truncations()).toEqual([]);

  // The log does tell when Ollama cuts a prompt: here, the whole history as the scripted model got it.
  const uncut = { ...scripted.requests.at(-1).body, tools: undefined };
  const controller = new AbortController();
  const sending = { method: "POST", body: JSON.stringify(uncut), signal: controller.signal };
  const sent = fetch(`${ollama.url}/v1/chat/completions`, sending).catch(() => {});
  await vi.waitUntil(() => ollama.truncations().length > 0, { timeout: 120_000 });
  controller.abort();
  await sent;
});

test("an Ollama that unloads its model after every request still has a known window", async () => {
  const ollama = await startOllama(WINDOW, { OLLAMA_KEEP_ALIVE: "0" });
  await expectLongTaskRefused(ollama);
  await ollama.unload();

  const run = await onServer(ollama.url).run(saying("Hello"), ["--no-tools", "Say hello.", "Again."]);
  expectCompleted(run);
  expect(run.of("context_status").map(({ window }) => window)).toEqual([WINDOW, WINDOW]);
});

test("the window that another client chose on Ollama is not taken for ours", async () => {
  const ollama = await startOllama(WINDOW);
  const body = JSON.stringify({ model: "smollm2", options: { num_ctx: 8192 } });
  await fetch(`${ollama.url}/api/generate`, { method: "POST", body });
  expect(await ollama.loaded()).toMatchObject([{ context_length: 8192 }]);
  await expectLongTaskRefused(ollama);
});

test("an Ollama that has no model, or is down, gets one line with its address and the cure", async () => {
  const ollama = await startOllama(WINDOW);
  const box = sandbox();
  const lines = async (...args) =>
    (await box.exec(["-p", "--base-url", ollama.url, ...args, TASK])).stderr.trimEnd().split("\n");
  await ollama.command("rm", "smollm2");
  expect(await lines()).toEqual([expect.stringMatching(`${ollama.url}.*ollama pull`)]);
  await ollama.kill();
  expect(await lines()).toEqual([expect.stringMatching(`${ollama.url}.*start it`)]);
});
