import { OPENAI_MODELS } from "@earendil-works/pi-ai/providers/openai.models";
import { getModel } from "@mariozechner/pi-ai";
import { expect, test } from "vitest";
import { TASK } from "../support/sandbox.ts";
import { openAiCompletions } from "./apis/chat.ts";
import { OWN_APIS } from "./apis/index.ts";
import { NEW } from "./apis/newest.ts";
import { providerScenario, repliesOf } from "./provider.ts";

test("a model that both pis know gets today's price, with its tiers", async () => {
  const api = { ...NEW.responses, model: "gpt-5.4" };
  const { cost } = OPENAI_MODELS[api.model];
  const [tier] = cost.tiers;
  const box = await providerScenario({
    api,
    script: [{ text: "short" }, { text: "long", promptTokens: tier.inputTokensAbove + 1 }],
  });
  const run = await box.run([TASK, "Again."]);

  expect(getModel("openai", api.model).cost).not.toEqual(cost);
  const rates = repliesOf(run).map(({ usage }) => (usage.cost.input / usage.input) * 1e6);
  expect(rates).toEqual([expect.closeTo(cost.input), expect.closeTo(tier.input)]);
});

test("a model that neither catalogue has costs nothing that is known, and a warning says so", async () => {
  const box = await providerScenario({ api: { ...NEW.anthropic, model: "claude-opus-9" }, script: [] });
  const run = await box.run();

  expect(run.stderr).toMatch(/claude-opus-9 is not a model that pi knows.*its cost is unknown/);
  expect(run.settled).toMatchObject({ outcome: "completed", totals: { cost: 0 } });
});

test.each(OWN_APIS.filter(({ api }) => /^(openai-(completions|responses)|anthropic|google)/.test(api)))(
  "$api reports the tokens that the model spent on reasoning",
  async (api) => {
    const box = await providerScenario({ api, script: [{ thinking: "Hm.", text: "done", reasoningTokens: 5 }] });

    expect(repliesOf(await box.run())[0].usage.reasoning).toBe(5);
  },
);

test.each([
  { api: NEW.chat, costKnown: true },
  { api: { ...NEW.chat, model: "unheard-of" }, costKnown: false },
  { api: { ...NEW.chat, model: "priced-by-hand" }, model: { cost: { input: 1, output: 2 } }, costKnown: true },
  { api: openAiCompletions, costKnown: false },
])("totals.costKnown is $costKnown for $api.model", async ({ costKnown, ...setup }) => {
  const { totals } = (await (await providerScenario({ script: [], ...setup })).run()).settled;

  expect([totals.costKnown, totals.cost > 0]).toEqual([costKnown, costKnown]);
});
