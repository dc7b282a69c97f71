import { ANTHROPIC_MODELS } from "@earendil-works/pi-ai/providers/anthropic.models";
import { describe, expect, test } from "vitest";
import { stripedPng } from "../drop-in/images.ts";
import { openAiCompletions } from "../providers/apis/chat.ts";
import { NEW } from "../providers/apis/newest.ts";
import { providerScenario, repliesOf } from "../providers/provider.ts";
import { bash, TASK } from "../support/sandbox.ts";

test("a model that only the newer pi knows gets its thinking fields, reply limit and price", async () => {
  const box = await providerScenario({ api: NEW.anthropic, script: [{ ...bash("true"), reasoningTokens: 5 }] });
  const run = await box.run(["--thinking", "max", TASK]);

  const [{ body, usage }] = box.server.requests;
  const { maxTokens, cost } = ANTHROPIC_MODELS[NEW.anthropic.model];
  expect(body).toMatchObject({ max_tokens: maxTokens, thinking: { type: "adaptive" } });
  expect(body.messages.at(-1).output_config).toEqual({ effort: "max" });
  expect(repliesOf(run)[0]).toMatchObject({ rawStopReason: "tool_use", usage: { reasoning: 5 } });
  expect(repliesOf(run)[0].usage.cost.total).toBeCloseTo(
    (usage.input * cost.input + usage.output * cost.output) / 1e6,
    9,
  );
  expect(run.stderr).toBe("");
});

describe("the key for a model", () => {
  test("comes from --api-key, then auth.json, then models.json, then the environment", async () => {
    const box = await providerScenario({ api: NEW.chat, script: [], provider: { apiKey: "from-models-json" } });
    await box.run();
    box.config("auth.json", { deepseek: { type: "api_key", key: "!echo from-auth-json" } });
    await box.run();
    await box.run(["--api-key", "from-the-flag", TASK]);

    const keys = box.server.requests.map(({ headers }) => headers.authorization.replace("Bearer ", ""));
    expect(keys).toEqual(["from-models-json", "from-auth-json", "from-the-flag"]);
  });

  test("may be a login, which is refreshed and stored again when it has expired", async () => {
    const box = await providerScenario({
      api: NEW.piMessages,
      script: [],
      pages: { "/v1/oauth/token": { access_token: "new-access-token", refresh_token: "next", expires_in: 3600 } },
    });
    const baseUrl = `${box.server.url}/v1`;
    box.config("models.json", {
      providers: { team: { oauth: "radius", baseUrl, api: "pi-messages", models: [{ id: "m" }] } },
    });
    box.config("auth.json", { team: { type: "oauth", access: "old", refresh: "first", expires: 1 } });
    const run = await box.exec(["--model", "team/m", TASK]);

    expect(run.stderr).toBe("");
    expect(box.server.requests[0].headers.authorization).toBe("Bearer new-access-token");
    expect(JSON.parse(box.read(`${box.agentDir}/auth.json`)).team).toMatchObject({ type: "oauth", refresh: "next" });
  });
});

test("an attached image is resized to the model's inputLimits", async () => {
  const model = { input: ["text", "image"], inputLimits: { images: { resize: { maxWidth: 16 } } } };
  const box = await providerScenario({ api: openAiCompletions, script: [], model });
  await box.run([`@${box.write("chart.png", stripedPng(64, 32))}`, TASK]);

  expect(box.server.requests[0].text).toContain("displayed at 16x8");
});

test("--sampling comes before samplingParams", async () => {
  const model = { samplingParams: { temperature: 1, top_k: 20 } };
  const box = await providerScenario({ api: openAiCompletions, script: [], model });
  await box.run(["--sampling", '{"temperature":0,"seed":7}', TASK]);

  expect(box.server.requests[0].body).toMatchObject({ temperature: 0, seed: 7, top_k: 20 });
});
