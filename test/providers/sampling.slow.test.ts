import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, TASK } from "../support/sandbox.ts";
import { APIS } from "./apis/index.ts";
import { providerScenario } from "./provider.ts";

const FIELDS = { temperature: 0, known_to_no_client: 7 };

const placeOf = (body) => body.generationConfig ?? body.additionalModelRequestFields ?? body.options ?? body;

test.each(APIS)("$api: --sampling reaches every request, summaries too", async (api) => {
  const script = Array.from({ length: 12 }, (_, seed) => ({ ...bash("true"), text: sample("prose", 5000, seed) }));
  const box = await providerScenario({ api, script, model: { contextWindow: 16_384 } });
  await box.run(["--sampling", JSON.stringify(FIELDS), TASK]);

  expect(box.server.requests.some(({ isSummary }) => isSummary)).toBe(true);
  for (const { body } of box.server.requests) expect(placeOf(body)).toMatchObject(FIELDS);
});
