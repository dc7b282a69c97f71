import { join } from "node:path";
import { textOf } from "../../scripts/scripted/chat.ts";
import { byEngine, call } from "../support/sandbox.ts";

export const SCOPE = byEngine("@mariozechner", "@earendil-works");

/** Every child's task holds this, and no parent's does. */
export const ERRAND = "Errand";

const firstPrompt = ({ body }) => textOf(body.messages.find(({ role }) => role === "user"));
export const isChilds = (request) => request.body.messages.some((m) => m.role === "user" && textOf(m).includes(ERRAND));
export const errandOf = (request) => new RegExp(`${ERRAND} \\w+`).exec(firstPrompt(request))?.[0] ?? ERRAND;
export const lastText = ({ body }) => textOf(body.messages.at(-1));

/** `parent` is a list of replies. `child` is a script, whose steps are counted for each errand. */
export function family(parent, child) {
  const steps = new Map();
  return (request) => {
    const who = isChilds(request) ? errandOf(request) : "parent";
    const step = steps.get(who) ?? 0;
    steps.set(who, step + 1);
    return who === "parent" ? (parent[step] ?? { text: "done" }) : child(request, step);
  };
}

export const tokensOf = (requests) =>
  requests.reduce((sum, { promptTokens, completionTokens }) => sum + promptTokens + completionTokens, 0);

export const childEvents = (run, type) =>
  run.of("child_event").flatMap(({ event }) => (event.type === type ? [event] : []));

/** Each runs one errand, in a way that published extensions use, and returns the child's last words. */
const WAYS = `
import { execFileSync, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as ai from "${SCOPE}/pi-ai";
import * as sdk from "${SCOPE}/pi-coding-agent";

const textOf = (reply) => reply.content.map((part) => part.text ?? "").join("") || reply.stopReason;
const output = (child) => new Promise((resolve) => {
  let text = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (data) => { text += data; });
  child.on("close", () => resolve(text.trim()));
});
const stdio = ["ignore", "pipe", "pipe"];
const GUEST = \`
  const sdk = await import(process.argv[1]);
  const { session } = await sdk.createAgentSession({ sessionManager: sdk.SessionManager.inMemory() });
  await session.prompt(process.argv[2]);
  console.log(session.getLastAssistantText());
  process.exit();\`;

const ways = {
  async session(task) {
    const { session } = await sdk.createAgentSession();
    await session.prompt(task);
    return session.getLastAssistantText() ?? "";
  },
  async resumed(task) {
    const { session } = await sdk.createAgentSession();
    const unsubscribe = session.subscribe(({ type }) => type === "tool_execution_start" && void session.abort());
    await session.prompt(task);
    unsubscribe();
    await session.prompt("Go on.");
    return session.getLastAssistantText();
  },
  async request(task, _flags, ctx) {
    const { apiKey } = await ctx.modelRegistry.getApiKeyAndHeaders(ctx.model);
    const context = { messages: [{ role: "user", content: task, timestamp: 0 }] };
    return textOf(await ai.complete(ctx.model, context, { apiKey }));
  },
  command: (task, flags) => output(spawn("pi", ["-p", ...flags, task], { stdio })),
  script: (task, flags) => output(spawn(process.execPath, [process.argv[1], "-p", ...flags, task], { stdio })),
  blocking: (task, flags) => execFileSync("pi", ["-p", ...flags, task], { stdio, encoding: "utf8" }).trim(),
  library(task) {
    const index = join(dirname(process.argv[1]), "index.js");
    return output(spawn(process.execPath, ["--input-type=module", "-e", GUEST, index, task], { stdio }));
  },
};

export default function (pi) {
  pi.registerTool({
    name: "delegate",
    description: "Runs errands side by side",
    parameters: { type: "object", properties: {} },
    async execute(_id, { errands, flags = [], leaveOnce }, _signal, _onUpdate, ctx) {
      const answers = errands.map((way, index) => ways[way](\`${ERRAND} \${way}\${index}\`, flags, ctx));
      while (leaveOnce?.some((file) => !existsSync(file))) await new Promise((wake) => setTimeout(wake, 50));
      const text = leaveOnce ? "left" : (await Promise.all(answers)).join("|");
      return { content: [{ type: "text", text }] };
    },
  });
}`;

export const delegating = (box) => ["-e", box.write(join(box.root, "delegate.ts"), WAYS)];

export const delegate = (errands, more = {}) => call("delegate", { errands, ...more });
