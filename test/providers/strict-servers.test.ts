/** The servers that enforce providers' rules can refuse: each gets a real request back, spoiled in one way. */
import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { call, TASK } from "../support/sandbox.ts";
import { providerScenario } from "./provider.ts";
import { STRICT_SERVERS } from "./rules/index.ts";

const WINDOW = 32_768;
const TOO_MUCH = sample("prose", WINDOW * 4);
const ACCEPTED = /^accepted$/;

const set = (target, fields) => Object.assign(target, fields);

// Each request holds the task and three steps. Anthropic's and Gemini's steps are two messages each.
const ANTHROPIC = [
  [(body) => set(body.messages[1].content[0], { thinking: "Edited." }), /Invalid `signature`/],
  [(body) => body.messages.splice(2, 1), /without `tool_result`/],
  [(body) => body.messages.splice(3, 1), /unexpected `tool_use_id`/],
  [(body) => set(body, { max_tokens: body.thinking.budget_tokens }), /greater than `thinking.budget_tokens`/],
  [(body) => set(body.thinking, { budget_tokens: 1023 }), /greater than or equal to 1024/],
  [(body) => set(body.messages[6].content[0], { content: TOO_MUCH }), /prompt is too long/],
];

const EDITS = {
  "Anthropic, binding thinking to its prefix": [
    ...ANTHROPIC,
    [(body) => set(body.messages[2].content[0], { content: "[pruned]" }), /messages.3.*different conversation/],
    [(body) => set(body.system[0], { text: "Changed." }), /messages.1.*different conversation/],
    [(body) => body.messages[3].content.shift(), /messages.5.*different conversation/],
    [(body) => body.messages[1].content.shift(), ACCEPTED],
    [(body) => body.messages[5].content.shift(), ACCEPTED],
  ],
  "Anthropic, wanting thinking first": [
    ...ANTHROPIC,
    [(body) => body.messages[1].content.shift(), /must start with a thinking block/],
    [(body) => set(body, { max_tokens: WINDOW }), /exceed context limit/],
    [(body) => set(body.messages[2].content[0], { content: "[pruned]" }), ACCEPTED],
  ],
  // After the system prompt and the task, each step is a reasoning item, a call and its output.
  "OpenAI Responses": [
    [(body) => body.input.splice(2, 1), /without its required 'reasoning' item/],
    [(body) => delete body.input[3].id, /without its required following item/],
    [(body) => set(body.input[2], { encrypted_content: "edited" }), /could not be verified/],
    [(body) => body.input.splice(4, 1), /No tool output found/],
    [(body) => body.input.splice(2, 2), /No tool call found/],
    [(body) => body.input.push(...body.input.slice(2, 5)), /Duplicate item/],
    [(body) => set(body.input[4], { output: TOO_MUCH }), /exceeds the context window/],
    [(body) => body.input.splice(2, 2, { ...body.input[3], id: undefined }), ACCEPTED],
  ],
  Gemini: [
    [(body) => delete body.contents[1].parts.at(-1).thoughtSignature, /missing a thought_signature/],
    [(body) => set(body.contents[1].parts.at(-1), { thoughtSignature: "ZWRpdGVk" }), /Corrupted/],
    [(body) => body.contents.shift(), /call turn comes immediately after a user turn/],
    [(body) => body.contents.splice(1, 1), /response turn comes immediately after a function call/],
    [(body) => body.contents.splice(2, 1), /number of function response parts/],
    [(body) => set(body.contents[0].parts[0], { text: TOO_MUCH }), /exceeds the maximum number of tokens/],
    [(body) => body.contents[1].parts.shift(), ACCEPTED],
  ],
};

test.each(Object.keys(STRICT_SERVERS))("%s accepts stock pi's history and refuses a spoiled one", async (name) => {
  const script = [1, 2, 3].map((step) => call("bash", { command: `echo ${step}` }, { thinking: `Step ${step}.` }));
  const box = await providerScenario({ ...STRICT_SERVERS[name], script, window: WINDOW });
  await box.run(["--thinking", "low", TASK], { stock: true });
  expect(box.server.requests.map((request) => request.complaint)).toEqual(Array(4).fill(undefined));
  const { path, body } = box.server.requests.at(-1);

  for (const [edit, verdict] of EDITS[name]) {
    const edited = structuredClone(body);
    edit(edited);
    const response = await fetch(box.server.url + path, { method: "POST", body: JSON.stringify(edited) });
    const text = await response.text();
    expect.soft(text.includes('"error"') ? text : "accepted", String(edit)).toMatch(verdict);
  }
});
