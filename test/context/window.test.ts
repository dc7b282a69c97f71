import { expect, onTestFinished, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { listen, sendJson } from "../../scripts/scripted/server.ts";
import { bash, scenario, TASK } from "../support/sandbox.ts";
import { countTokens, peak, promptText, reading, refusals, taskRequests } from "./support.ts";

const lastStatus = (run) => run.of("context_status").at(-1);
const llamaProps = (n_ctx) => ({ "/props": { default_generation_settings: { n_ctx } } });
const refusing =
  (message, status = 400) =>
  () => ({ status, body: { error: { message } } });

test.each([
  ["llama.cpp's /props", llamaProps(8192)],
  [
    "llama.cpp's model list",
    { "/v1/models": { data: [{ id: "x.gguf", meta: { n_ctx: 8192, n_ctx_train: 262_144 } }] } },
  ],
  [
    "vLLM and SGLang",
    {
      "/v1/models": {
        data: [
          { id: "other", max_model_len: 4096 },
          { id: "model", max_model_len: 8192 },
        ],
      },
    },
  ],
  [
    "LM Studio",
    {
      "/api/v1/models": {
        models: [
          {
            key: "model",
            max_context_length: 262_144,
            loaded_instances: [{ id: "model", config: { context_length: 8192 } }],
          },
        ],
      },
    },
  ],
  ["Ollama", { "/api/ps": { models: [{ name: "model:latest", context_length: 8192 }] } }],
])("finds the window from %s", async (_server, pages) => {
  const box = await reading({ turns: 6, size: 2048, window: 8192, pages });
  const run = await box.run();

  expect(lastStatus(run)).toMatchObject({ window: 8192, windowSource: "server" });
  expect(run.settled.outcome).toBe("completed");
  expect(refusals(box.server)).toEqual([]);
});

test.each([
  ["the server's figure replaces pi's fallback", {}, [], { window: 262_144, windowSource: "server" }],
  ["a smaller declared window wins", { contextWindow: 128_000 }, [], { window: 128_000, windowSource: "model" }],
  [
    "--context-window replaces the declared one",
    { contextWindow: 8192 },
    ["--context-window", "50000"],
    { window: 50_000 },
  ],
  ["--no-window-probe does not ask", {}, ["--no-window-probe"], { window: 128_000, windowSource: "fallback" }],
])("%s", async (_name, model, flags, expected) => {
  const box = await scenario({ script: [bash("sleep 0.3")], pages: llamaProps(262_144), model });
  expect(lastStatus(await box.run([...flags, TASK]))).toMatchObject(expected);
});

test("asks again once the first request has made Ollama load the model", async () => {
  const loaded = () => (box.server.requests.length > 0 ? [{ name: "model", context_length: 4096 }] : []);
  const pages = { "/api/ps": (response) => sendJson(response, { status: 200, body: { models: loaded() } }) };
  const box = await scenario({ script: [bash("sleep 0.3"), bash("sleep 0.3")], pages });

  expect(lastStatus(await box.run())).toMatchObject({ window: 4096, windowSource: "server" });
});

test("a probe that hangs, redirects or answers nonsense neither stops the run nor leaves the server", async () => {
  let visits = 0;
  const elsewhere = await listen((_request, response) => response.end(String(++visits)));
  onTestFinished(() => elsewhere.close());
  const pages = {
    "/props": () => {},
    "/v1/models": (response) => response.writeHead(302, { location: elsewhere.url }).end(),
    "/api/ps": (response) => response.end("<html>"),
    "/api/v1/models": { models: "none" },
  };
  const run = await (await scenario({ script: [], pages })).run();

  expect(run.settled.outcome).toBe("completed");
  expect(lastStatus(run).windowSource).toBe("fallback");
  expect(visits).toBe(0);
});

test("lowers max_tokens to what fits, and says so", async () => {
  const box = await reading({ turns: 7, window: 32_768, checksMaxTokens: true, model: { contextWindow: 32_768 } });
  const run = await box.run();
  const { requests } = box.server;

  expect(refusals(box.server)).toEqual([]);
  expect(requests[0].maxTokens).toBe(16_384);
  expect(requests.at(-1).maxTokens).toBeGreaterThan(8000);
  expect(lastStatus(run).loweredMaxTokens).toBe(requests.at(-1).maxTokens);
});

test.each([
  ["names no figure", { refuse: refusing("Your input exceeds the context window of this model") }, 1],
  ["names only the window", { refuse: refusing("Range of input length should be [1, 16384]") }, 1],
  ["counts max_tokens in", { checksMaxTokens: true }, 1],
  [
    "counts max_tokens in and names nothing",
    { checksMaxTokens: true, refuse: refusing("Input is too long for requested model.") },
    4,
  ],
  ["limits bytes", { refuse: () => ({ status: 413, body: "Request exceeds the maximum size" }) }, 1],
  [
    "has no error key",
    {
      refuse: () => ({
        status: 400,
        body: { object: "error", message: "maximum context length is 16384 tokens, please reduce" },
      }),
    },
    1,
  ],
])("learns from a server that %s, and each retry is smaller", async (_how, server, mostRefusals) => {
  const box = await reading({ turns: 20, window: 16_384, model: { contextWindow: 262_144 }, ...server });
  const run = await box.run();

  expect(run.settled, run.stderr).toMatchObject({ outcome: "completed", totals: { turns: 21 } });
  expect(refusals(box.server).length).toBeGreaterThan(0);
  expect(refusals(box.server).length).toBeLessThanOrEqual(mostRefusals);
  const requests = taskRequests(box.server);
  const size = ({ promptTokens, maxTokens }) => promptTokens + maxTokens;
  for (const [index, request] of requests.entries()) {
    if (request.overflowed) expect(size(requests[index + 1])).toBeLessThan(size(request));
  }
});

test("a full pool is waited out, and teaches no window", async () => {
  const full = { status: 500, body: { error: { code: 500, message: "Context size has been exceeded." } } };
  const box = await scenario({ script: [bash("seq 500"), full, full], model: { contextWindow: 32_768 } });
  const run = await box.run();

  expect(run.settled.totals).toMatchObject({ retries: 2, prunes: 0, compactions: 0 });
  expect(lastStatus(run).window).toBe(32_768);
});

test("notices a server that silently drops the start of long prompts", async () => {
  const box = await reading({ turns: 25, size: 1500, reportUsage: ({ promptTokens }) => Math.min(promptTokens, 8192) });
  const run = await box.run();

  expect(lastStatus(run)).toMatchObject({ window: 8192, windowSource: "truncation" });
  expect(box.server.requests.filter(({ promptTokens }) => promptTokens > 8192).length).toBeLessThanOrEqual(3);
  expect(run.stderr).toContain("drop part of long prompts");
});

test.each([
  ["a constant", () => 2000],
  ["only what its cache missed", ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens],
  ["zero", () => 0],
])("a server that reports %s is still kept within its window", async (_what, reportUsage) => {
  const box = await reading({ turns: 20, size: 3000, window: 32_768, model: { contextWindow: 32_768 }, reportUsage });
  const run = await box.run();

  expect(refusals(box.server)).toEqual([]);
  expect(lastStatus(run).window).toBe(32_768);
  expect(peak(box.server)).toBeGreaterThan(32_768 / 2);
});

test.each([
  ["stated", { contextWindow: 8192 }, 0],
  ["learned from a refusal", {}, 1],
])("a task that cannot fit a %s window fails at once, with both sizes", async (_how, model, requests) => {
  const box = await scenario({ script: [], window: 8192, countTokens, model });
  const run = await box.run([sample("logs", 20_000)]);

  expect(run.settled).toMatchObject({ outcome: "failed", reason: "context_overflow", exitCode: 1, blame: "model" });
  expect(run.lastError).toMatch(/about 1[56]\d{3} tokens.*8192/);
  expect(box.server.requests).toHaveLength(requests);
});

test("a server that refuses even a small task is the one whose window is to be raised", async () => {
  const refusal = { status: 400, body: { error: { message: "Your input exceeds the context window of this model." } } };
  const run = await (await scenario({ script: () => refusal, model: { contextWindow: 128_000 } })).run();

  expect(run.settled).toMatchObject({
    outcome: "failed",
    reason: "context_overflow",
    failure: "setup",
    blame: "setup",
  });
  expect(run.lastError).toMatch(/refuses even about \d+ tokens as too many.*give the server at \S+ a larger window/);
});

test("a window that the system prompt and the tools fill is the set-up's fault", async () => {
  const run = await (await scenario({ script: [], model: { contextWindow: 512 } })).run();

  expect(run.settled).toMatchObject({ reason: "context_overflow", blame: "setup", exitCode: 1 });
  expect(run.lastError).toMatch(/the task cannot fit.*512/);
});

test("an overflow with the cuts switched off is the model's, however large the system prompt", async () => {
  const box = await reading({ turns: 15, window: 8192, model: { contextWindow: 8192 } });
  const run = await box.run(["--no-context-guard", "--append-system-prompt", sample("prose", 24_000), TASK]);

  expect(run.settled).toMatchObject({ reason: "context_overflow", blame: "model" });
  expect(run.settled.totals.turns).toBeGreaterThan(0);
});

test("a task that takes most of the window still runs", async () => {
  const task = sample("prose", 30_000);
  const box = await reading({ turns: 15, window: 8192, model: { contextWindow: 8192 } });
  const run = await box.run([task]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 16 } });
  for (const request of taskRequests(box.server)) expect(promptText(request)).toContain(task);
});
