/** The keys that the newer pi added to models.json, on a user's own server. */
import { afterEach, expect, test, vi } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { variableFor } from "../../src/engine/models/models-file.ts";
import { stripedPng } from "../drop-in/images.ts";
import { anthropic } from "../providers/apis/anthropic.ts";
import { openAiCompletions as api } from "../providers/apis/chat.ts";
import { providerScenario } from "../providers/provider.ts";
import { bash, call, TASK } from "../support/sandbox.ts";

afterEach(() => vi.unstubAllEnvs());

test("samplingParams reach every request, summaries too", async () => {
  const script = Array.from({ length: 14 }, (_, seed) => ({ ...bash(`: ${seed}`), text: sample("prose", 5000, seed) }));
  const model = {
    contextWindow: 16_384,
    samplingParams: { seed: 7, temperature: 1 },
    samplingParamsByThinkingLevel: { off: { temperature: 0.7 }, low: { top_k: 20 } },
  };
  const modelOverrides = { model: { samplingParams: { temperature: 0.6 } } };
  const box = await providerScenario({ api, script, model, provider: { modelOverrides } });
  const run = await box.run(["--thinking", "low", TASK]);

  const { requests } = box.server;
  expect(requests.some(({ isSummary }) => isSummary)).toBe(true);
  for (const { body } of requests) expect(body).toMatchObject({ seed: 7, temperature: 0.6, top_k: 20 });
  expect(run.stderr).toBe("");
});

test.each([
  {
    model: { compat: { supportsStore: false, thinkingFormat: "qwen" } },
    body: { enable_thinking: true },
  },
  { model: { compat: { thinkingFormat: "together" } }, body: { reasoning: { enabled: true } } },
  { provider: { compat: { vllmPriority: 3 } }, body: { priority: 3 } },
  { model: { thinkingLevelMap: { max: "all" } }, body: { reasoning_effort: "all" } },
])("a request with $body", async ({ body, ...config }) => {
  const box = await providerScenario({ api, script: [], ...config });
  await box.run(["--thinking", "max", TASK]);

  expect(box.server.requests[0].body).toMatchObject(body);
});

test("with supportsFinishReason off, a reply without one is whole", async () => {
  const model = { compat: { supportsFinishReason: false } };
  const box = await providerScenario({ api, script: [{ text: "done", cut: true }], model });

  expect((await box.run()).settled).toMatchObject({ outcome: "completed", totals: { retries: 0 } });
});

test("an image that the model reads is resized to its inputLimits", async () => {
  const model = { input: ["text", "image"], inputLimits: { images: { resize: { maxWidth: 16 } } } };
  const box = await providerScenario({ api, script: [call("read", { path: "chart.png" })], model });
  box.write("chart.png", stripedPng(64, 32));

  expect((await box.run()).results[0].text).toContain("displayed at 16x8");
});

test("the key may be in auth.json alone, and its absence is named before any request", async () => {
  const box = await providerScenario({ api, script: [], provider: { apiKey: undefined } });
  const without = await box.run([TASK], { env: { OPENAI_API_KEY: "for-another-server" } });
  box.config("auth.json", { scripted: { type: "api_key", key: "from-auth-json" } });
  await box.run();

  expect(without.stderr).toContain("No API key found for scripted");
  expect(box.server.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer from-auth-json"]);
});

test("keys that have no effect are named", async () => {
  const model = {
    contextLength: 1,
    compat: { supportsMagic: true },
    promptCache: { short: 300 },
    samplingParams: { top_k: 1 },
  };
  const box = await providerScenario({ api: anthropic, script: [], model });
  const run = await box.run();

  for (const key of ["0.contextLength", "0.compat.supportsMagic", "0.promptCache", "samplingParams"])
    expect(run.stderr).toContain(key);
  expect(box.server.requests[0].body).not.toHaveProperty("top_k");
  expect(run.code).toBe(0);
});

test.each([
  [{ samplingParams: "hot" }, "providers.scripted.models.0.samplingParams: must be object"],
  [{ compat: { vllmPriority: "high" } }, "providers.scripted.models.0.compat.vllmPriority: must be number"],
])("%j is refused by name", async (model, message) => {
  const box = await providerScenario({ api, script: [], model });
  const run = await box.run();

  expect(run.stderr).toContain(message);
  expect(box.server.requests).toEqual([]);
});

test.each([
  ["Bearer $TEAM", "Bearer blue"],
  ["a${TEAM}b-$TEAM", "ablueb-blue"],
  ["$$TEAM", "$TEAM"],
  ["$!cat", "!cat"],
  ["x-$aB9", "x-$aB9"],
  ["pa$$word", undefined],
])("the value %s resolves to %s", (value, expected) => {
  vi.stubEnv("TEAM", "blue");

  expect(variableFor(value)).toBe(expected);
});

test("a variable inside a value must be set", () => {
  expect(() => variableFor("Bearer $NO_SUCH_TOKEN")).toThrow("NO_SUCH_TOKEN");
});
