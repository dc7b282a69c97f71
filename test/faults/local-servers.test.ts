/** Faults of local servers and small models, against a scripted server. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { listen, modelsFor } from "../../scripts/scripted/server.ts";
import { endsInCall } from "../../src/turn/text-call.ts";
import { bash, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed, expectPaired, toldIn } from "./support/endings.ts";
import { httpError, openStream } from "./support/replies.ts";

describe("a call that arrives as text", () => {
  const JSON_CALL = '{"name": "bash", "arguments": {"command": "touch ran"}}';
  const QWEN = "<tool_call>\n<function=bash>\n<parameter=command>\ntouch ran\n</parameter>\n</function>\n</tool_call>";
  const MARKUPS = {
    Qwen: QWEN,
    "Qwen without its wrapper": QWEN.replace("<tool_call>\n", ""),
    Hermes: `<tool_call>\n${JSON_CALL}\n</tool_call>`,
    "Hermes, arguments first": `<tool_call>{"arguments": {"command": "${"x".repeat(300)}"}, "name": "bash"}</tool_call>`,
    GLM: "<tool_call>bash<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    Mistral: `[TOOL_CALLS][${JSON_CALL}]`,
    "Mistral, newer": '[TOOL_CALLS]bash[ARGS]{"command": "ls"}',
    Llama: '<|python_tag|>{"name": "bash", "parameters": {"command": "ls"}}',
    DeepSeek:
      '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>bash<｜tool▁sep｜>{"command": "ls"}<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
    "DeepSeek, newer": `<｜DSML｜function_calls>\n<｜DSML｜invoke name="bash">\n<｜DSML｜parameter name="command">ls</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>`,
    Kimi: '<|tool_calls_section_begin|><|tool_call_begin|>functions.bash:0<|tool_call_argument_begin|>{"command": "ls"}<|tool_call_end|><|tool_calls_section_end|>',
    MiniMax:
      '<minimax:tool_call>\n<invoke name="bash">\n<parameter name="command">ls</parameter>\n</invoke>\n</minimax:tool_call>',
    "gpt-oss": '<|channel|>commentary to=functions.bash <|constrain|>json<|message|>{"command": "ls"}',
    Gemma: '<|tool_call>call:bash{command:<|"|>ls<|"|>}<tool_call|>',
    "Gemma without its opener": 'call:bash{command:<|"|>ls<|"|>}',
    "Kimi K3": '<|open|>tools<|sep|><|open|>call tool="bash" index="0"<|sep|><|close|>call<|sep|><|close|>tools<|sep|>',
    "indented inside":
      "<tool_call>\n    <function=bash>\n    <parameter=command>cat <<E\n```sh\nls\n```\nE</parameter>\n    </function>\n</tool_call>",
  };

  test.for(Object.entries(MARKUPS))("is found in %s's markup, unless it is quoted", ([, markup]) => {
    expect(endsInCall(markup, ["bash"])).toBe(true);
    expect(endsInCall(`Like so:\n\`\`\`\nls\n\`\`\`\nLet me look.\n${markup}\n`, ["bash"])).toBe(true);
    expect(endsInCall(`The template writes:\n\`\`\`xml\n${markup}\n\`\`\``, ["bash"])).toBe(false);
    expect(endsInCall(`${markup}\nThat is what the parser must accept.`, ["bash"])).toBe(false);
    expect(endsInCall(markup, [])).toBe(false);
  });

  test.for([
    "The parser looks for `<tool_call>` before bash runs (see parser.py)",
    "I fixed <tool_call> parsing for bash (see the tests)",
    `\`\`\`\n${QWEN}\n\`\`\`\nThe page is at <https://example.com>`,
    "It now accepts the form call:bash{command}",
    '{"name": "Ada", "arguments": {"for": 3}}',
  ])("is not seen in an answer such as %j", (answer) => {
    expect(endsInCall(answer, ["bash"])).toBe(false);
  });

  test("is asked for again, also as bare JSON, and never run", async () => {
    const quoting = { text: `The model wrote:\n\`\`\`\n${QWEN}\n\`\`\`` };
    const box = await scenario({ script: [{ text: `Now.\n${QWEN}` }, { text: JSON_CALL }, bash("true"), quoting] });
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 2, turns: 2 } });
    expect(existsSync(join(box.work, "ran"))).toBe(false);
    expect(toldIn(box.server.requests.at(-1))).not.toContain("touch ran");
  });

  test.for([{ text: QWEN }, { finish: "tool_calls" }])("is the server's failure if it persists: %j", async (reply) => {
    const run = await (await scenario({ script: () => reply })).run();

    expectFailed(run, "provider_error", /tool parser/);
    expect(run.settled).toMatchObject({ failure: "unparsed_call", totals: { nudges: 3 } });
  });
});

describe("calls in the stream", () => {
  const streaming = (deltas) => (response) => {
    openStream(response);
    for (const delta of deltas) response.write(sse({ choices: [{ delta: { tool_calls: [{ index: 0, ...delta }] } }] }));
    response.end(`${sse({ choices: [{ delta: {}, finish_reason: "tool_calls" }] })}data: [DONE]\n\n`);
  };
  const piece = (id, json, name = "bash") => ({ id, function: { name, arguments: json } });
  const echo = (word) => JSON.stringify({ command: `echo ${word}` });

  test("two at index 0 both run, and one whose id changes runs once", async () => {
    const two = streaming([piece("a", echo("one")), piece("b", echo("two"))]);
    const changing = streaming([piece("c", echo("three").slice(0, 9)), piece("d", echo("three").slice(9))]);
    const box = await scenario({ script: [two, changing] });
    const run = await box.run();

    expect(run.results.map(({ text }) => text).sort()).toEqual(["one\n", "three\n", "two\n"]);
    expectPaired(box.server.requests.at(-1));
  });

  test("a name or id that cannot be sent back is mended, and the run goes on", async () => {
    const isInvalid = ({ id, function: { name } }) => !id || !/^[\w-]{1,64}$/.test(name);
    const replies = [
      call("", { command: "ls" }),
      call("shell<|channel|>x", {}),
      streaming([piece("", echo("ran"))]),
      call("wirte", {}),
    ];
    const script = ({ body }, step) =>
      body.messages.some((message) => message.tool_calls?.some(isInvalid))
        ? httpError(400, "Invalid 'messages[2].tool_calls[0].function.name': empty string.")
        : (replies[step] ?? { text: "done" });
    const run = await (await scenario({ script })).run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { repairs: 3, experiments: 0 } });
    expect(run.results.map(({ isError }) => isError)).toEqual([true, true, false, true]);
  });

  test("a server that never sends a finish reason gets its calls run and its answer taken", async () => {
    const box = await scenario({
      script: [bash("echo ran"), { text: "done" }].map((reply) => ({ ...reply, finish: null })),
    });
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 2, retries: 0 } });
    expect(run.results).toEqual([{ isError: false, text: "ran\n" }]);
  });

  test("--no-strict-calls takes any reply with no finish reason, as pi does", async () => {
    const box = await scenario({ script: [bash("true"), { text: "Half", ending: (response) => response.end() }] });
    const run = await box.run(["--no-strict-calls", TASK]);

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { retries: 0 } });
  });
});

describe("a template's rules on roles", () => {
  const mistral =
    (replies) =>
    ({ body: { messages } }) =>
      messages.some(({ role }, at) => role === "user" && messages[at - 1].role === "tool")
        ? httpError(400, "Unexpected role 'user' after role 'tool'")
        : (replies.shift() ?? { text: "done" });

  test("a nudge after a result is never refused: it ends that result", async () => {
    const box = await scenario({ script: mistral([bash("echo out"), {}, {}, bash("true")]) });
    const run = await box.run();

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { nudges: 2, repairs: 0 } });
    expect(box.server.requests.at(-1).body.messages[3].content).toMatch(/^out\n+Your reply was empty/);
  });

  test("the user's next prompt after a result goes on", async () => {
    const box = await scenario({ script: mistral([bash("true")]) });
    await box.run(["--max-turns", "1", TASK]);
    const run = await box.run(["--continue", "Go on."]);

    expect(run.settled).toMatchObject({ outcome: "completed", totals: { repairs: 1 } });
  });

  test("the developer role is sent as system once it is refused, and only then", async () => {
    const script = ({ body }) =>
      body.messages[0].role === "developer"
        ? httpError(500, "Jinja Exception: Unexpected message role.")
        : { text: "done" };
    const box = await scenario({ script, model: { reasoning: true, compat: { supportsDeveloperRole: true } } });

    expectCompleted(await box.run([TASK, "And again."]));
    expect(box.server.requests.map(({ body }) => body.messages[0].role)).toEqual(["developer", "system", "system"]);
  });
});

test("a base URL without /v1 is named, with the likely cure", async () => {
  const box = await scenario({ script: [] });
  const server = await listen((_request, response) => response.writeHead(404).end("404 page not found"));
  onTestFinished(() => server.close());
  box.config("models.json", modelsFor(server.url, {}, { baseUrl: server.url }));

  expectFailed(await box.run(), "provider_error", new RegExp(`${server.url}/chat/completions.*lacks /v1`));
});
