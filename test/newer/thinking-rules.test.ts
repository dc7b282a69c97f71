import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { anthropic } from "../providers/apis/anthropic.ts";
import { catalogued, NEW } from "../providers/apis/newest.ts";
import { providerScenario } from "../providers/provider.ts";
import { boundThinkingRules, leadingThinkingRules } from "../providers/rules/anthropic.ts";
import { geminiRules } from "../providers/rules/gemini.ts";
import { responsesRules } from "../providers/rules/responses.ts";
import { bash, call, TASK } from "../support/sandbox.ts";

const WINDOW = 16_384;

const times = (count, step) => Array.from({ length: count }, (_, seed) => step(seed));

/** Asked to, Anthropic drops thinking that no longer matches its prefix. Messages that set the effort hold no blocks. */
const droppingRules = (body, ...sizes) =>
  body.thinking?.block_binding
    ? leadingThinkingRules({ ...body, messages: body.messages.filter(({ role }) => role !== "system") }, ...sizes)
    : boundThinkingRules(body);

/** The two rules on thinking contradict each other, so a run may need one refusal to learn the older. */
const LESSON = /must start with a thinking block/;

test.each([
  { ...NEW.anthropic, rules: droppingRules },
  { ...catalogued(anthropic, "minimax", "MiniMax-M3", "MINIMAX_API_KEY"), rules: leadingThinkingRules },
  { ...NEW.responses, rules: responsesRules },
  { ...NEW.gemini, rules: geminiRules },
])("$provider/$model refuses nothing in a thinking run with prunes and summaries", async ({ rules, ...api }) => {
  const steps = [
    ...times(12, () => call("read", { path: "notes.txt" })),
    ...times(12, (seed) => ({ ...bash("true"), text: sample("prose", 5000, seed) })),
  ];
  const script = steps.map((step, seed) => ({ thinking: sample("prose", 1200, 100 + seed), ...step }));
  const box = await providerScenario({
    api,
    rules,
    script,
    model: { contextWindow: WINDOW, maxTokens: 4096 },
    window: WINDOW,
  });
  box.write("notes.txt", sample("prose", 5000));
  const run = await box.run(["--thinking", "low", TASK]);

  const refusals = box.server.requests.flatMap(
    ({ complaint, overflowed }) => complaint ?? (overflowed ? "overflow" : []),
  );
  expect(LESSON.test(refusals[0]) ? refusals.slice(1) : refusals).toEqual([]);
  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: steps.length + 1 } });
  expect(run.settled.totals.prunes).toBeGreaterThan(0);
  expect(run.of("compaction_end").map(({ result }) => result.details.method)).toContain("summary");
});
