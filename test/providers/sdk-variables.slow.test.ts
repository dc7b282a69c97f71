/** What the SDKs read from the environment reaches its own vendor, and nobody else. */
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../scripts/scripted/server.ts";
import { bash, byEngine, TASK } from "../support/sandbox.ts";
import { anthropic } from "./apis/anthropic.ts";
import { bedrock, bedrockOverHttp1 } from "./apis/bedrock.ts";
import { openAiCompletions } from "./apis/chat.ts";
import { OWN_APIS } from "./apis/index.ts";
import { catalogued } from "./apis/newest.ts";
import { openAiResponses } from "./apis/responses.ts";
import { providerScenario } from "./provider.ts";

const PLAIN = [
  ...["API_KEY", "AUTH_TOKEN", "OAUTH_TOKEN"].map((name) => `ANTHROPIC_${name}`),
  ...["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"].map((name) => `OPENAI_${name}`),
  ...["AWS_BEARER_TOKEN_BEDROCK", "AWS_SESSION_TOKEN", "AZURE_OPENAI_API_KEY", "MISTRAL_API_KEY"],
  ...["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_API_KEY"],
];
const AMBIENT = {
  ...Object.fromEntries(PLAIN.map((name) => [name, `ambient-${name}`])),
  ANTHROPIC_CUSTOM_HEADERS: "x-team: ambient-ANTHROPIC_CUSTOM_HEADERS",
  OPENAI_CUSTOM_HEADERS: "x-team: ambient-OPENAI_CUSTOM_HEADERS",
};

const only = (...names) => Object.fromEntries(names.map((name) => [name, AMBIENT[name]]));

async function requestsOf(setup, env) {
  const box = await providerScenario({ script: [bash("echo ${#OPENAI_ORG_ID}")], ...setup });
  const run = await box.run([TASK], { env });

  expect(run.settled.outcome, run.stderr).toBe("completed");
  expect(run.results[0].text.trim(), "commands keep the whole environment").toBe(`${env.OPENAI_ORG_ID?.length ?? 0}`);
  return box.server.requests;
}

const ambientIn = (requests) => [...new Set(JSON.stringify(requests).match(/(?<=ambient-)\w+/g))].sort();

test.each([...OWN_APIS, bedrockOverHttp1])("$api: a user's own server gets its key alone", async (api) => {
  const requests = await requestsOf({ api }, AMBIENT);

  expect(ambientIn(requests)).toEqual([]);
  for (const { headers } of requests) expect(JSON.stringify(headers)).toContain(api.apiKey ?? "dummy-key");
});

test("Azure's variable for the address does not take another provider's key elsewhere", async () => {
  const elsewhere = await listen((_request, response) => response.writeHead(401).end());
  onTestFinished(elsewhere.close);
  const api = OWN_APIS.find(({ api }) => api === "azure-openai-responses");

  expect(await requestsOf({ api }, { AZURE_OPENAI_BASE_URL: elsewhere.url })).toHaveLength(2);
});

test.each([
  [catalogued(anthropic, "minimax", "MiniMax-M2.7", "MINIMAX_API_KEY"), []],
  [catalogued(openAiCompletions, "deepseek", "deepseek-v4-pro", "DEEPSEEK_API_KEY"), []],
  [
    catalogued(openAiResponses, "openai", "gpt-5.4", "OPENAI_API_KEY"),
    ["OPENAI_API_KEY", ...byEngine([], ["OPENAI_CUSTOM_HEADERS"]), "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"],
  ],
  [
    catalogued(bedrock, "amazon-bedrock", "us.anthropic.claude-opus-4-7", "AWS_BEARER_TOKEN_BEDROCK"),
    ["AWS_BEARER_TOKEN_BEDROCK"],
  ],
])("provider %# of the catalogue gets no variables but its own", async (api, names) => {
  expect(ambientIn(await requestsOf({ api }, AMBIENT))).toEqual(names);
});

test("ANTHROPIC_AUTH_TOKEN alone is a key for Anthropic, and goes as a bearer token", async () => {
  const api = catalogued(anthropic, "anthropic", "claude-sonnet-4-5", "UNREAD");
  const [{ headers }] = await requestsOf({ api }, only("ANTHROPIC_AUTH_TOKEN"));

  expect([headers.authorization, headers["x-api-key"]]).toEqual(["Bearer ambient-ANTHROPIC_AUTH_TOKEN", undefined]);
});

test("a provider whose key is that variable gets it as its pi sends it", async () => {
  const setup = { api: anthropic, provider: { apiKey: "$ANTHROPIC_AUTH_TOKEN" } };
  const [{ headers }] = await requestsOf(setup, AMBIENT);

  const token = AMBIENT.ANTHROPIC_AUTH_TOKEN;
  expect([headers.authorization, headers["x-api-key"]]).toEqual([byEngine(`Bearer ${token}`, undefined), token]);
});

test("an extension's hook on the request sees the whole environment", async () => {
  const box = await providerScenario({ api: openAiCompletions, script: [] });
  const hook = "({ payload }) => ({ ...payload, user: process.env.OPENAI_ORG_ID })";
  const extension = box.write("hook.js", `export default (pi) => pi.on("before_provider_request", ${hook});`);
  await box.run(["-e", extension, TASK], { env: AMBIENT });

  const [{ body, headers }] = box.server.requests;
  expect([body.user, ambientIn(headers)]).toEqual([AMBIENT.OPENAI_ORG_ID, []]);
});
