import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { listen, sendJson } from "../../scripts/scripted/server.ts";
import { probeServer } from "../../src/server/probe.ts";

/** Probes scripted pages. A page is a reply, or a function of what was posted that returns one. */
async function probe(pages, { id = "model", isLong = true, signal = new AbortController().signal } = {}) {
  const asked = [];
  const server = await listen(async (request, response) => {
    const posted = request.method === "POST" ? await json(request) : undefined;
    asked.push({ path: request.url, posted });
    const page = pages[request.url];
    sendJson(response, (typeof page === "function" ? await page(posted) : page) ?? { status: 404 });
  });
  onTestFinished(() => server.close());
  const heard = [];
  const page = (evidence) => evidence.replace("the server's ", "");
  const beliefs = {
    shown: {},
    adopt: (_name, { value }) => heard.push(value),
    listReplyLimit: (tokens, evidence) => heard.push(`replies of ${tokens} from ${page(evidence)}`),
    window: { state: (_source, tokens, evidence) => heard.push(`${tokens} from ${page(evidence)}`) },
  };
  const mayTellLater = await probeServer({ id, baseUrl: `${server.url}/v1` }, beliefs, {
    headers: {},
    signal,
    isRequestLong: () => isLong,
    onLoading: () => heard.push("loading"),
    onWindow() {},
  });
  const posts = asked.flatMap(({ posted }) => posted ?? []);
  // A busy machine makes any page slow, which also counts as loading.
  return { mayTellLater, posts, heard, facts: heard.filter((word) => word !== "loading") };
}

const ok = (body) => ({ status: 200, body });
const running = (name, context_length) => ({ name, context_length });

/** `load` gives what is in memory after a request that loads. */
function ollama(before, load) {
  let models = before;
  return {
    "/api/ps": () => ok({ models }),
    async "/api/generate"(posted) {
      models = await load(posted);
      return ok({ model: posted.model, response: "", done: true, done_reason: "load" });
    },
  };
}

test.each([
  ["is cold", [], [running("model:latest", 4096)]],
  ["holds another model", [running("other:1b", 512)], [running("other:1b", 512), running("model", 4096)]],
  ["lists the weights under their other name", [running("twin:latest", 4096)], [running("twin:latest", 4096)]],
  ["is warm", [running("Model:latest", 4096)], [running("Model:latest", 4096)]],
  ["holds another client's window", [running("model", 32_768)], [running("model", 4096)]],
])("finds the window of an Ollama that %s", async (_name, before, after) => {
  const { facts, posts, mayTellLater } = await probe(ollama(before, () => after));

  expect(facts).toEqual(["max_tokens", "4096 from /api/ps"]);
  expect(posts).toEqual([{ model: "model" }]);
  expect(mayTellLater).toBe(false);
});

test("a short request does not wait for a warm Ollama, whose window is then asked for again", async () => {
  const pages = ollama([running("model", 32_768)], () => []);
  const expected = { facts: ["max_tokens", "32768 from /api/ps"], posts: [], mayTellLater: true };
  expect(await probe(pages, { isLong: false })).toMatchObject(expected);
});

test("an Ollama that unloads at once is asked to keep the model for a moment", async () => {
  const { facts } = await probe(ollama([], ({ keep_alive }) => (keep_alive ? [running("model", 4096)] : [])));
  expect(facts).toEqual(["max_tokens", "4096 from /api/ps"]);
});

test("another model's window is not taken for that of one which Ollama lacks", async () => {
  const { facts, mayTellLater } = await probe({
    "/api/ps": ok({ models: [running("other:latest", 512)] }),
    "/api/generate": { status: 404, body: { error: "model 'model' not found" } },
  });
  expect({ facts, mayTellLater }).toEqual({ facts: ["max_tokens"], mayTellLater: true });
});

test("the first request is told to wait for an Ollama that is slow to answer at all", async () => {
  const { heard } = await probe({ "/api/ps": () => sleep(400, ok({ models: [running("model", 4096)] })) });
  expect(heard).toEqual(["loading", "max_tokens", "loading", "4096 from /api/ps"]);
});

test("a signal ends the wait for a load", async () => {
  const controller = new AbortController();
  const neverLoads = () => new Promise(() => controller.abort());
  const { heard } = await probe(ollama([], neverLoads), { signal: controller.signal });
  expect(heard.slice(-2)).toEqual(["max_tokens", "loading"]);
});

const props = (n_ctx) => ok({ default_generation_settings: { n_ctx } });

test("llama.cpp's router is asked about the model, which loads it", async () => {
  const { heard } = await probe({ "/props": props(0), "/props?model=org%2Fm%3AQ4": props(8192) }, { id: "org/m:Q4" });
  expect(heard.slice(-2)).toEqual(["loading", "8192 from /props?model=org%2Fm%3AQ4"]);
});

test("a llama-server that is loading is waited for, and any other 503 is not", async () => {
  const unavailable = (message) => ({
    status: 503,
    body: { error: { message, type: "unavailable_error", code: 503 } },
  });
  const replies = [unavailable("Loading model"), props(8192)];
  expect((await probe({ "/props": () => replies.shift() })).heard.slice(-2)).toEqual(["loading", "8192 from /props"]);
  expect(await probe({ "/props": unavailable("no healthy upstream") })).toMatchObject({
    facts: [],
    mayTellLater: true,
  });
});

const deployment = (model_name, max_input_tokens) => ({ model_name, model_info: { max_input_tokens } });

test.each([
  [
    "/v1/models",
    [
      { id: "other", max_input_tokens: 512 },
      { id: "model", max_input_tokens: 8192 },
    ],
  ],
  [
    "/model/info",
    [deployment("other", 512), deployment("model", 32_768), deployment("model", null), deployment("model", 8192)],
  ],
])("reads LiteLLM's %s", async (path, data) => {
  expect((await probe({ [path]: ok({ data }) })).facts).toEqual([`8192 from ${path}`]);
});

test("the smallest reply limit of LiteLLM's deployments counts", async () => {
  const data = [8192, null, 4096].map((max_output_tokens) => ({
    model_name: "model",
    model_info: { max_output_tokens },
  }));
  expect((await probe({ "/model/info": ok({ data }) })).facts).toEqual(["replies of 4096 from /model/info"]);
});

test("a server that answers every path alike is not taken for Ollama, and gets no POST", async () => {
  const anything = ok({ object: "list", data: [{ id: "model" }], models: "none" });
  const { facts, posts } = await probe(new Proxy({}, { get: () => anything }));
  expect({ facts, posts }).toEqual({ facts: [], posts: [] });
});
