import { describe, expect, test } from "vitest";
import { bash, byEngine, call, ON_NEWER, scenario, TASK } from "../support/sandbox.ts";
import { likeStockPi, onBoth, trusting } from "./oracle.ts";
import { keysSent, lastRequest, prompts, systemPrompt, textsOf, toolNames } from "./requests.ts";

const greeter = (scope) => `
import { StringEnum } from "${scope}/pi-ai";
import { defineTool, type ExtensionAPI, truncateHead } from "${scope}/pi-coding-agent";
import { visibleWidth } from "${scope}/pi-tui";
import { Agent } from "${scope}/pi-agent-core";
import { Type } from "typebox";
import { Mark } from "./mark.js";

export default function (pi: ExtensionAPI): void {
  pi.registerFlag("greeting", { type: "string", default: "Hello", description: "How to greet" });
  pi.registerFlag("loud", { type: "boolean", description: "Shout" });
  pi.registerTool(defineTool({
    name: "greet",
    label: "Greet",
    description: "Greets someone",
    promptSnippet: "Greet someone",
    parameters: Type.Object({ name: Type.String(), tone: StringEnum(["warm", "cold"] as const) }),
    async execute(_id, { name }) {
      const text = \`\${pi.getFlag("greeting")}, \${name}\${pi.getFlag("loud") ? Mark.Loud : Mark.Quiet}\`;
      const details = { width: visibleWidth(name), agent: typeof Agent };
      return { content: [{ type: "text", text: truncateHead(text).content }], details };
    },
  }));
}`;

function writeGreeter(box, scope = "@mariozechner") {
  box.write("../greeter/mark.ts", 'export enum Mark { Loud = "!", Quiet = "." }');
  return ["-e", box.write("../greeter/index.ts", greeter(scope))];
}

const GREET = call("greet", { name: "世界", tone: "warm" });

describe("a TypeScript extension works as in stock pi", () => {
  test("with its own flags, a tool, a second file and imports of pi", async () => {
    const ours = await likeStockPi({ script: [GREET] }, (box) =>
      box.run([...writeGreeter(box), "--greeting", "Good day", "--loud", "--no-builtin-tools", TASK]),
    );

    expect(toolNames(lastRequest(ours))).toEqual(["greet"]);
    expect(ours.runs[0].results).toEqual([{ isError: false, text: "Good day, 世界!" }]);
  });

  test.runIf(ON_NEWER)("when it imports pi under the newer @earendil-works names", async () => {
    const ours = await likeStockPi({ script: [GREET] }, (box) =>
      box.run([...writeGreeter(box, "@earendil-works"), "--greeting=Hi", TASK]),
    );

    expect(ours.runs[0].results).toEqual([{ isError: false, text: "Hi, 世界." }]);
  });

  test("with hooks that change the prompt, the request, calls and results", async () => {
    const hooks = `
      pi.on("input", (event) => ({ action: "transform", text: event.text.toUpperCase() }));
      pi.on("before_agent_start", (event) => ({
        systemPrompt: event.systemPrompt + "\\nAdded by a hook.",
        message: { customType: "hint", content: "A hint.", display: false },
      }));
      pi.on("context", (event) => {
        event.messages[0].content[0].text += " (seen)";
        return { messages: event.messages };
      });
      pi.on("before_provider_request", (event) => ({ ...event.payload, temperature: 0.25 }));
      pi.on("tool_call", (event) => (/forbidden/.test(event.input.command) ? { block: true, reason: "Not that." } : undefined));
      pi.on("tool_result", (event) => ({ content: [...event.content, { type: "text", text: "Checked." }] }));`;
    const ours = await likeStockPi({ script: [bash("touch forbidden"), bash("echo allowed")] }, (box) => {
      box.extension(hooks, "work/.pi/extensions/hooks.ts");
      return box.run([...trusting(box), "do it"]);
    });

    expect(prompts(ours)).toEqual(["DO IT (seen)", "A hint."]);
    expect(systemPrompt(lastRequest(ours))).toMatch(/Added by a hook\.$/);
    expect(lastRequest(ours).temperature).toBe(0.25);
    expect(textsOf(lastRequest(ours), "tool")).toEqual(["Not that.", "allowed\n\nChecked."]);
  });

  test("which hears of the same events", async () => {
    const listener = `
      const heard = [];
      const names = \`session_start resources_discover input before_agent_start agent_start turn_start context
        before_provider_request after_provider_response message_start message_update message_end tool_execution_start
        tool_call tool_result tool_execution_end turn_end agent_end session_shutdown\`.split(/\\s+/);
      for (const name of names) pi.on(name, (_event, ctx) => void heard.push(name + (ctx.hasUI ? " with UI" : "")));
      process.on("exit", () => require("node:fs").writeFileSync("heard.txt", heard.sort().join("\\n")));`;
    const ours = await likeStockPi({ script: [call("write", { path: "a", content: "b" }, { deltaSize: 2 })] }, (box) =>
      box.run([...box.extension(listener), TASK]),
    );

    expect(new Set(ours.read("heard.txt").split("\n")).size).toBe(19);
  });

  test("with commands that add entries, start a new session and call the model", async () => {
    const commands = `
      pi.registerCommand("note", {
        handler: async (text) => {
          pi.appendEntry("note", { text });
          pi.setSessionName("Named by a command");
        },
      });
      pi.registerCommand("ask", {
        handler: async (text, ctx) => {
          const { complete } = await import("@mariozechner/pi-ai");
          const messages = [{ role: "user", content: text, timestamp: 0 }];
          const reply = await complete(ctx.model, { messages }, { apiKey: "the extension's key" });
          pi.appendEntry("answer", reply.content);
        },
      });
      pi.registerCommand("fresh", { handler: async (_text, ctx) => void (await ctx.newSession()) });`;
    const ours = await likeStockPi({ script: [] }, (box) =>
      box.run([...box.extension(commands), "/note remember", "First.", "/ask aside", "/fresh", "Second."]),
    );

    expect(ours.server.requests.map(({ body }) => textsOf(body, "user"))).toEqual([["First."], ["aside"], ["Second."]]);
    expect(ours.sessionFiles()).toHaveLength(2);
  });

  test("which steers the run and queues a follow-up", async () => {
    const steering = `
      pi.on("tool_call", () => {
        pi.sendUserMessage("Steered.", { deliverAs: "steer" });
        pi.sendUserMessage("Followed up.", { deliverAs: "followUp" });
      });`;
    const ours = await likeStockPi({ script: [bash("sleep 0.2")] }, (box) =>
      box.run([...box.extension(steering), TASK]),
    );

    expect(prompts(ours)).toEqual([TASK, "Steered.", "Followed up."]);
  });

  test("which registers a provider", async () => {
    const ours = await likeStockPi({ script: [bash("echo hello")] }, (box) => {
      const provider = box.extension(`
        pi.registerProvider("added", {
          baseUrl: "${box.server.url}/v1",
          api: "openai-completions",
          apiKey: "${byEngine("", "$")}ADDED_KEY",
          headers: { "x-team": "blue" },
          models: [{ id: "new", name: "New", reasoning: false, input: ["text"], contextWindow: 64000, maxTokens: 2000,
            cost: { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 } }],
        });`);
      return box.exec([...provider, "--mode", "json", "--model", "added/new", TASK], { env: { ADDED_KEY: "added" } });
    });

    expect(keysSent(ours)).toEqual(["added", "added"]);
    expect(ours.server.requests[0].headers["x-team"]).toBe("blue");
  });

  test("which registers a provider with a stream of its own", async () => {
    const provider = `
      import { createAssistantMessageEventStream } from "@mariozechner/pi-ai";
      const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 };
      export default (pi) => pi.registerProvider("echo", {
        baseUrl: "unused", api: "echo-api", apiKey: "none",
        models: [{ id: "echo", name: "Echo", reasoning: false, input: ["text"], contextWindow: 64000, maxTokens: 2000, cost }],
        streamSimple(model, context) {
          const stream = createAssistantMessageEventStream();
          const first = context.messages.at(-1).role === "user";
          const message = {
            role: "assistant", api: model.api, provider: model.provider, model: model.id, timestamp: 0,
            content: first
              ? [{ type: "toolCall", id: "only", name: "bash", arguments: { command: "echo own stream" } }]
              : context.messages.at(-1).content,
            usage: { input: 900, output: 5, cacheRead: 0, cacheWrite: 0, totalTokens: 905, cost },
            stopReason: first ? "toolUse" : "stop",
          };
          stream.push({ type: "start", partial: message });
          stream.push({ type: "done", reason: message.stopReason, message });
          return stream;
        },
      });`;
    const ours = await likeStockPi({ script: [] }, (box) =>
      box.exec(["-e", box.write("../echo.ts", provider), "--model", "echo/echo", "-p", TASK]),
    );

    expect(ours.runs[0].stdout).toBe("own stream\n\n");
  });

  test("which finds every export of pi's packages", async () => {
    const ownNames = ["pi-coding-agent", "pi-agent-core", "pi-ai", "pi-ai/oauth", "pi-tui"];
    const typebox = ["typebox", "typebox/value", "typebox/compile", "@sinclair/typebox"];
    const lister = `
      import { writeFileSync } from "node:fs";
      export default async function () {
        const lines = [];
        for (const name of ${JSON.stringify([...ownNames.map((name) => `@mariozechner/${name}`), ...typebox])}) {
          for (const [key, value] of Object.entries(await import(name))) lines.push([name, key, typeof value].join(" "));
        }
        writeFileSync("exports.txt", lines.join("\\n"));
      }`;
    const boxes = await onBoth({ script: [] }, (box) => box.run(["-e", box.write("../lister.ts", lister), TASK]));
    const [ours, stock] = boxes.map((box) => box.read("exports.txt").split("\n"));

    expect(stock).toContain("@mariozechner/pi-coding-agent createBashTool function");
    expect(stock.filter((line) => !ours.includes(line))).toEqual([]);
  });
});

test("what an extension prints goes to stderr, and its error does not end the run", async () => {
  const box = await scenario({ script: [] });
  const noisy = box.extension(`
    console.log("at load");
    pi.on("turn_start", () => { process.stdout.write("in a hook\\n"); throw new Error("hook broke"); });`);
  const run = await box.run([...noisy, TASK]);

  expect(run.settled.outcome).toBe("completed");
  expect(run.stderr).toMatch(/at load\n.*in a hook\n.*hook broke/s);
});

test("an extension that does not compile is an error that names it", async () => {
  const box = await scenario({ script: [] });
  const run = await box.run([...box.extension("const = ;", "broken.ts"), TASK]);

  expect(run.code).toBe(1);
  expect(run.lastError).toContain("broken.ts");
  expect(box.server.requests).toEqual([]);
});

test("--help lists the flags of extensions", async () => {
  const box = await scenario({ script: [] });
  const run = await box.exec([...writeGreeter(box), "--help"]);

  expect(run.stdout).toMatch(/--greeting.*How to greet/);
});
