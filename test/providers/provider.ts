/** A scripted model behind any provider API, and a sandbox that can reach nothing else. */
import { modelsFor, SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { sandbox, TASK } from "../support/sandbox.ts";
import { fence } from "./fence.ts";
import { serve } from "./transports.ts";

/** Turns a hang into a failed assertion on the outcome, well before the test's own time-out. */
const HANG_SECONDS = "90";

const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / 4);

/**
 * A step of the script is `{ status, message }`, or `{ thinking, text, calls }` with any of: `hitLimit` (the reply
 * limit was reached), `cut` (the stream ends before its finish) and `keepOpen` (the socket stays open after it).
 * `rules(body, tokens, window)` gives the provider's complaint about a request, if it has one.
 */
async function startProvider({ api, script, window = Number.POSITIVE_INFINITY, rules }) {
  const requests = [];
  const steps = [...script];

  function answer(request) {
    const id = requests.push(request);
    const prompt = api.prompt(request.body);
    request.text = JSON.stringify(prompt);
    request.tokens = tokensIn(prompt);
    request.isSummary = request.text.includes("summarization assistant");
    request.overflowed = request.tokens > window;
    if (request.overflowed) return api.overflow(request.tokens, window);
    request.complaint = rules?.(request.body, request.tokens, window);
    if (request.complaint) return api.error(400, request.complaint);

    const step = request.isSummary ? { text: SCRIPTED_SUMMARY } : (steps.shift() ?? { text: "done" });
    if (step.status) return api.error(step.status, step.message);
    request.usage = { input: request.tokens, output: tokensIn(step) };
    const { content, ending } = api.reply({ calls: [], ...step }, { id, body: request.body, ...request.usage });
    return { frames: step.cut ? content : [...content, ...ending], cut: step.cut, keepOpen: step.keepOpen };
  }

  return { url: await serve(api, answer), requests };
}

export async function providerScenario({ model, ...options }) {
  const { api } = options;
  const box = { ...sandbox(), server: await startProvider(options) };
  const id = model?.id ?? api.model ?? "model";
  const provider = { api: api.api, baseUrl: box.server.url + api.basePath, apiKey: api.apiKey ?? "dummy-key" };
  box.config("models.json", modelsFor(box.server.url, { id, reasoning: true, ...model }, provider));
  box.config("settings.json", { retry: { baseDelayMs: 5 } });
  const flags = ["--mode", "json", "--session-dir", box.sessions, "--provider", "scripted", "--model", id];
  const env = { ...fence(box, api.nodeOptions), ...api.env, PI_HEADLESS_DEADLINE: HANG_SECONDS };
  const exec = (args, more = {}) => box.exec(args, { ...more, env: { ...env, ...more.env } });
  return { ...box, flags, exec, run: (args = [TASK], more = {}) => exec([...flags, ...args], more) };
}
