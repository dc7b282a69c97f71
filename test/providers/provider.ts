/** A scripted model behind any provider API, and a sandbox that can reach nothing else. */

import { modelsFor, SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { NEWER_PI, OLDER_PI } from "../../src/config/engines.ts";
import { sandbox, TASK } from "../support/sandbox.ts";
import { fence } from "./fence.ts";
import { serve } from "./transports.ts";

/** Turns a hang into a failed assertion on the outcome, well before the test's own time-out. */
const HANG_SECONDS = "90";

const tokensIn = (value) => Math.ceil(JSON.stringify(value).length / 4);

/**
 * A step of the script is `{ status, message }`, or `{ thinking, text, calls }` with any of: `hitLimit` (the reply
 * limit was reached), `cut` (the stream ends before its finish), `keepOpen` (the socket stays open after it) and
 * `promptTokens` and `reasoningTokens` (to report in the usage). `{ frames }` and `{ status, body }` go as they are.
 * `rules(body, tokens, window)` gives the provider's complaint about a request, if it has one.
 * `summary(body)` gives the step that answers a request for a summary, if not the usual one.
 */
async function startProvider({ api, script, window = Number.POSITIVE_INFINITY, rules, pages, summary }) {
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

    const step = request.isSummary
      ? (summary?.(request.body) ?? { text: SCRIPTED_SUMMARY })
      : (steps.shift() ?? { text: "done" });
    if (step.frames || step.body) return step;
    if (step.status) return api.error(step.status, step.message);
    request.usage = { input: step.promptTokens ?? request.tokens, output: tokensIn(step) };
    const { content, ending } = api.reply({ calls: [], ...step }, { id, body: request.body, ...request.usage });
    return { frames: step.cut ? content : [...content, ...ending], cut: step.cut, keepOpen: step.keepOpen };
  }

  return { url: await serve({ ...api, pages }, answer), requests };
}

/** The pi that made a request. Only the newer names itself to the server. */
export const senderOf = ({ headers }) => (headers["user-agent"].startsWith("pi/") ? NEWER_PI : OLDER_PI);

export const repliesOf = ({ events }) =>
  events.flatMap(({ type, message }) => (type === "message_end" && message.role === "assistant" ? [message] : []));

/** A catalogue's model keeps its entry, but for `model`, and is sent to the scripted server. Any other is defined. */
function configurationFor(api, id, url, model, more) {
  const [baseUrl, apiKey] = [url + api.basePath, api.apiKey ?? "dummy-key"];
  if (!api.provider) {
    return { file: modelsFor(url, { id, reasoning: true, ...model }, { api: api.api, baseUrl, apiKey, ...more }) };
  }
  const provider = { baseUrl, ...(model && { modelOverrides: { [id]: model } }), ...(!api.keyVariable && { apiKey }) };
  return {
    file: { providers: { [api.provider]: { ...provider, ...more } } },
    keys: api.keyVariable && { [api.keyVariable]: apiKey },
  };
}

export async function providerScenario({ model, provider, ...options }) {
  const { api } = options;
  const box = { ...sandbox(), server: await startProvider(options) };
  const id = model?.id ?? api.model ?? "model";
  const { file, keys } = configurationFor(api, id, box.server.url, model, provider);
  box.config("models.json", file);
  box.config("settings.json", { retry: { baseDelayMs: 5 } });
  const flags = [
    "--mode",
    "json",
    "--session-dir",
    box.sessions,
    "--provider",
    api.provider ?? "scripted",
    "--model",
    id,
  ];
  const env = { ...fence(box, api.nodeOptions), ...api.env, ...keys, PI_HEADLESS_DEADLINE: HANG_SECONDS };
  const exec = (args, more = {}) => box.exec(args, { ...more, env: { ...env, ...more.env } });
  const run = (args = [TASK], more = {}) => exec([...flags, ...args], more);
  return { ...box, env: { ...box.env, ...env }, flags, exec, run };
}
