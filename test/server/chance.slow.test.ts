/** Diagnosis against chance, as seeded properties. More seeds: CHANCE_RUNS=1000 npm run test:slow -- test/server/chance */
import { expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { between, pick, SAMPLE_KINDS, sample, seeded } from "../../scripts/scripted/samples.ts";
import { expectCompleted, expectPaired, expectSettled, interventions } from "../faults/support/endings.ts";
import { httpError } from "../faults/support/replies.ts";
import { TASK } from "../support/sandbox.ts";
import { callIdsIn, imagesIn, lastStatus, PIXEL, reader, resultsIn, textIn, UNCUT } from "./support.ts";

const RUNS = Number(process.env.CHANCE_RUNS ?? 200);
const LONGER_RUNS = Math.max(10, RUNS / 20);
const seeds = (count) => Array.from({ length: Math.ceil(count) }, (_, seed) => seed);
const WINDOW = 262_144;
const NO_WAITS = { settings: { retry: { baseDelayMs: 0 } } };
const WORDS = ["Fehler 7731", "ошибка", "no", "请求失败 (40012)"];
const meaningless = (random) => httpError(pick(random, [400, 400, 413, 422, 500, 502]), pick(random, WORDS));

function expectFewExperiments(run) {
  let inThisCall = 0;
  for (const { type, kind, requests } of run.events) {
    inThisCall = type === "turn_start" ? 0 : inThisCall + (kind === "diagnosis" ? requests : 0);
    expect(inThisCall).toBeLessThanOrEqual(20);
  }
}

/** Each gives, request by request, whether the server fails. */
const PATTERNS = [
  (random, rate) => () => random() < rate,
  (random, rate) => () => random() < rate,
  function inBursts(random, rate) {
    const meanLength = between(random, 2, 12);
    let isDown = false;
    return () => {
      if (random() < (isDown ? 1 : rate / (1 - rate)) / meanLength) isDown = !isDown;
      return isDown;
    };
  },
  function oneReplica(random) {
    const replicas = between(random, 2, 3);
    let next = between(random, 0, 2);
    return () => next++ % replicas === 0;
  },
];

/** The statuses that may be diagnosed come most often, and those that end a run at once least. */
const STATUSES = [400, 400, 400, 413, 422, 500, 500, 500, 502, 408, 424, 429, 498, 503, 504, 529];
const FATAL_STATUSES = [401, 402, 403, 404, 501];

function failureBy(random) {
  const [status, message] = [pick(random, random() < 0.03 ? FATAL_STATUSES : STATUSES), pick(random, WORDS)];
  if (random() < 0.7) return httpError(status, message);
  const endings = [
    (response) => response.end(sse({ error: { code: status, message } })),
    (response) => response.end(sse({ error: { code: status, message } })),
    (response) => response.end(),
    (response) => response.destroy(),
  ];
  return { text: "Let me", ending: pick(random, endings) };
}

test.each(seeds(RUNS))("failures that meet any request teach nothing and cut nothing (seed %i)", async (seed) => {
  const random = seeded(seed);
  const files = Array.from({ length: 50 }, (_, turn) => [`line ${turn}\n`]);
  const fails = pick(random, PATTERNS)(random, pick(random, [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6]));
  const failures = Array.from({ length: pick(random, [1, 1, 1, 3]) }, () => failureBy(random));
  const box = await reader(files, () => (fails() ? pick(random, failures) : undefined), NO_WAITS);
  const run = await box.run(["--tools", "read", "--system-prompt", "Read.", TASK]);

  expectSettled(run, { reason: expect.stringMatching(/^(finished|provider_error)$/) });
  expect(run.settled.totals).toMatchObject({ ...UNCUT, repairs: 0 });
  const isRetried = ({ status, ending }) =>
    !ending && (status >= 500 ? status !== 501 : [408, 424, 429, 498].includes(status));
  expect(run.settled.reason === "finished" || !failures.every(isRetried), run.settled.cause).toBe(true);
  for (const { window, beliefs } of run.of("context_status")) {
    expect([window, ...Object.keys(beliefs)]).toEqual([WINDOW, "window", "replyLimit"]);
    expect(beliefs.replyLimit.basis).toBe("default");
  }
  for (const { message } of interventions(run, "diagnosis")) expect(message).toMatch(/nothing is changed$|^no change/);
  expectFewExperiments(run);
});

const anyText = (random, low, high) =>
  sample(pick(random, SAMPLE_KINDS), between(random, low, high), between(random, 0, 1e6));

/** Each may change the files and the scenario, and says which requests the server refuses. */
const CAUSES = {
  "a field"(random) {
    const field = pick(random, ['"store"', '"stream_options"', '"max_completion_tokens"']);
    return { isRefused: ({ body }) => JSON.stringify(body).includes(`${field}:`) };
  },
  "an id"(random) {
    const isRepeated = random() < 0.5;
    const from = between(random, 0, 4);
    return {
      idOf: (turn, at) => (isRepeated ? `read:${at}` : `${turn < from ? "id" : "id.of."}${turn}x${at}`),
      isRefused: (request) => callIdsIn(request).some((id, at, ids) => id.includes(".") || ids.indexOf(id) < at),
    };
  },
  "a tool's schema"(random) {
    const [count, schema, refused] = [
      between(random, 1, 24),
      ...pick(random, [
        [{ type: "string", pattern: "(?=x)" }, "(?=x)"],
        [{ type: "array", items: [{ type: "number" }] }, '"items":['],
        [{ type: ["string", "null"] }, '"null"'],
      ]),
    ];
    const culprit = between(random, 0, count - 1);
    const tools = Array.from({ length: count }, (_, at) => ({
      name: `tool_${at}`,
      label: "Tool",
      description: "Does a thing.",
      parameters: { type: "object", properties: { value: at === culprit ? schema : { type: "string", maxLength: 9 } } },
    }));
    return {
      extension: `for (const tool of ${JSON.stringify(tools)}) pi.registerTool({ ...tool, execute: async () => ({ content: [] }) });`,
      isRefused: ({ body }) => JSON.stringify(body.tools).includes(refused),
      check({ body }) {
        const whole = body.tools.filter((tool) => JSON.stringify(tool).includes('"maxLength":9'));
        expect(whole).toHaveLength(count - 1);
      },
    };
  },
  "an image count"(random, files) {
    const most = between(random, 1, 4);
    for (const contents of files) contents.push(PIXEL);
    return { isRefused: (request) => imagesIn(request) > most, check: (last) => expect(imagesIn(last)).toBe(most) };
  },
  "a poison string"(random, files) {
    const poison = `<__${between(random, 0, 1e9).toString(36)}__>`;
    const first = between(random, 0, files.length - 1);
    for (const [turn, contents] of files.entries()) {
      if (turn === first || random() < 0.2) contents[between(random, 0, contents.length - 1)] += `${poison}\n`;
    }
    return { poison, isRefused: (request) => textIn(request).includes(poison) };
  },
};
const CAUSE_NAMES = Object.keys(CAUSES);

test.for(seeds(LONGER_RUNS).map((seed) => [CAUSE_NAMES[seed % CAUSE_NAMES.length], seed]))(
  "%s that is refused in meaningless words costs no window and no innocent result (seed %i)",
  async ([name, seed]) => {
    const random = seeded(seed);
    const files = Array.from({ length: 8 }, () =>
      Array.from({ length: between(random, 1, 4) }, () => anyText(random, 20, 3000)),
    );
    const { isRefused, idOf, extension, poison, check } = CAUSES[name](random, files);
    const refusal = meaningless(random);
    const model = { contextWindow: WINDOW, input: ["text", "image"] };
    const box = await reader(files, (request) => (isRefused(request) ? refusal : undefined), {
      ...NO_WAITS,
      idOf,
      model,
    });
    const run = await box.run([...(extension ? box.extension(extension) : []), TASK]);

    expectCompleted(run);
    const last = box.answered.at(-1);
    expectPaired(last);
    const shown = resultsIn(last).map((text) => {
      const path = /^\[\d+ chars of output elided: (\S+)\]/.exec(text)?.[1];
      return path ? { setAside: box.read(path) } : text;
    });
    const expected = (content) =>
      content === PIXEL
        ? expect.stringMatching(/^Read image/)
        : poison && content.includes(poison)
          ? { setAside: content }
          : content;
    expect(shown).toEqual(files.flat().map(expected));
    check?.(last);
    expect(run.settled.totals).toMatchObject({ compactions: 0, experiments: expect.toSatisfy((count) => count > 0) });
    expect(lastStatus(run)).toMatchObject({
      window: WINDOW,
      loweredMaxTokens: null,
      beliefs: { replyLimit: { basis: "default" } },
    });
    expectFewExperiments(run);
  },
);

test.each(seeds(LONGER_RUNS))(
  "a hidden size limit is found, and more than half of it is used (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const limit = between(random, 7000, 24_000);
    const [isNoisy, countsReply, hasGiant] = [seed % 2 === 1, seed % 5 === 3, seed % 3 === 2];
    const files = Array.from({ length: 36 }, (_, turn) => [
      sample("prose", turn === 4 && hasGiant ? 45_000 : between(random, limit / 8, limit / 2), turn),
    ]);
    const refusal = meaningless(random);
    // Noise in the refusal's own words is the hardest to tell from it.
    const noise = pick(random, [refusal, refusal, httpError(500, "Internal error"), httpError(503, "Busy")]);
    let firstRefused;
    const interfere = ({ promptTokens, maxTokens }, turn) => {
      if (isNoisy && random() < 0.2) return noise;
      if (promptTokens + (countsReply ? maxTokens : 0) <= limit) return undefined;
      firstRefused ??= turn;
      return refusal;
    };
    const box = await reader(files, interfere, NO_WAITS);
    const run = await box.run();

    expectCompleted(run);
    expect(run.settled.totals.turns).toBe(files.length + 1);
    const used = Math.max(...box.answered.slice(firstRefused + 1).map(({ promptTokens }) => promptTokens));
    expect(used).toBeGreaterThan(limit / 2);
    expect(lastStatus(run).beliefs.window).toMatchObject({
      basis: "inferred",
      evidence: expect.stringContaining(refusal.body.error.message),
    });
    expect(run.of("intervention").filter(({ message }) => message.includes("content"))).toEqual([]);
    for (const request of box.answered) expect(textIn(request)).toContain(TASK);
    expectFewExperiments(run);
  },
);
