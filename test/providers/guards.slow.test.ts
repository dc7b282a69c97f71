import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { bash, TASK } from "../support/sandbox.ts";
import { APIS } from "./apis/index.ts";
import { providerScenario } from "./provider.ts";

const KEY = "sk-test-5f2c9d1e7a3b4c6d8e0f";
const WINDOW = 16_384;

const times = (count, step) => Array.from({ length: count }, (_, seed) => step(seed));

test.each(APIS)("$api: a key is hidden where the model, a tool and errors repeat it", async (api) => {
  const apiKey = api.apiKey ?? KEY;
  const refusal = (status) => ({ status, message: `Bad key ${apiKey}` });
  const script = [{ ...bash("cat key.txt"), text: `It is ${apiKey}.` }, refusal(503), refusal(401)];
  const box = await providerScenario({ api: { ...api, apiKey }, script });
  box.write("key.txt", apiKey);
  const run = await box.run();

  expect(run.results).toEqual([{ isError: false, text: "[redacted]" }]);
  expect(run.lastError).toContain("Bad key [redacted]");
  expect(run.stdout + run.stderr + box.read(box.sessionFiles()[0])).not.toContain(apiKey);
});

test.each(APIS)("$api: a history that outgrows the window is summarised by the model", async (api) => {
  const script = times(14, (seed) => ({ ...bash("true"), text: sample("prose", 5000, seed) }));
  const box = await providerScenario({ api, script, model: { contextWindow: WINDOW }, window: WINDOW });
  const run = await box.run(["--thinking", "low", TASK]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: script.length + 1 } });
  expect(new Set(run.of("compaction_end").map(({ result }) => result.details.method))).toEqual(new Set(["summary"]));
  expect(box.server.requests.filter((request) => request.overflowed)).toEqual([]);
  expect(box.server.requests.at(-1).text).toContain(TASK);
  expect(box.server.requests.at(-1).text).toContain(JSON.stringify(SCRIPTED_SUMMARY).slice(1, -1));
});
