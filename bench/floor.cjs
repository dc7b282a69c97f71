/**
 * The least that Node can spend on a workload: the same turns over node:http, with no system prompt, tool schemas,
 * events or session file. It takes the same command line and models.json as the runners.
 */
const { readFileSync, writeFileSync } = require("node:fs");
const { request } = require("node:http");
const { text } = require("node:stream/consumers");

/** pi-headless's default threshold. */
const CUT_AT_SHARE = 0.85;

const provider = JSON.parse(readFileSync(`${process.env.HOME}/.pi/agent/models.json`, "utf8")).providers.scripted;
const [model] = provider.models;

const TOOLS = {
  read: ({ path }) => readFileSync(path, "utf8"),
  write({ path, content }) {
    writeFileSync(path, content);
    return `Wrote ${path}`;
  },
};

async function ask(messages) {
  const response = await new Promise((resolve, reject) => {
    request(`${provider.baseUrl}/chat/completions`, { method: "POST" }, resolve)
      .on("error", reject)
      .end(JSON.stringify({ model: model.id, messages, stream: true }));
  });
  const reply = { content: "", call: undefined, promptTokens: 0 };
  for (const line of (await text(response)).split("\n\n")) {
    if (!line.startsWith("data: {")) continue;
    const { choices, usage } = JSON.parse(line.slice("data: ".length));
    const call = choices[0]?.delta.tool_calls?.[0];
    reply.content += choices[0]?.delta.content ?? "";
    if (call?.id) reply.call = call;
    else if (call) reply.call.function.arguments += call.function.arguments;
    if (usage) reply.promptTokens = usage.prompt_tokens;
  }
  return reply;
}

async function main() {
  const task = { role: "user", content: process.argv.at(-1) };
  const turns = [];
  for (;;) {
    const { content, call, promptTokens } = await ask([task, ...turns.flat()]);
    if (!call) return console.log(content);
    if (promptTokens > CUT_AT_SHARE * model.contextWindow) turns.splice(0, turns.length / 2);
    const result = TOOLS[call.function.name](JSON.parse(call.function.arguments));
    turns.push([
      { role: "assistant", tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content: result },
    ]);
  }
}

main();
