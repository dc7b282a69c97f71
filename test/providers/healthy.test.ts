import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { getApiProviders } from "@mariozechner/pi-ai";
import { expect, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { stripedPng } from "../drop-in/images.ts";
import { expectSameBehaviour, onBoth } from "../drop-in/oracle.ts";
import { byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { bedrockOverHttp1 } from "./apis/bedrock.ts";
import { APIS } from "./apis/index.ts";
import { codexOverWebSocket } from "./apis/responses.ts";
import { fence } from "./fence.ts";
import { providerScenario } from "./provider.ts";

const SCRIPT = [
  call("write", { path: "answer.txt", content: "42 ²\n" }, { thinking: "Write it first.", text: "Writing." }),
  {
    thinking: "Look at both.",
    calls: [
      { name: "bash", args: { command: "cat answer.txt" } },
      { name: "read", args: { path: "chart.png" } },
    ],
  },
  { thinking: "All is well.", text: "It is 42." },
];

test("every provider API in pi has a server here", () => {
  const inPi = byEngine(
    getApiProviders(),
    builtinProviders().flatMap((provider) => provider.getModels()),
  );

  expect(new Set(APIS.map(({ api }) => api))).toEqual(new Set(inPi.map(({ api }) => api)));
});

test.each([
  ...APIS.map((api) => [api.api, api]),
  ["openai-codex-responses over a WebSocket", codexOverWebSocket],
  ["bedrock-converse-stream over HTTP/1", bedrockOverHttp1],
])("%s: a run with thinking, calls and an image is the same as stock pi's", async (_name, api) => {
  const setup = { api, script: SCRIPT, model: { input: ["text", "image"] } };
  const story = (box) => {
    box.write("chart.png", stripedPng(8, 8));
    return box.run(["--thinking", "low", TASK, "Thank you."]);
  };
  const [ours, stock] = await onBoth(setup, story, providerScenario);

  expectSameBehaviour(ours, stock);
  expect(ours.read("answer.txt")).toBe("42 ²\n");
  expect(ours.server.requests).toHaveLength(4);
  expect(ours.server.requests[0].headers.upgrade).toBe(api.transport === "websocket" ? "websocket" : undefined);
  const counted = ours.server.requests.reduce((sum, { usage }) => sum + usage.input + usage.output, 0);
  expect(ours.runs[0].settled.totals.tokens.total).toBe(counted);
});

test("the fence around these runs stops a connection to any other server", async () => {
  const [box, other] = [await scenario({ script: [] }), await scenario({ script: [] })];
  box.config("models.json", modelsFor(other.server.url));
  const run = await box.run([TASK], { env: fence(box) });

  expect(run.lastError).toBe(`The fence stopped a connection to ${new URL(other.server.url).host}`);
  expect([...other.server.requests, ...other.server.pagesAsked]).toEqual([]);
});
