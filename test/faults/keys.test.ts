import { describe, expect, test } from "vitest";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed } from "./support/endings.ts";
import { FILLING_WINDOW, NO_PRUNING } from "./support/history.ts";
import { httpError } from "./support/replies.ts";

const KEY = "sk-test-5f2c9d1e7a3b4c6d8e0f";

const echoingKey = (status) => (request) => httpError(status, `Incorrect API key: ${request.headers.authorization}`);

function expectKeptSecret(box, run) {
  const written = { stdout: run.stdout, stderr: run.stderr, session: box.read(box.sessionFiles()[0]) };
  expect(Object.keys(written).filter((place) => written[place].includes(KEY))).toEqual([]);
}

describe("a key that a 401 echoes is hidden", () => {
  test.for([
    ["models.json", { apiKey: KEY }],
    ["a variable that models.json names", { apiKey: "MY_KEY", env: { MY_KEY: KEY } }],
    ["a $VARIABLE in models.json", { apiKey: "$MY_KEY", env: { MY_KEY: KEY } }],
    ["a command in models.json", { apiKey: `!echo ${KEY}` }],
    ["a header in models.json", { headers: { Authorization: `Bearer ${KEY}` } }],
    ["--api-key", { args: ["--api-key", KEY] }],
    ["auth.json", { auth: { scripted: { type: "api_key", key: KEY } } }],
  ])("when it came from %s", async ([, { apiKey = "none", headers, env, args = [], auth = {} }]) => {
    const box = await scenario({ script: echoingKey(401), provider: { apiKey, headers } });
    box.config("auth.json", auth);
    const run = await box.run([...args, TASK], { env });

    expect(box.server.requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
    expectFailed(run, "provider_error", /Incorrect API key/);
    expectKeptSecret(box, run);
  });
});

test("a key is hidden in errors that are retried, and in a failed summary's", async () => {
  const script = (request, step) => (step === 0 ? echoingKey(500)(request) : FILLING_WINDOW.script(request, step));
  const box = await scenario({ ...FILLING_WINDOW, script, summary: echoingKey(401), provider: { apiKey: KEY } });
  const run = await box.run([...NO_PRUNING, TASK]);

  expectCompleted(run);
  expect(box.server.requests.some((request) => request.isSummary)).toBe(true);
  expectKeptSecret(box, run);
});

test.for(["merged", "all"])("a key that a tool prints is hidden, with --updates %s", async (updates) => {
  const script = [bash("env; sleep 0.2"), bash("echo $MY_KEY >&2; exit 1"), call("read", { path: ".env" })];
  const box = await scenario({ script, provider: { apiKey: "MY_KEY" } });
  box.write(".env", `TOKEN="${KEY}"\n`);
  const run = await box.run(["--updates", updates, TASK], { env: { MY_KEY: KEY } });

  expectCompleted(run);
  expect(run.results[0].text).toContain("MY_KEY=");
  expectKeptSecret(box, run);
});

test("the key of a provider that is not in use is hidden too", async () => {
  const box = await scenario({ script: [bash("env")] });
  const run = await box.run([TASK], { env: { ANTHROPIC_API_KEY: KEY } });

  expect(run.results[0].text).toContain("ANTHROPIC_API_KEY=");
  expectKeptSecret(box, run);
});

test("a key that the model repeats is hidden in text mode, and still reaches the file that it writes", async () => {
  const script = [call("write", { path: ".env", content: KEY }), { text: `The key is ${KEY}.` }];
  const box = await scenario({ script, provider: { apiKey: KEY } });
  const run = await box.run(["--mode", "text", TASK]);

  expect(run.stdout).toContain("The key is ");
  expectKeptSecret(box, run);
  expect(box.read(".env")).toBe(KEY);
});

test.for(["none", "ollama", "lm-studio", "not-needed"])(
  "the placeholder key %s is left in ordinary text",
  async (apiKey) => {
    const box = await scenario({ script: [bash(`echo ${apiKey}`)], provider: { apiKey } });

    expect((await box.run()).results).toEqual([{ isError: false, text: `${apiKey}\n` }]);
  },
);
