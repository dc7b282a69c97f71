import { describe, expect, test } from "vitest";
import { modelsFor } from "../../scripts/scripted/server.ts";
import { fence } from "../providers/fence.ts";
import { byEngine, scenario, TASK } from "../support/sandbox.ts";
import { likeStockPi } from "./oracle.ts";
import { keysSent, lastRequest } from "./requests.ts";

const MODELS = [
  { id: "model" },
  { id: "thinker-large", reasoning: true, contextWindow: 262_144, thinkingLevelMap: { xhigh: "xhigh" } },
];

describe("as in stock pi", () => {
  test("--api-key comes before auth.json, and auth.json before models.json", async () => {
    const setup = {
      script: [],
      provider: { apiKey: "!echo from-a-command", headers: { "x-team": byEngine("TEAM", "$TEAM") } },
    };
    const env = { TEAM: "blue" };
    const ours = await likeStockPi(setup, async (box) => {
      await box.run([TASK], { env });
      box.config("auth.json", { scripted: { type: "api_key", key: "from-auth-json" } });
      await box.run([TASK], { env });
      await box.run(["--api-key", "from-the-flag", TASK], { env });
    });

    expect(keysSent(ours)).toEqual(["from-a-command", "from-auth-json", "from-the-flag"]);
    expect(ours.server.requests[0].headers["x-team"]).toBe("blue");
  });

  test.each([
    { flags: ["--model", "scripted/thinker:low"], model: "thinker-large", effort: "low" },
    { flags: ["--models", "scripted/think*:high,model"], model: "thinker-large", effort: "high" },
    { flags: ["--provider", "scripted", "--model", "org/unlisted"], model: "org/unlisted", effort: undefined },
  ])("$flags chooses $model", async ({ flags, model, effort }) => {
    const ours = await likeStockPi({ script: [], provider: { models: MODELS } }, (box) =>
      box.exec(["--mode", "json", ...flags, TASK]),
    );

    expect([lastRequest(ours).model, lastRequest(ours).reasoning_effort]).toEqual([model, effort]);
  });

  test("PI_CODING_AGENT_DIR moves the configuration and the sessions", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => {
      box.write("../elsewhere/models.json", modelsFor(box.server.url, {}, { apiKey: "from-elsewhere" }));
      return box.exec(["--model", "scripted/model", TASK], { env: { PI_CODING_AGENT_DIR: `${box.root}/elsewhere` } });
    });

    expect(keysSent(ours)).toEqual(["from-elsewhere"]);
  });

  test("a catalogue model is sent to the address that models.json gives its provider", async () => {
    const ours = await likeStockPi({ script: [] }, (box) => {
      // The catalogue's prices are today's, and so not stock pi's.
      const modelOverrides = { "openai/gpt-oss-120b": { cost: { input: 1, output: 2 } } };
      box.config("models.json", { providers: { groq: { baseUrl: `${box.server.url}/v1`, modelOverrides } } });
      const env = { ...fence(box), GROQ_API_KEY: "from-the-environment" };
      return box.exec(["--mode", "json", "--model", "groq/openai/gpt-oss-120b", TASK], { env });
    });

    expect(keysSent(ours)).toEqual(["from-the-environment"]);
  });
});

/** Without a terminal, the older pi prints everything but a run's output on stderr. */
const tableOf = (stock) => byEngine(stock.stderr, stock.stdout);

test.each([[[]], [["thinker"]]])("--list-models %j prints stock pi's table, on stdout", async (search) => {
  const box = await scenario({ script: [], provider: { models: MODELS } });
  const list = (stock) => box.exec(["--list-models", ...search], { stock });
  const [ours, stock] = await Promise.all([list(false), list(true)]);

  expect(ours.code).toBe(0);
  expect(ours.stdout).toMatch(/scripted +thinker-large +262\.1K/);
  expect(ours.stdout).toBe(tableOf(stock));
});

test("--list-models has stock pi's rows for a provider with a key, and its successor's models", async () => {
  const box = await scenario({ script: [] });
  const list = (stock) => box.exec(["--list-models"], { env: { ANTHROPIC_API_KEY: "listed-only" }, stock });
  const [ours, stock] = await Promise.all([list(false), list(true)]);
  const rowsOf = (table) => table.split("\n").map((line) => line.trim().replace(/ +/g, " "));

  expect(rowsOf(ours.stdout)).toEqual(expect.arrayContaining(rowsOf(tableOf(stock))));
  expect(rowsOf(ours.stdout)).toContain("anthropic claude-opus-5-5 1M 128K yes yes");
});

test("--thinking max asks for the highest level that the model has", async () => {
  const box = await scenario({ script: [], provider: { models: [...MODELS, { id: "modest", reasoning: true }] } });
  await box.run(["--model", "thinker-large", "--thinking", "max", TASK]);
  await box.run(["--model", "modest", "--thinking", "max", TASK]);

  expect(box.server.requests.map(({ body }) => body.reasoning_effort)).toEqual(["xhigh", "high"]);
});

describe("a key in models.json", () => {
  test.each(["$MY_KEY", "${MY_KEY}", "MY_KEY"])("is read from the variable that %s names", async (apiKey) => {
    const box = await scenario({ script: [], provider: { apiKey } });
    const run = await box.run([TASK], { env: { MY_KEY: "the-secret" } });

    expect(keysSent(box)).toEqual(["the-secret"]);
    expect(run.stdout + run.stderr + JSON.stringify(box.entries())).not.toContain("the-secret");
  });

  test("with a dollar sign inside it is what the engine's pi makes of it", async () => {
    const box = await scenario({ script: [], provider: { apiKey: "pa$MY_KEY" } });
    await box.run([TASK], { env: { MY_KEY: "the-secret" } });

    expect(keysSent(box)).toEqual([byEngine("pa$MY_KEY", "pathe-secret")]);
  });
});
