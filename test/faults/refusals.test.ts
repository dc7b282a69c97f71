import { describe, expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { PIXEL } from "../server/support.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed, expectRefused, expectSettled, toldIn } from "./support/endings.ts";
import { httpError } from "./support/replies.ts";

describe("a refusal that nothing cures", () => {
  const REFUSALS = {
    "a 401": [httpError(401, "Invalid API key"), /401.*Invalid API key/],
    "a 403 whose text sounds passing": [httpError(403, "Error 503: overloaded, try again"), /403.*overloaded/],
    "a 404": [httpError(404, "No such model"), /404.*No such model/],
    "a 400 whose text holds 500": [httpError(400, "top_k must be under 500"), /400.*top_k/],
    "a 400 with no error key": [
      { status: 400, body: { object: "error", message: "tool choice requires --enable-auto-tool-choice" } },
      /enable-auto-tool-choice/,
    ],
    "a 422 of several lines": [{ status: 422, body: "Bad request:\r\n  field: tools\n" }, /Bad request.*field: tools/],
    "a 429 for spent credit": [
      { status: 429, body: { error: { code: "insufficient_quota", message: "You exceeded your current quota" } } },
      /quota/,
    ],
    "a 400 inside the stream": [
      { ending: (response) => response.end(sse({ error: { code: 400, message: "Bad grammar at pos 503" } })) },
      /Bad grammar/,
    ],
  };

  test.for(Object.keys(REFUSALS))("%s is not retried, and is the last line of stderr", async (name) => {
    const [refusal, cause] = REFUSALS[name];
    const isFirstTurn = ({ body }) => body.messages.every(({ role }) => role !== "tool");
    const box = await scenario({ script: (request) => (isFirstTurn(request) ? bash("true") : refusal) });
    const run = await box.run();

    expectFailed(run, "provider_error", cause);
    // A 400 or 422 in unknown words is diagnosed, with no wait.
    const isDiagnosed = /400 whose|422|400 inside/.test(name);
    expect(box.server.requests.length).toBeLessThanOrEqual(isDiagnosed ? 20 : 2);
    expect(run.settled.totals.experiments > 0).toBe(isDiagnosed);
    expect(run.settled.totals.retries).toBe(0);
    expect(box.entries().at(-1)).toMatchObject({ customType: "agent_settled", data: { cause: run.settled.cause } });
  });

  test("fails text mode too, and skips the prompts that remain", async () => {
    const box = await scenario({ script: [httpError(401, "Invalid API key")] });
    const run = await box.run(["--mode", "text", TASK, "And then this."]);

    expectRefused(run, /Invalid API key/);
    expect(run.stdout).toBe("");
    expect(box.server.requests).toHaveLength(1);
  });

  test("a huge error page makes a short cause", async () => {
    const box = await scenario({
      script: [{ status: 403, body: `<h1>Forbidden</h1>${"<p>policy</p>".repeat(50_000)}` }],
    });
    const run = await box.run();

    expectFailed(run, "provider_error", /Forbidden/);
    expect(run.lastError.length).toBeLessThan(5000);
  });
});

describe("--exit-zero", () => {
  test.for([
    ["provider_error", httpError(401, "Invalid API key")],
    ["broken_reply", {}],
  ])("exits 0 after a %s, and still says that the run failed", async ([reason, reply]) => {
    const box = await scenario({ script: () => reply });
    const run = await box.run(["--exit-zero", TASK]);

    expectSettled(run, { outcome: "failed", reason, exitCode: 0 });
    expect(run.lastError).toBe(`pi-headless: ${run.settled.cause}`);
  });

  test("does not hide a mistake on the command line", async () => {
    const box = await scenario({ script: [] });

    expectRefused(await box.run(["--exit-zero", "@missing.md"]), /missing\.md/);
  });
});

describe("an image that the server rejects", () => {
  const REJECTIONS = {
    "llama.cpp": httpError(
      500,
      "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
    ),
    vLLM: httpError(400, "model is not a multimodal model"),
    OpenAI: httpError(400, "Invalid content type. image_url is only supported by certain models."),
    OpenRouter: httpError(404, "No endpoints found that support image input"),
  };
  const LOOK = call("read", { path: "plot.png" });
  const hasImage = (request) => JSON.stringify(request.body).includes('"image_url"');

  async function blindServer(rejection, replies) {
    const script = (request) => (hasImage(request) ? rejection : (replies.shift() ?? { text: "done" }));
    const box = await scenario({ script, model: { input: ["text", "image"] } });
    box.write("plot.png", PIXEL);
    return box;
  }

  test.for(Object.keys(REJECTIONS))("in the words of %s becomes a note, and stays one", async (server) => {
    const box = await blindServer(REJECTIONS[server], [LOOK, bash("true"), bash("true")]);
    const run = await box.run(["--retry-budget", "2", TASK]);

    expectCompleted(run);
    expect(run.settled.totals.repairs).toBe(1);
    expect(box.server.requests.filter(hasImage)).toHaveLength(1);
    expect(toldIn(box.server.requests.at(-1))).toMatch(/image.*(reject|refus|left out|omitted|removed)/i);
  });

  test("becomes a note when it came with the prompt", async () => {
    const box = await blindServer(REJECTIONS.OpenAI, []);

    expectCompleted(await box.run(["@plot.png", TASK]));
    expect(toldIn(box.server.requests.at(-1))).toContain(TASK);
  });

  test("fails the run under --no-repair-requests", async () => {
    const box = await blindServer(REJECTIONS.OpenAI, [LOOK]);

    expectFailed(await box.run(["--no-repair-requests", TASK]), "provider_error", /image_url/);
  });

  test("is not blamed for ever when the request fails without it too", async () => {
    const box = await scenario({ script: () => REJECTIONS.OpenAI, model: { input: ["text", "image"] } });
    box.write("plot.png", PIXEL);

    expectFailed(await box.run(["@plot.png", TASK]), "provider_error", /image_url/);
    expect(box.server.requests.map(hasImage)).toEqual([true, false]);
  });
});
