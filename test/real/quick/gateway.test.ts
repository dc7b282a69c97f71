/** LiteLLM's real proxy in front of the scripted model, through each of its three APIs. */
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { sample } from "../../../scripts/scripted/samples.ts";
import { startScriptedServer } from "../../../scripts/scripted/server.ts";
import { bash, sandbox, TASK } from "../../support/sandbox.ts";
import { freeAddress, liteLlm, provide } from "../servers.ts";
import { expectCompleted, replies, textOf } from "../support.ts";

const APIS = ["openai-completions", "anthropic-messages", "openai-responses"];
const KEY = "sk-key-of-the-gateway";
const WINDOW = 24_000;
const REPLY_LIMIT = 4096;

/** Each API has a model of that name, with a backend of its own, so that they can run side by side. */
const backendPorts = {};
let gateway;
let folder;

async function deploymentFor(api) {
  const { origin, port } = await freeAddress();
  backendPorts[api] = Number(port);
  return {
    model_name: api,
    litellm_params: { model: "hosted_vllm/model", api_base: `${origin}/v1`, use_chat_completions_api: true },
    model_info: { max_input_tokens: WINDOW, max_output_tokens: REPLY_LIMIT },
  };
}

beforeAll(async () => {
  await provide("litellm");
  folder = mkdtempSync(join(tmpdir(), "pih-litellm-"));
  gateway = await liteLlm(folder, {
    model_list: await Promise.all(APIS.map(deploymentFor)),
    general_settings: { master_key: KEY },
    // Every fault is to reach the runner.
    router_settings: { num_retries: 0 },
  });
  await gateway.start();
});

afterAll(async () => {
  await gateway?.kill();
  if (folder) rmSync(folder, { recursive: true, force: true });
});

async function behindGateway(api, options) {
  const backend = await startScriptedServer({ window: WINDOW, port: backendPorts[api], ...options });
  onTestFinished(() => backend.close());
  const box = sandbox();
  box.config("settings.json", { retry: { baseDelayMs: 50 } });
  const flags = ["-p", "--mode", "json", "--base-url", gateway.url, "--api-key", KEY, "--model-api", api];
  const launch = (...args) => box.start([...flags, "--model", api, "--deadline", "240", ...args, TASK]);
  return { ...box, requests: backend.requests, launch, run: (...args) => launch(...args).done };
}

const sum = (requests, field) => requests.reduce((total, request) => total + request[field], 0);

function expectTotalsOfBackend(run, requests) {
  const answered = requests.filter(({ overflowed }) => !overflowed);
  expect(run.settled.totals.tokens).toMatchObject({
    input: sum(answered, "promptTokens") - sum(answered, "cachedTokens"),
    cacheRead: sum(answered, "cachedTokens"),
    output: sum(answered, "completionTokens"),
  });
}

/** Each turn adds about 2,000 tokens of output and `textLength` characters of the model's own, which no prune removes. */
async function longRun(api, turns, textLength) {
  const turn = (page) => ({ ...bash(`cat ${page}.log`), text: sample("prose", textLength, page) });
  const box = await behindGateway(api, { script: Array.from({ length: turns }, (_, page) => turn(page)) });
  for (let page = 0; page < turns; page++) box.write(`${page}.log`, sample("logs", 8000, page));
  return box;
}

describe.each(APIS)("%s", (api) => {
  test("a healthy run gets the listed limits, and its thinking goes back as thinking", async () => {
    const script = [
      { thinking: "First thought.", text: "Looking.", ...bash("echo one") },
      { thinking: "Second thought.", ...bash("echo two") },
      { thinking: "Last thought.", text: "Done." },
    ];
    const { run: start, requests } = await behindGateway(api, { script });
    const run = await start("--thinking", "low");

    expectCompleted(run);
    expect(run.stderr).toBe("");
    expect(run.stdout).not.toContain(KEY);
    expect(run.settled.totals).toMatchObject({ turns: 3, retries: 0, repairs: 0, experiments: 0, nudges: 0 });
    expect(run.results.map(({ text }) => text)).toEqual(["one\n", "two\n"]);
    expect(replies(run).map(({ content }) => content[0].thinking)).toEqual(script.map(({ thinking }) => thinking));
    const history = requests.at(-1).body.messages.filter(({ role }) => role === "assistant");
    expect(history.flatMap((message) => message.reasoning_content ?? [])).toEqual([
      "First thought.",
      "Second thought.",
    ]);
    expect(history.map(textOf).join("")).toBe("Looking.");
    expect(requests.at(-1).maxTokens).toBe(REPLY_LIMIT);
    expect(run.of("context_status").at(-1)).toMatchObject({ window: WINDOW, windowSource: "server" });
    expectTotalsOfBackend(run, requests);
  });

  test("an overflow in the gateway's wrapping teaches the backend's window", async () => {
    const box = await longRun(api, 14, 100);
    const run = await box.run("--no-window-probe");

    expectCompleted(run);
    expect(box.requests.filter(({ overflowed }) => overflowed)).toHaveLength(1);
    expect(run.settled.totals).toMatchObject({ turns: 15, experiments: 0 });
    expect(run.of("context_status").at(-1)).toMatchObject({ window: WINDOW, windowSource: "refusal" });
  });

  test("a rate limit and a backend that dies in mid-reply are waited out, and teach nothing", async () => {
    const limited = { status: 429, body: { error: { message: "Too many requests" } }, headers: { "retry-after": "1" } };
    const dying = { text: "Half a", ending: (response) => response.destroy() };
    const box = await behindGateway(api, { script: [bash("echo one"), limited, bash("echo two"), dying] });
    const run = await box.run();

    expectCompleted(run);
    expect(run.of("auto_retry_start").map(({ errorMessage }) => errorMessage.includes("429"))).toEqual([true, false]);
    expect(textOf(replies(run).at(-1))).toBe("done");
    expect(run.settled.totals).toMatchObject({ turns: 3, prunes: 0, compactions: 0, repairs: 0, nudges: 0 });
    expect(box.requests.at(-1).body).toEqual(box.requests.at(-2).body);
  });

  test("a long run prunes and compacts, is never refused, and counts what the backend counted", async () => {
    const box = await longRun(api, 24, 4000);
    const run = await box.run();

    expectCompleted(run);
    expect(box.requests.filter(({ overflowed }) => overflowed)).toEqual([]);
    expect(run.settled.totals).toMatchObject({ turns: 25, retries: 0 });
    expect(run.settled.totals.prunes).toBeGreaterThan(0);
    expect(run.of("compaction_end")[0].result.details.method).toBe("summary");
    expectTotalsOfBackend(run, box.requests);
  });
});

test("runs on all three APIs finish although the gateway is killed and restarted in mid-reply", async () => {
  // A delta that ends in mid-word is held back, since KEY is made of words.
  const script = [bash("echo one"), { text: "Half a ", ending() {} }, bash("echo two")];
  const launched = [];
  for (const api of APIS) launched.push((await behindGateway(api, { script })).launch("--updates", "all"));
  const isInMidReply = ({ output }) => output.stdout.includes('"delta":"Half a "');
  await vi.waitUntil(() => launched.every(isInMidReply), { timeout: 120_000 });
  await gateway.kill();
  await gateway.start();

  for (const run of await Promise.all(launched.map(({ done }) => done))) {
    expectCompleted(run);
    expect(run.of("auto_retry_start")[0].errorMessage).toContain("the server closed the connection in mid-reply");
    expect(run.results.map(({ text }) => text)).toEqual(["one\n", "two\n"]);
    expect(run.settled.totals).toMatchObject({ prunes: 0, compactions: 0, repairs: 0 });
    expect(run.of("context_status").at(-1)).toMatchObject({ window: WINDOW, windowSource: "server" });
  }
});
