import { describe, expect, test } from "vitest";
import { imageSizes, stripedPng } from "../drop-in/images.ts";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { stdio } from "../mcp/support.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";

const PICTURE = stripedPng(8, 8);
const IMAGE = { type: "image", data: PICTURE.toString("base64"), mimeType: "image/png" };
const READ = [call("read", { path: "plot.png" }), bash("true")];
const llamaCpp = (vision) => ({ "/props": { default_generation_settings: { n_ctx: 32_768 }, modalities: { vision } } });
const lmStudio = (vision) => ({ "/api/v1/models": { models: [{ key: "model", capabilities: { vision } }] } });

/** A provider of the catalogue, at the scripted server. */
const atGroq = (model) => (box) => {
  box.config("models.json", { providers: { groq: { baseUrl: `${box.server.url}/v1` } } });
  return ["--provider", "groq", "--model", model, "--api-key", "none"];
};
const byAddress = (box) => ["--base-url", box.server.url];

async function readPicture({ flags = () => [], ...options }) {
  const box = await scenario({ script: READ, ...options });
  box.write("plot.png", PICTURE);
  const run = await box.run([...flags(box), TASK]);
  expectCompleted(run);
  return { run, sent: box.server.requests.at(-1).body };
}

describe("the model is sent an image", () => {
  test.for([
    ["where models.json has no input", {}],
    ["where the catalogue lacks it, and its provider's usual model is text-only", { flags: atGroq("new-model") }],
    ["under --base-url", { flags: byAddress, pages: llamaCpp(true) }],
    ["where --images overrules the catalogue", { flags: (box) => [...atGroq("openai/gpt-oss-120b")(box), "--images"] }],
    ["where models.json overrules the server", { model: { input: ["text", "image"] }, pages: llamaCpp(false) }],
  ])("%s", async ([, setup]) => {
    const { run, sent } = await readPicture(setup);

    expect(imageSizes(sent)).toEqual([[8, 8]]);
    expect(JSON.stringify(sent)).not.toMatch(/omitted|does not support/);
    expect(run.of("intervention")).toEqual([]);
    expect(run.stderr).not.toContain("withheld");
  });
});

describe("an image is withheld, with one event and a warning that names the source", () => {
  test.for([
    ["models.json", { model: { input: ["text"] } }],
    ["the catalogue", { flags: atGroq("openai/gpt-oss-120b") }],
    ["--no-images", { model: { input: ["text", "image"] }, flags: () => ["--no-images"] }],
    ["the server's /props", { flags: byAddress, pages: llamaCpp(false) }],
    ["the server's /api/v1/models", { pages: lmStudio(false) }],
    ["images.blockImages", { settings: { images: { blockImages: true } } }],
    ["pi's default", { flags: () => ["--no-repair-requests"] }],
  ])("%s", async ([source, setup]) => {
    const { run, sent } = await readPicture(setup);

    expect(imageSizes(sent)).toEqual([]);
    expect(interventions(run, "image_withheld")).toMatchObject([{ message: expect.stringContaining(source) }]);
    expect(run.settled.totals.imagesWithheld).toBe(1);
    expect(run.stderr).toMatch(new RegExp(`warning: an image was withheld.*${source}`));
  });
});

test.for([
  ["sent", [], 4],
  ["withheld", ["--no-images"], 0],
])("images from attachments, MCP servers and extensions are all %s", async ([, flags, sent]) => {
  const box = await scenario({ script: [call("mcp__s__returns", { result: { content: [IMAGE] } }), call("shot", {})] });
  box.config("mcp.json", { mcpServers: { s: stdio() } });
  box.write("plot.png", PICTURE);
  const extension = box.extension(`pi.registerTool({ name: "shot", label: "", description: "Two screens",
    parameters: { type: "object", properties: {} }, execute: async () => ({ content: ${JSON.stringify([IMAGE, IMAGE])} }) });`);
  const run = await box.run([...extension, ...flags, "@plot.png", TASK]);

  expect(imageSizes(box.server.requests.at(-1).body)).toHaveLength(sent);
  expect(run.settled.totals.imagesWithheld).toBe(4 - sent);
});

test("an image that was sent on an assumption and is refused becomes a note", async () => {
  const replies = [...READ, { text: "done" }];
  const refusal = { status: 400, body: { error: { message: "model is not a multimodal model" } } };
  const { run, sent } = await readPicture({
    script: ({ body }) => (imageSizes(body).length > 0 ? refusal : replies.shift()),
  });

  expect(JSON.stringify(sent)).toContain("the server rejected it");
  expect(run.settled.totals).toMatchObject({ repairs: 1, imagesWithheld: 0 });
});

test("a text-only model that meets no image is left alone", async () => {
  const { run } = await readPicture({ script: [bash("ls")], model: { input: ["text"] } });

  expect([run.stderr, run.of("intervention")]).toEqual(["", []]);
});
