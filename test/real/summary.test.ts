import { beforeAll, expect, test } from "vitest";
import { pick, seeded } from "../../scripts/scripted/samples.ts";
import { startRecorder } from "./recorder.ts";
import { provide, startGranite } from "./servers.ts";
import { expectCompleted, isSummaryRequest, onServer, shownIn } from "./support.ts";

beforeAll(() => provide("llama.cpp", "granite"));

const random = seeded(1);
const visit = () =>
  `${pick(random, ["Anna", "Ben", "Chloe"])} went to the ${pick(random, ["mill", "harbour", "bakery", "school"])} ` +
  `and mended the ${pick(random, ["roof", "door", "pump", "stove"])} there.`;

/** Pruning leaves prompts alone, so these force a compaction. The last is short, which leaves room for the summary. */
const REPORTS = [26, 26, 26, 6].map(
  (length, week) =>
    `Repairs of week ${week + 1}:\n${Array.from({ length }, visit).join("\n")}\n\nReply with one word: OK.`,
);

test("the model's own summary is served mostly from the cache, and then used", async () => {
  const server = await startGranite(2048);
  const { url, exchanges } = await startRecorder(server.url);
  const args = [
    "--no-tools",
    "--compact-threshold",
    "50",
    "I will send you reports. Reply with one word: OK.",
    ...REPORTS,
  ];
  const run = await onServer(url).run({ temperature: 0 }, args);

  expectCompleted(run);
  const { summary, details } = run.of("compaction_end")[0].result;
  expect(details.method, run.stderr).toBe("summary");
  const at = exchanges.findIndex(isSummaryRequest);
  const written = exchanges[at].chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("");
  const firstSentence = written.split("\n").find((line) => line.trim() && !line.startsWith("#"));
  expect(summary).toContain(firstSentence.trim());
  expect(shownIn(exchanges[at + 1])).toContain(firstSentence.trim());

  const { cache_n: cached, prompt_n: processed } = exchanges[at].chunks.at(-1).timings;
  const tokens = cached + processed;
  process.stdout.write(
    `The summary request had ${tokens} tokens, ${cached} of them from the cache. It got:\n${written}\n`,
  );
  expect(cached / tokens).toBeGreaterThan(0.5);
  expect((await server.figures()).refusals).toBe(0);
});
