/** The newest models, in the built file and in the newer pi's real CLI, on one Node and against loopback servers. */

import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { NEW_PI, NODE } from "../../bench/runners.ts";
import { comparableHeaders, neutral } from "../drop-in/comparable.ts";
import { PI_DOCS } from "../drop-in/oracle.ts";
import { anthropic } from "../providers/apis/anthropic.ts";
import { openAiCompletions } from "../providers/apis/chat.ts";
import { gemini } from "../providers/apis/gemini.ts";
import { catalogued, NEW } from "../providers/apis/newest.ts";
import { codexOverWebSocket, openAiResponses } from "../providers/apis/responses.ts";
import { providerScenario, repliesOf } from "../providers/provider.ts";
import { call, jsonLines, TASK } from "../support/sandbox.ts";

const run = promisify(execFile);

const LOWER_LEVELS = ["xhigh", "high", "medium", "low", "minimal", "off"];

/** A prompt that names a level of thinking sets it. */
const EXTENSION = `export default function (pi) {
  pi.on("before_agent_start", ({ prompt }) => {
    if (${JSON.stringify(LOWER_LEVELS)}.includes(prompt)) pi.setThinkingLevel(prompt);
  });
}`;

const SCRIPT = [
  call("bash", { command: "echo 42" }, { thinking: "Look first.", text: "Looking." }),
  { thinking: "That is all.", text: "It is 42.", reasoningTokens: 3 },
];

async function play(isOurs, setup, args, env = {}) {
  const box = await providerScenario({ script: SCRIPT, ...setup });
  const extension = box.write(join(box.root, "levels.js"), EXTENSION);
  const flags = [...box.flags, "--print", "-e", extension, ...args];
  const options = { cwd: box.work, env: { ...box.env, ...PI_DOCS, ...env }, maxBuffer: 2 ** 26 };
  const running = run(NODE, [isOurs ? box.program : NEW_PI.program, ...flags], options);
  running.child.stdin.end();
  const events = jsonLines((await running).stdout);
  return { ...box, replies: repliesOf({ events }) };
}

const onBoth = (...story) => Promise.all([play(true, ...story), play(false, ...story)]);

const requestsOf = ({ server, root }) =>
  neutral(
    server.requests.map(({ path, headers, body }) => ({
      path,
      headers: comparableHeaders(headers),
      body,
    })),
    root,
  );

const factsOf = ({ replies }) =>
  replies.map(({ usage, stopReason, rawStopReason = stopReason }) => ({ usage, stopReason, rawStopReason }));

async function expectSameRequests(setup, args, env) {
  const [ours, theirs] = await onBoth(setup, args, env);

  expect(theirs.replies.map(({ errorMessage }) => errorMessage).filter(Boolean)).toEqual([]);
  expect(theirs.replies.length).toBeGreaterThan(1);
  expect(requestsOf(ours)).toEqual(requestsOf(theirs));
  expect(factsOf(ours)).toMatchObject(factsOf(theirs));
  return ours;
}

const EVERY_LEVEL = ["--thinking", "max", TASK, ...LOWER_LEVELS];

test.each([
  ...Object.values({ ...NEW, codex: { ...NEW.codex, ...codexOverWebSocket, nodeOptions: "" } }),
  catalogued(anthropic, "anthropic", "claude-haiku-5-5", "ANTHROPIC_AUTH_TOKEN"),
  catalogued(anthropic, "anthropic", "claude-opus-5-6", "ANTHROPIC_API_KEY"),
  catalogued(anthropic, "anthropic", "claude-fable-5", "ANTHROPIC_API_KEY"),
  catalogued(anthropic, "minimax", "MiniMax-M3", "MINIMAX_API_KEY"),
  catalogued(openAiCompletions, "openrouter", "z-ai/glm-5.4", "OPENROUTER_API_KEY"),
  catalogued(openAiCompletions, "zai", "glm-5.4", "ZAI_API_KEY"),
  catalogued(openAiResponses, "meta", "muse-spark-1.3", "META_API_KEY"),
  catalogued(gemini, "opencode", "gemini-4-argon", "OPENCODE_API_KEY"),
])("$provider/$model: requests and costs are pi's, at every level of thinking", async (api) => {
  const ours = await expectSameRequests({ api }, EVERY_LEVEL);

  expect(ours.replies).toHaveLength(SCRIPT.length + LOWER_LEVELS.length);
  expect(ours.replies[0].usage.cost.total).toBeGreaterThan(0);
});

test("Anthropic's message threads are continued as pi continues them", async () => {
  const ours = await expectSameRequests(
    { api: NEW.anthropic, provider: { compat: { supportsMessageThreads: true } } },
    [TASK],
  );

  expect(ours.server.requests.map(({ body }) => body.thread.type)).toEqual(["create", "continue"]);
});

test("a user's own server gets what pi sends for the keys that it added to models.json", async () => {
  const model = {
    maxTokens: 40_000,
    thinkingLevelMap: { minimal: null, max: "all" },
    samplingParams: { temperature: 0.6, top_k: 20 },
    samplingParamsByThinkingLevel: { off: { temperature: 0.7 } },
    cost: {
      input: 1,
      output: 2,
      cacheRead: 0,
      cacheWrite: 0,
      tiers: [{ inputTokensAbove: 150, input: 3, output: 4, cacheRead: 0, cacheWrite: 0 }],
    },
    compat: {
      chatTemplateKwargs: { effort: { $var: "thinking.effort" } },
      thinkingTokenBudgetField: "thinking_budget_tokens",
    },
  };
  const provider = {
    apiKey: "sk-${TEAM}-$$1",
    headers: { "x-team": "Team $TEAM" },
    compat: {
      thinkingFormat: "chat-template",
      chatTemplateKwargs: { keep: true },
      vllmPriority: 2,
      requiresNonNullAssistantContent: true,
    },
  };
  const ours = await expectSameRequests({ api: openAiCompletions, model, provider }, EVERY_LEVEL, { TEAM: "blue" });

  expect(ours.server.requests[0].body).toMatchObject({
    top_k: 20,
    priority: 2,
    chat_template_kwargs: { effort: "all", keep: true },
  });
});
