/** SAMPLE_SEEDS=50 runs the property on more runs. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { between, pick, sample, seeded } from "../../scripts/scripted/samples.ts";
import { SCRIPTED_SUMMARY } from "../../scripts/scripted/server.ts";
import { seedsFrom } from "../chaos/checks.ts";
import { stripedPng } from "../drop-in/images.ts";
import { NUDGED, read, retried, WORK, words } from "../replay/steps.ts";
import { spoiled, writeTrial } from "../report/logs.ts";
import { bash, call, jsonLines, ROOT, scenario, TASK } from "../support/sandbox.ts";

async function exported(box, ...args) {
  const run = await box.exec(["--report", "--samples", "samples.jsonl", "--mode", "json", ...args]);
  expect(run).toMatchObject({ code: 0 });
  return { ...JSON.parse(run.stdout), lines: jsonLines(box.read("samples.jsonl")) };
}

/** A sample has a list of texts as one string, and tools without `strict`. */
function asInSample({ messages, tools = [] }) {
  const isTextList = ({ content }) => Array.isArray(content) && content.every(({ type }) => type === "text");
  return {
    messages: messages.map((message) => (isTextList(message) ? { ...message, content: textOf(message) } : message)),
    tools: tools.map(({ type, function: { strict, ...rest } }) => ({ type, function: rest })),
  };
}

/** Each message of weight 1, with the request that its sample says it answers. */
const lessonsIn = (samples) =>
  samples.flatMap(({ messages, tools }) => {
    const plain = messages.map(({ weight, ...message }) => message);
    return messages.flatMap(({ weight }, at) =>
      weight === 1 ? { request: { messages: plain.slice(0, at), tools }, reply: plain[at] } : [],
    );
  });

const said = ({ content, reasoning_content, tool_calls = [] }) => ({
  text: content || undefined,
  thinking: reasoning_content,
  calls: tool_calls.map(({ function: { name, arguments: json } }) => ({ name, args: JSON.parse(json) })),
});

const STEPS = [
  ...WORK,
  () => [call("read", { path: "picture.png" })],
  () => [bash("true")],
  ...NUDGED,
  (random) => [
    { text: "I will look again. ".repeat(2000), deltaSize: 40, finish: "length" },
    { calls: [read(random)] },
  ],
  retried,
  (random) => [{ text: words(random, 300), ending: (response) => response.destroy() }, { calls: [read(random)] }],
];

/** With and without a stated reply limit and images, and with a template that needs roles to alternate. */
const MODELS = [
  { maxTokens: 2000, input: ["text", "image"] },
  {},
  { maxTokens: 2000, input: ["text"], compat: { requiresAssistantAfterToolResult: true } },
];
const RESUMES = [[], ["Also count the lines."], ["--compact-at-tokens", "0", "--append-system-prompt", "Be brief."]];

test.for(seedsFrom("SAMPLE_SEEDS", 3))(
  "each answered turn is in exactly one sample, with the messages that the server received (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const steps = [...STEPS, ...Array.from({ length: 60 }, () => pick(random, STEPS))];
    const replies = steps.flatMap((step) => step(random));
    const answers = new Map();
    const script = (request, step) => answers.set(request, replies[step]).get(request);
    const box = await scenario({ script, window: 12_000, model: { contextWindow: 12_000, ...MODELS[seed % 3] } });
    for (let file = 0; file <= 5; file++) box.write(`${file}.txt`, sample("logs", 1500 + 1000 * file, file));
    box.write("huge.txt", sample("prose", 45_000));
    box.write("picture.png", stripedPng(8, 8));

    const turns = () => ["--max-turns", String(between(random, 13, 16))];
    const runs = [await box.run([...turns(), TASK])];
    for (const args of [RESUMES[seed % 3], pick(random, RESUMES)])
      runs.push(await box.run(["--continue", ...turns(), ...args]));
    const total = (kind) => runs.reduce((sum, run) => sum + run.settled.totals[kind], 0);
    for (const kind of ["prunes", "compactions", "nudges", "retries"]) expect(total(kind), kind).toBeGreaterThan(0);

    const { lines, replies: counted, skipped } = await exported(box, box.sessions, "--summaries");
    const [samples, summaries] = ["turns", "summary"].map((wanted) => lines.filter(({ kind }) => kind === wanted));
    const answered = runs
      .flatMap((run) => run.of("message_end"))
      .filter(({ message }) => message.role === "assistant" && message.stopReason !== "error")
      .map(({ message }) => box.server.requests[Number(message.responseId.replace("chatcmpl-", "")) - 1]);
    const lessons = lessonsIn(samples);
    expect(skipped).toEqual([]);
    expect(lessons).toHaveLength(answered.length);
    for (const [at, { request, reply }] of lessons.entries()) {
      const { text, thinking, calls = [] } = answers.get(answered[at]);
      expect(request, `turn ${at + 1}`).toEqual(asInSample(answered[at].body));
      expect(said(reply), `turn ${at + 1}`).toEqual({ text, thinking, calls });
    }
    expect(samples.map(({ stretch }) => stretch)).toEqual(samples.map((_, at) => at + 1));
    expect(samples.length).toBeLessThanOrEqual(total("prunes") + total("compactions") + runs.length);

    const asked = box.server.requests.filter(({ isSummary }) => isSummary);
    const reply = { role: "assistant", content: SCRIPTED_SUMMARY };
    expect(lessonsIn(summaries)).toEqual(asked.map(({ body }) => ({ request: asInSample(body), reply })));
    expect(counted).toBe(answered.length + asked.length);
  },
);

test("a request for a summary on top of the live one is saved without the history, and comes only on request", async () => {
  const script = Array.from({ length: 6 }, (_, at) => ({
    ...bash("true"),
    text: `Part ${at}. ${sample("prose", 7000, at)}`,
  }));
  const box = await scenario({ script, model: { contextWindow: 20_000, maxTokens: 2000 } });
  await box.run(["--compact-threshold", "40", TASK]);

  const [asked] = box.server.requests.filter(({ isSummary }) => isSummary);
  expect(asked.body.tools).toBeDefined();
  const entry = box.entries().find(({ customType }) => customType === "summary_request");
  expect(JSON.stringify(entry)).not.toContain("Part 0.");
  const { lines } = await exported(box, box.sessions, "--summaries");
  expect(lessonsIn(lines.filter(({ kind }) => kind === "summary"))[0].request).toEqual(asInSample(asked.body));
  expect((await exported(box, box.sessions)).lines).toEqual(lines.filter(({ kind }) => kind === "turns"));
});

test("a replayed reply, and one whose arguments are a guess, are context and no lesson", async () => {
  const script = [bash("echo one"), { text: "Done." }, call("bash", '{"command": "echo tw'), bash("echo three")];
  const box = await scenario({ script });
  await box.run();
  await box.run(["--replay", box.sessionFiles()[0], "--replay-turns", "1", "--replay-in-place"]);

  const { lines } = await exported(box, box.sessionFiles()[1]);
  const weights = lines.map(({ messages }) => messages.flatMap(({ weight }) => weight ?? []));
  expect(weights).toEqual([[0, 0, 1, 1]]);
  expect(lessonsIn(lines).at(-1).request).toEqual(asInSample(box.server.requests.at(-1).body));
});

test("where the server refuses thinking in the history, each reply has its own and no other's", async () => {
  const message = "Extra inputs are not permitted, field: 'messages[2].reasoning_content'";
  const accepted = [];
  const box = await scenario({
    script({ body }) {
      if (body.messages.some((sent) => sent.reasoning_content)) return { status: 400, body: { error: { message } } };
      const turn = accepted.push(body);
      return { ...(turn < 3 ? bash(`echo ${turn}`) : { text: "Done." }), thinking: `Thought ${turn}.` };
    },
  });
  await box.run();

  const lessons = lessonsIn((await exported(box, box.sessions)).lines);
  expect(lessons.map(({ request }) => request)).toEqual(accepted.map(asInSample));
  expect(lessons.map(({ reply }) => reply.reasoning_content)).toEqual(["Thought 1.", "Thought 2.", "Thought 3."]);
});

test("another API's signed thinking comes out in the same field, without its signature", async () => {
  const box = await scenario({ script: [{ ...bash("echo one"), thinking: "First this." }] });
  await box.run();
  const session = box.read(box.sessionFiles()[0]);
  const signed = session
    .replaceAll("openai-completions", "anthropic-messages")
    .replace('"reasoning_content"', '"EqQBCk"');
  expect(signed).toContain('"thinkingSignature":"EqQBCk"');

  const { lines } = await exported(box, box.write("signed.jsonl", signed));
  expect(lessonsIn(lines).at(-1).request).toEqual(asInSample(box.server.requests[1].body));
});

test("a job gives its counted trials, hides keys, and names what it skipped", async () => {
  const key = "sk-test-0123456789abcdefghij";
  const code = "rows.sort(key=operator.itemgetter(1))";
  const box = await scenario({ script: [bash(`echo ${key}; echo '${code}'`)] });
  const { stdout: log } = await box.run([TASK], { env: { SOME_API_KEY: key } });
  const hook = box.extension(`pi.on("context", ({ messages }) => ({ messages: [...messages, messages[0]] }));`);
  await box.run([...hook, TASK]);
  const [whole, hooked] = box.sessionFiles().map(box.read);
  const trials = {
    pass: [whole, { log, reward: 1 }],
    killed: [`${whole}{"type":"mess`, { log: log.split('{"type":"agent_end"')[0], reward: 1 }],
    fail: [whole, { log, reward: 0 }],
    spoiled: [whole, { ...spoiled(), reward: 1 }],
    hooked: [hooked, { log, reward: 1 }],
    damaged: [whole.replace(/^.*"role":"toolResult".*$/m, "{"), { log, reward: 1 }],
    old: [box.read(join(ROOT, "test/fixtures/format-1/session.jsonl")), { log, reward: 1 }],
    bare: [undefined, { log, reward: 1 }],
  };
  for (const [name, [session, trial]] of Object.entries(trials)) {
    writeTrial(box, `job/${name}__1`, trial);
    if (session) box.write(`job/${name}__1/agent/pi/sessions/session.jsonl`, session);
  }

  const { lines, skipped, ...counts } = await exported(box, "job", "job/pass__1", "--min-reward", "1");
  expect(lines.map(({ messages, tools, ...labels }) => labels)).toEqual([
    { task: "killed", trial: "killed__1", reward: 1, kind: "turns", stretch: 1 },
    { task: "pass", trial: "pass__1", reward: 1, kind: "turns", stretch: 1 },
  ]);
  expect(counts).toEqual({ file: "samples.jsonl", samples: 2, replies: 4, trials: 2, belowMinReward: 1 });
  expect(skipped.map(({ path, reason }) => `${path.split("/").at(-1)}: ${reason}`)).toEqual([
    expect.stringMatching(/^bare__1: it has no session/),
    expect.stringMatching(/^damaged__1: .*has lost entries/),
    expect.stringMatching(/^hooked__1: .*context hook changed/),
    expect.stringMatching(/^old__1: .*does not hold the system prompt/),
    expect.stringMatching(/^spoiled__1: it does not count/),
  ]);
  expect(box.read("samples.jsonl")).not.toContain(key);
  expect(lines[0].messages[3].content).toContain(code);

  const { stdout } = await box.exec(["--report", "job", "--samples", "job/all.jsonl"]);
  expect(stdout).toMatch(
    /spoiled__1: it does not count.*\nWrote 3 samples from 3 trials to job\/all.jsonl.*\nSkipped 5 trials\.\n$/,
  );
});

test("a step that resumes a session adds only its own turns", async () => {
  const box = await scenario({ script: [] });
  writeTrial(box, "job/task__1", { reward: 1, result: { step_results: [{ step_name: "a" }, { step_name: "b" }] } });
  for (const [step, flags] of [
    ["a", []],
    ["b", ["--continue"]],
    ["c", []],
  ]) {
    await box.run([...flags, `Do ${step}.`]);
    box.write(`job/task__1/steps/${step}/agent/pi/sessions/session.jsonl`, box.read(box.sessionFiles().at(-1)));
  }

  const prompts = lessonsIn((await exported(box, "job")).lines).map(({ request }) => request.messages.at(-1).content);
  expect(prompts.sort()).toEqual(["Do a.", "Do b.", "Do c."]);
});

test("a mistaken command writes nothing, and says why", async () => {
  const box = await scenario({ script: [] });
  await box.run();
  const [session] = box.sessionFiles();
  const before = box.read(session);
  const mistakes = [
    [["--report", "--samples", session, box.sessions], "would overwrite"],
    [["--report", session, "--samples", "out.jsonl", "--min-reward", "1"], "no trial gave a sample"],
    [["--report", session, "--samples", "out.jsonl", "--turns"], "cannot be combined with --turns"],
    [["--report", session, "--min-reward", "0"], "--min-reward goes with --samples"],
    [["--print", "--samples", "out.jsonl", TASK], "--samples goes with --report"],
  ];
  for (const [args, words] of mistakes)
    expect(await box.exec(args)).toMatchObject({ code: 1, lastError: expect.stringContaining(words) });
  expect(box.read(session)).toBe(before);
  expect(existsSync(join(box.work, "out.jsonl"))).toBe(false);
});
