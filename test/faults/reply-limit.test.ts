import { expect, test } from "vitest";
import { byEngine, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted } from "./support/endings.ts";

const PI_CAP = 32_000;

test("maxTokens in the user's models.json is sent as it is", async () => {
  const box = await scenario({ script: [], model: { contextWindow: 262_144, maxTokens: 65_536 } });
  await box.run();

  expect(box.server.requests.map((request) => request.maxTokens)).toEqual([65_536]);
});

test("it is lowered to what the window leaves", async () => {
  const model = { contextWindow: 65_536, maxTokens: 65_536 };
  const box = await scenario({ script: [], model, window: 65_536, checksMaxTokens: true });

  expectCompleted(await box.run());
  expect(box.server.requests).toMatchObject([{ overflowed: false }]);
  expect(box.server.requests[0].maxTokens).toBeGreaterThan(PI_CAP);
});

test.for([
  ["gets the limit that its pi sends", {}, byEngine(PI_CAP, 65_536)],
  ["takes the user's override", { "openai/gpt-oss-120b": { maxTokens: 50_000 } }, 50_000],
])("a catalogue model %s", async ([, modelOverrides, expected]) => {
  const box = await scenario({ script: [] });
  box.config("models.json", {
    providers: { groq: { baseUrl: `${box.server.url}/v1`, apiKey: "none", modelOverrides } },
  });
  await box.exec(["--print", "--provider", "groq", "--model", "openai/gpt-oss-120b", TASK]);

  expect(box.server.requests.map((request) => request.maxTokens)).toEqual([expected]);
});
