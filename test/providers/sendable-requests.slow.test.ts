/** Requests that pi would make in a form that their server refuses. */
import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { stripedPng } from "../drop-in/images.ts";
import { bash, byEngine, call, ON_NEWER, TASK } from "../support/sandbox.ts";
import { anthropic } from "./apis/anthropic.ts";
import { bedrock } from "./apis/bedrock.ts";
import { openAiCompletions } from "./apis/chat.ts";
import { catalogued } from "./apis/newest.ts";
import { openAiResponses } from "./apis/responses.ts";
import { providerScenario } from "./provider.ts";
import { chatCall, chatStream } from "./streams.ts";

const UNTROUBLED = { outcome: "completed", totals: { retries: 0 } };
const IMAGE = { type: "image", mimeType: "image/png", data: stripedPng(8, 8).toString("base64") };
const TOOL_FIELDS = { tool_choice: "auto", parallel_tool_calls: false };

/** Like vLLM, it refuses an empty list of tools, and a choice among none. */
const toolRules = ({ tools, tool_choice }) =>
  tools?.length === 0 ? "tools must not be an empty array" : tool_choice && !tools && "`tools` must be set";

test("a history with calls goes on with no list of tools under --no-tools", async () => {
  const box = await providerScenario({ api: openAiCompletions, script: [bash("echo ran")], rules: toolRules });
  await box.run();
  const run = await box.run(["--continue", "--no-tools", "--sampling", JSON.stringify(TOOL_FIELDS), "Sum it up."]);

  expect(run.settled).toMatchObject(UNTROUBLED);
  expect(box.server.requests.map(({ body }) => "tools" in body)).toEqual([true, true, false]);
  expect(box.server.requests[2].body.messages.map(({ role }) => role)).toContain("tool");
});

test.each([
  { from: "--sampling", api: openAiCompletions, flags: ["--sampling", JSON.stringify({ ...TOOL_FIELDS, seed: 7 })] },
  { from: "--sampling", api: openAiResponses, flags: ["--sampling", JSON.stringify({ ...TOOL_FIELDS, seed: 7 })] },
  ...(ON_NEWER ? [{ from: "models.json", api: openAiCompletions, samplingParams: { ...TOOL_FIELDS, seed: 7 } }] : []),
])(
  "$api.api: a summary without tools gets the fields of $from, less those about tools",
  async ({ api, flags = [], samplingParams }) => {
    const script = Array.from({ length: 12 }, (_, seed) => ({ ...bash("true"), text: sample("prose", 5000, seed) }));
    // A call in place of the summary brings a second request, which offers no tools.
    const summary = ({ tools }) => tools && bash("true");
    const box = await providerScenario({
      api,
      script,
      summary,
      rules: toolRules,
      model: { contextWindow: 16_384, samplingParams },
    });
    await box.run([...flags, TASK]);

    const kinds = box.server.requests.map(({ body }) =>
      ["tools" in body, body.seed, body.tool_choice, body.parallel_tool_calls].join(),
    );
    expect(new Set(kinds)).toEqual(new Set(["true,7,auto,false", "false,7,,"]));
  },
);

/** A tool that returns the content and the state that it is called with. */
const MIRROR = `export default (pi) => {
  const parameters = { type: "object", properties: { blocks: { type: "string" }, fails: { type: "boolean" } } };
  const execute = async (_id, { blocks }) => ({ content: JSON.parse(blocks), details: {} });
  pi.registerTool({ name: "mirror", label: "Mirror", description: "Mirrors.", parameters, execute });
  pi.on("tool_result", ({ input }) => ({ isError: input.fails }));
};`;

async function lastMessages(api, results) {
  const script = results.map(([blocks, fails, more]) =>
    call("mirror", { blocks: JSON.stringify(blocks), fails, ...more }),
  );
  const box = await providerScenario({ api, script, model: { input: ["text", "image"] } });
  const run = await box.run(["-e", box.write("mirror.js", MIRROR), TASK]);
  expect(run.settled).toMatchObject(UNTROUBLED);
  return box.server.requests.at(-1).body.messages.flatMap(({ content }) => content);
}

const FAILED = { type: "text", text: "It failed." };

test("Anthropic: an image reaches the model outside any result that is marked as an error", async () => {
  const blocks = await lastMessages(anthropic, [
    [[FAILED], true],
    [[FAILED, IMAGE], true],
  ]);

  const errors = blocks.filter((block) => block.is_error);
  expect(errors[0].content).toBe(FAILED.text);
  expect(JSON.stringify(errors)).not.toContain(IMAGE.data);
  expect(JSON.stringify(blocks)).toContain(IMAGE.data);
});

test("Bedrock: no image in an error, no blank text and no empty key", async () => {
  const blocks = await lastMessages(bedrock, [
    [[FAILED], true],
    [[FAILED, IMAGE], true],
    [[{ type: "text", text: " \n" }], false, { nested: { "": 1, kept: 2 } }],
  ]);

  const results = blocks.flatMap((block) => block.toolResult ?? []);
  expect(results[0]).toMatchObject({ status: "error", content: [{ text: FAILED.text }] });
  expect(JSON.stringify(results.filter(({ status }) => status === "error"))).not.toContain(IMAGE.data);
  expect(JSON.stringify(blocks)).toContain(IMAGE.data);
  expect(results[2].content).toEqual([{ text: expect.stringMatching(/\S/) }]);
  expect(blocks.findLast((block) => block.toolUse).toolUse.input.nested).toEqual({ kept: 2 });
});

test("OpenAI gets a cache key of at most 64 characters, and a shorter one whole", async () => {
  const box = await providerScenario({ api: openAiResponses, script: [] });
  for (const id of ["a".repeat(64), "b".repeat(65)]) await box.run(["--session-id", id, TASK]);

  expect(box.server.requests.map(({ body }) => body.prompt_cache_key)).toEqual(["a".repeat(64), "b".repeat(64)]);
});

test("OpenCode Go gets thinking back in the field that it reads", async () => {
  const api = catalogued(openAiCompletions, "opencode-go", "deepseek-v4-pro", "OPENCODE_API_KEY");
  const box = await providerScenario({ api, script: [chatStream([{ reasoning: "Hm." }, chatCall("go")])] });
  await box.run();

  expect(box.server.requests[1].body.messages.find(({ role }) => role === "assistant").reasoning_content).toBe("Hm.");
});

test("chat completions: a prompt that is only an image has no empty text", async () => {
  const box = await providerScenario({ api: openAiCompletions, script: [], model: { input: ["text", "image"] } });
  const hook = `({ text }) => ({ action: "transform", text: text.replace("none", ""), images: [${JSON.stringify(IMAGE)}] })`;
  await box.run(["-e", box.write("hook.js", `export default (pi) => pi.on("input", ${hook});`), "some", "none"]);

  const prompts = box.server.requests.at(-1).body.messages.filter(({ role }) => role === "user");
  expect(prompts.map(({ content }) => content.map(({ type }) => type))).toEqual([["text", "image_url"], ["image_url"]]);
});

test("Responses: another model's thinking and text go as items with ids of their own", async () => {
  const box = await providerScenario({ api: openAiResponses, script: [{ thinking: "Hm.", text: "Done." }] });
  await box.run();
  await box.run(["--continue", "--model", "another", "Again."]);

  const ids = box.server.requests[1].body.input.filter(({ role }) => role === "assistant").map(({ id }) => id);
  // The newer pi drops such thinking.
  expect([ids.length, new Set(ids).size]).toEqual(byEngine([2, 2], [1, 1]));
});

test("Bedrock: a model's ARN names its region", async () => {
  const model = "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/abc";
  const api = { ...catalogued(bedrock, "amazon-bedrock", model, "UNREAD"), path: /converse-stream$/ };
  const box = await providerScenario({ api, script: [] });
  await box.run();

  expect(box.server.requests[0].headers.authorization).toContain("/eu-west-3/bedrock/");
});
