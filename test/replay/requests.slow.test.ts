import { join } from "node:path";
import { expect, test } from "vitest";
import { sse, textOf } from "../../scripts/scripted/chat.ts";
import { between, pick, sample, seeded } from "../../scripts/scripted/samples.ts";
import { bash, byEngine, jsonLines, ROOT, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { NUDGED, retried, WORK } from "./steps.ts";

const blocks = ({ content }, type) => (Array.isArray(content) ? content.filter((block) => block.type === type) : []);

/** What a message says, from the wire and from `--show-request`. */
const fromWire = (message) => ({
  role: message.role,
  text: textOf(message),
  thinking: message.reasoning_content ?? "",
  calls: (message.tool_calls ?? []).map(({ id, function: call }) => [id, call.name, JSON.parse(call.arguments)]),
  answers: message.tool_call_id,
});
const fromShown = (message) => ({
  role: message.role === "toolResult" ? "tool" : message.role,
  text: textOf({ content: typeof message.content === "string" ? message.content : blocks(message, "text") }),
  thinking: blocks(message, "thinking")[0]?.thinking ?? "",
  calls: blocks(message, "toolCall").map(({ id, name, arguments: args }) => [id, name, args]),
  answers: message.toolCallId,
});

function expectAsReceived(shown, { body }) {
  const [system, ...messages] = body.messages;
  const tools = body.tools.map(({ function: { name, description, parameters } }) => ({
    name,
    description,
    parameters,
  }));
  const which = `turn ${shown.turn}`;
  expect(shown.systemPrompt, which).toBe(textOf(system));
  expect(shown.tools, which).toEqual(tools);
  expect(shown.messages.map(fromShown), which).toEqual(messages.map(fromWire));
}

async function show(box, which, session = box.sessionFiles()[0]) {
  const run = await box.exec(["--report", session, "--show-request", which, "--mode", "json"]);
  expect(run).toMatchObject({ code: 0, stderr: "" });
  return jsonLines(run.stdout);
}

const isTurn = (reply) => reply.status === undefined && reply.text !== "";

const STEPS = [...WORK, ...NUDGED, retried];

test.each([1, 2, 3])("every turn's request is the one that the server received (seed %i)", async (seed) => {
  const random = seeded(seed);
  const replies = [...STEPS, ...Array.from({ length: 60 }, () => pick(random, STEPS))].flatMap((step) => step(random));
  const received = [];
  const script = (request, step) => {
    if (isTurn(replies[step])) received.push(request);
    return replies[step];
  };
  const box = await scenario({ script, window: 12_000, model: { contextWindow: 12_000, maxTokens: 2000 } });
  for (let file = 0; file <= 5; file++) box.write(`${file}.txt`, sample("logs", 1500 + 1000 * file, file));
  box.write("huge.txt", sample("prose", 45_000));

  const turns = () => ["--max-turns", String(between(random, 12, 16))];
  const runs = [await box.run([...turns(), TASK])];
  const resumes = [[], ["Also count the lines."], ["--compact-at-tokens", "0", "--append-system-prompt", "Be brief."]];
  for (const args of [resumes[seed - 1], resumes[seed % 3]])
    runs.push(await box.run(["--continue", ...turns(), ...args]));

  for (const kind of ["prunes", "compactions", "nudges", "retries"]) {
    expect(
      runs.reduce((sum, run) => sum + run.settled.totals[kind], 0),
      kind,
    ).toBeGreaterThan(0);
  }
  const shown = await show(box, "all");
  expect(shown).toHaveLength(received.length);
  for (const [at, request] of shown.entries()) expectAsReceived(request, received[at]);
  expect(shown.flatMap(({ missing }) => missing).filter((words) => !words.includes("in mid-session"))).toEqual([]);
  expect(await show(box, "7")).toEqual([shown[6]]);
});

test("the system prompt is saved once, with no key, and a failed last request is shown too", async () => {
  const key = "sk-test-0123456789abcdefghij";
  const refusal = { status: 401, body: { error: { message: "Invalid API Key" } } };
  const box = await scenario({ script: [bash("printf '\\033]0;x'"), { text: "Done." }, refusal] });
  const [args, env] = [["--append-system-prompt", `Rule one. Use ${key}.`], { env: { SOME_API_KEY: key } }];
  await box.run([...args, TASK], env);
  await box.run([...args, "--continue", "Again."], env);

  const saved = box.read(box.sessionFiles()[0]);
  expect(saved.match(/coding assistant/g)).toHaveLength(1);
  // In the system prompt, and as the option that a replay takes.
  expect(saved.match(/Rule one\./g)).toHaveLength(2);
  expect(saved).not.toContain(key);
  const { stdout } = await box.exec(["--report", box.sessions, "--show-request", "3"]);
  expect(stdout).toMatch(/^The request of turn 3, to scripted\/model\nNote: the session has placeholders/);
  expect(stdout).toMatch(
    /=== system prompt ===.*Rule one.*=== tools ===\nread: .*\[call call_1_0\] bash .*Again\.\n$/s,
  );
  expect(stdout).not.toContain("\x1b");
  const beyond = await box.exec(["--report", box.sessions, "--show-request", "4"]);
  expect(beyond).toMatchObject({ code: 1, lastError: expect.stringContaining("has 3 turns") });
});

test("a hook is named where it changed the request, and only there", async () => {
  const box = await scenario({ script: [bash("echo one"), bash("echo two")] });
  const extension = box.extension(`
    pi.on("before_agent_start", (event) => ({ systemPrompt: event.systemPrompt + " From the extension." }));
    pi.on("message_end", () => new Promise((resolve) => setTimeout(resolve, 30)));
    pi.on("context", ({ messages }) => ({
      messages: messages.length === 3 ? [...messages, { role: "user", content: "Psst.", timestamp: 1 }] : messages,
    }));`);
  await box.run([...extension, TASK]);

  const shown = await show(box, "all");
  expect(shown.map(({ missing }) => missing)).toEqual([[], [expect.stringContaining("context hook changed")], []]);
  for (const turn of [0, 2]) expectAsReceived(shown[turn], box.server.requests[turn]);
});

test("a repair of the order of roles is in the request", async () => {
  const message = "Conversation roles must alternate user/assistant/user/assistant/...";
  const received = [];
  const box = await scenario({
    script(request, step) {
      const roles = request.body.messages.map(({ role }) => role).join();
      if (step === 0) return { status: 401, body: { error: { message: "Invalid API Key" } } };
      if (roles.includes("user,user")) return { status: 400, body: { error: { message } } };
      received.push(request);
      return { text: "Done." };
    },
  });
  await box.run();
  expect((await box.run(["--continue", "Again."])).settled.totals.repairs).toBe(1);
  expectAsReceived((await show(box, "1"))[0], received[0]);
});

test("a repair of the calls' ids is in the request", async () => {
  const idsIn = ({ body }) => body.messages.flatMap(({ tool_call_id }) => tool_call_id ?? []);
  const call = { index: 0, id: "bash:0", type: "function", function: { name: "bash", arguments: '{"command":"pwd"}' } };
  const reply = sse({ choices: [{ index: 0, delta: { tool_calls: [call] }, finish_reason: "tool_calls" }] });
  const message = "Duplicate value for 'tool_call_id' of bash:0 in message[5]";
  const received = [];
  const box = await scenario({
    script(request) {
      if (new Set(idsIn(request)).size < idsIn(request).length) return { status: 400, body: { error: { message } } };
      if (received.push(request) > 3) return { text: "Done." };
      return (response) =>
        response.writeHead(200, { "content-type": "text/event-stream" }).end(`${reply}data: [DONE]\n\n`);
    },
  });
  expect((await box.run()).settled.totals.repairs).toBe(1);
  const shown = await show(box, "all");
  expect(shown).toHaveLength(4);
  for (const [at, request] of shown.entries()) expectAsReceived(request, received[at]);
});

test("stock pi's session gives its messages, and says what it lacks", async () => {
  const box = await scenario({ script: [bash("echo one")] });
  await box.run([TASK], { stock: true });
  const [shown] = await show(box, "2");
  const [system, ...messages] = box.server.requests[1].body.messages;
  expect(shown.messages.map(fromShown)).toEqual(messages.map(fromWire));
  expect(shown.systemPrompt).toBe(byEngine(null, textOf(system)));
  expect(shown.missing.join()).toContain(byEngine("does not hold the system prompt", "does not say whether"));
});

test("the stored sessions are rebuilt as far as they allow, and a transcript is refused", async () => {
  const box = sandbox();
  const stored = (format, name = "session") => join(ROOT, `test/fixtures/format-${format}/${name}.jsonl`);
  const [first, second] = [(await show(box, "all", stored(1))).at(-1), (await show(box, "7", stored(2)))[0]];
  expect(first.missing.join()).toMatch(/does not hold the system prompt.*does not say all that its prunes removed/);
  expect(textOf(first.messages[0])).toContain("The scripted model has done the earlier steps.");
  expect(textOf(second.messages[2])).toBe("[2000 chars of output elided: /tmp/pi-MmHSbS/1.txt]");
  expect(second.missing.join()).not.toContain("prunes");
  const run = await box.exec(["--report", stored(2, "transcript"), "--show-request", "1"]);
  expect(run).toMatchObject({ code: 1, lastError: expect.stringContaining("is a transcript") });
});
