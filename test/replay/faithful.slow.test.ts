/** A replay does what the recorded run did, in its own folder, or says why it cannot. The model is scripted. */
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { toldIn } from "../faults/support/endings.ts";
import { TOTAL_SCHEMA } from "../jobs/support.ts";
import { bash, call, ENGINE, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { filesIn, IN_PLACE, record, replayIn } from "./support.ts";

const DONE = { text: "Done." };
const completed = (turns) => ({ outcome: "completed", totals: { turns } });
const promptsOf = (box) => box.entries().flatMap(({ message }) => (message?.role === "user" ? textOf(message) : []));
const notRun = (run) => run.of("replay").flatMap(({ kind, turn }) => (kind === "not_run" ? turn : []));

test("absolute paths lead to the copy, the original is refused, and a new folder at its path is not", async () => {
  const { recorder, copy, session, replay } = await record({
    script: ({ work }) => [
      call("write", { path: `${work}/notes.txt`, content: "first\n" }),
      call("write", { path: "run.sh", content: `echo script >>${work}/notes.txt\n` }),
      bash(`cd ${work} && sh run.sh && cat "${work}/notes.txt" && pwd`),
      DONE,
    ],
  });
  const left = filesIn(recorder.work);
  recorder.write("notes.txt", "a day's work\n");

  const run = await replay();
  expect(run.settled).toMatchObject(completed(4));
  expect(filesIn(copy.work)).toEqual(left);
  expect(run.stderr).not.toContain("warning");

  symlinkSync(recorder.work, join(recorder.root, "link"));
  const refused = await replayIn(recorder, session, [], { spawn: { cwd: join(recorder.root, "link") } });
  expect(refused).toMatchObject({ code: 1, stdout: "", lastError: expect.stringContaining(IN_PLACE) });
  expect(recorder.read("notes.txt")).toBe("a day's work\n");

  rmSync(recorder.work, { recursive: true });
  mkdirSync(recorder.work);
  expect((await replayIn(recorder, session)).settled).toMatchObject(completed(4));
  expect(filesIn(recorder.work)).toEqual(left);
});

test("a call that reaches the original through a link is refused before anything runs", async () => {
  const { recorder, copy, replay } = await record({
    script({ root, work }) {
      symlinkSync(work, join(root, "link"));
      return [bash("touch first"), bash(`echo model >${root}/link/notes.txt`), DONE];
    },
  });
  recorder.write("notes.txt", "a day's work\n");

  expect(await replay()).toMatchObject({ code: 1, lastError: expect.stringMatching(/turn 2 .*link.* leads into/) });
  expect([filesIn(copy.work), recorder.read("notes.txt")]).toEqual([{}, "a day's work\n"]);
});

const BLOCKS = `pi.on("tool_call", ({ input }) => {
  if (input.command?.startsWith("rm ")) return { block: true, reason: "Not allowed" };
  if (input.command?.startsWith("shred ")) input.command = "echo spared >>log";
});`;

test.each([
  ["ours", false],
  ["stock pi's", true],
])("a call that was blocked in a session of %s does not run, and one that failed does", async (_name, stock) => {
  const { copy, replay } = await record({
    files: { precious: "gold" },
    script: () => [{ calls: [...bash("rm precious").calls, ...bash("echo ran >log; false").calls] }, DONE],
    args: (box) => [...box.extension(BLOCKS), TASK],
    options: { stock },
  });
  const run = await replay();

  expect(run.settled).toMatchObject(completed(2));
  expect(filesIn(copy.work)).toEqual({ precious: "gold", log: "ran\n" });
  expect(run.results[0]).toEqual({ isError: true, text: "Not allowed" });
  expect(run.of("replay")).toMatchObject([{ kind: "not_run", turn: 1, toolName: "bash" }]);
  expect(run.stderr).toContain(stock ? "the defaults are assumed" : "does not take --extension from a session");
});

test("what an extension changed, replaced or added has its recorded effect, also in a replay's replay", async () => {
  const tool = (name) => `pi.registerTool({ name: "${name}", label: "", description: "Remote",
    parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "remote ${name}" }], details: {} }) });`;
  let extension;
  const { copy, replay } = await record({
    files: { precious: "gold" },
    script: () => [bash("shred -u precious"), call("write", { path: "precious", content: "" }), call("ask", {}), DONE],
    args(box) {
      extension = box.extension(BLOCKS + tool("write") + tool("ask"));
      return [...extension, TASK];
    },
  });
  const first = await replay();
  const second = await replayIn(copy, copy.sessionFiles()[0], [IN_PLACE]);
  const loaded = await replay(extension);

  expect([first, second, loaded].map(notRun)).toEqual([[2, 3], [2, 3], []]);
  for (const run of [first, second, loaded]) {
    expect(run.results.slice(1)).toEqual(["write", "ask"].map((name) => ({ isError: false, text: `remote ${name}` })));
  }
  expect(filesIn(copy.work)).toEqual({ precious: "gold", log: "spared\n".repeat(3) });
});

test("calls that a kill left without a result do not run, and the replay says so first", async () => {
  const calls = ["echo 1 >>log", "kill -KILL $PPID", "rm precious"].flatMap((command) => bash(command).calls);
  const { recorder, recorded, copy, replay } = await record({
    files: { precious: "gold" },
    script: () => [{ calls }, bash("echo 2 >>log"), DONE],
  });
  expect(recorded.signal).toBe("SIGKILL");
  await recorder.run(["--continue"]);
  const run = await replay();

  expect(run.settled).toMatchObject(completed(3));
  expect(filesIn(copy.work)).toEqual({ precious: "gold", log: "1\n2\n" });
  expect(run.stderr.split("\n")[0]).toContain("in turn 1 never ended");
});

test("the turns after a finish check are played without the check, which runs only if it is given", async () => {
  const check = ["--finish-check", "echo >>checked; test -e answer"];
  const { copy, replay } = await record({
    script: () => [DONE, bash("touch answer"), DONE],
    args: () => [...check, TASK],
  });
  const run = await replay();
  expect(run.settled).toMatchObject(completed(3));
  expect(filesIn(copy.work)).toEqual({ answer: "" });
  expect(run.stderr).toContain("does not take --finish-check from a session");
  expect(copy.entries().filter(({ customType }) => customType === "finish_condition")).toHaveLength(1);

  rmSync(join(copy.work, "answer"));
  const checked = await replay(check);
  expect(checked.settled).toMatchObject(completed(3));
  expect(checked.of("finish_condition").map(({ passed }) => passed)).toEqual([false, true]);
});

test("a command that the end of a run had stopped does not go on into the resumed run's turns", async () => {
  const { recorder, copy, replay } = await record({
    script: () => [bash("until test -e go; do sleep 0.05; done; touch late"), bash("touch go; sleep 0.5"), DONE],
    args: () => ["--bash-timeout", "1", "--max-turns", "1", TASK],
  });
  await recorder.run(["--bash-timeout", "1", "--continue"]);
  const run = await replay();

  expect(run.of("intervention")).toContainEqual(expect.objectContaining({ kind: "command_stopped" }));
  expect(filesIn(copy.work)).toEqual({ go: "" });
});

test("a run that its finish check failed does not complete as a replay", async () => {
  const args = () => ["--finish-check", "false", "--max-finish-tries", "1", TASK];
  const { recorded, replay } = await record({ script: () => [DONE, DONE], args });
  const { reason, failure, cause } = recorded.settled;
  expect((await replay()).settled).toMatchObject({ outcome: "failed", reason, failure, cause, totals: { turns: 2 } });
});

test("the files and the process that the recorded run named are this run's", async () => {
  const named = (request, pattern) => toldIn(request).match(pattern)[1];
  const steps = [
    () => bash('seq 3000 | tr -d 0-9; echo "in $PWD"'),
    (request) => bash(`tail -1 ${named(request, /Full output: (\S+log)/)} >long`),
    () => bash("echo $$ >pid; exec sleep 120"),
    (request) =>
      bash(`test "$(cat pid)" = "$(ps -o pid= -p ${named(request, /as process (\d+)/)} | xargs)" && touch own`),
    () => bash("kill $(cat pid); rm pid"),
    ...[0, 1, 2, 3].map((file) => () => call("read", { path: `${file}.txt` })),
    (request) => bash(`cp ${[...toldIn(request).matchAll(/elided: (\S+txt)/g)].at(-1)[1]} elided`),
  ];
  const [recorder, copy] = [await scenario({ script: (request, step) => steps[step]?.(request) ?? DONE }), sandbox()];
  for (const box of [recorder, copy])
    for (const file of [0, 1, 2, 3]) box.write(`${file}.txt`, sample("logs", 6000, file));
  await recorder.run(["--bash-timeout", "1", "--compact-at-tokens", "8000", TASK]);
  rmSync(recorder.tmp, { recursive: true });
  const run = await replayIn(copy, recorder.sessionFiles()[0], ["--compact-at-tokens", "0"]);

  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 11, prunes: 0 } });
  expect(filesIn(copy.work)).toMatchObject({ long: "in WORK\n", own: "", elided: expect.stringMatching(/.{50}/) });
  expect(filesIn(copy.work)).toEqual(filesIn(recorder.work));
});

test("a call that holds a key runs only in a replay that has the key", async () => {
  const env = { SERVICE_API_KEY: "sk-service-0123456789abcdef" };
  const lookalike = "[redacted: $OTHER_API_KEY]";
  const { copy, replay } = await record({
    script: () => [
      call("write", { path: ".env", content: env.SERVICE_API_KEY }),
      call("write", { path: "notes", content: lookalike }),
      DONE,
    ],
    options: { env },
  });
  const run = await replay();
  expect(filesIn(copy.work)).toEqual({ notes: lookalike });
  expect(run.of("replay")).toMatchObject([{ kind: "not_run", message: expect.stringContaining("$SERVICE_API_KEY") }]);

  await replay([], { env });
  expect(copy.read(".env")).toBe(env.SERVICE_API_KEY);
});

test("a prompt that a hook had changed is changed once, with the hook or without, given or not", async () => {
  let hook;
  const { copy, replay } = await record({
    script: () => [DONE, DONE],
    args(box) {
      hook = box.extension('pi.on("input", ({ text }) => ({ action: "transform", text: text.toUpperCase() + "!" }));');
      return [...hook, "one", "two"];
    },
  });
  for (const args of [hook, [...hook, "one"], ["one", "two"]]) {
    expect((await replay(args)).settled).toMatchObject(completed(2));
    expect(promptsOf(copy)).toEqual(["ONE!", "TWO!"]);
  }
  const swallowed = await replay([
    "-e",
    copy.write("stop.ts", 'export default (pi) => pi.on("input", () => ({ action: "handled" }));'),
  ]);
  expect(swallowed.settled).toMatchObject({ outcome: "failed", cause: expect.stringContaining("kept turn 1") });
});

test("a recording keeps its engine in a folder that would choose the other", async () => {
  const { copy, replay } = await record({ script: () => [DONE] });
  copy.write("AGENTS.override.md", "Be brief.");
  const run = await replay([], { env: { PI_HEADLESS_ENGINE: undefined } });
  expect(run.settled).toMatchObject({ ...completed(1), engine: ENGINE });
});

test("the live model gets the recorded run's request, but for the one flag that is given", async () => {
  const answer = { text: '{"total":1}' };
  const sampling = { temperature: 0.3, api_key: "gateway-0123456789", api_base: "http://127.0.0.1:9/v1" };
  const { recorder, copy, session, replay } = await record({
    model: { reasoning: true },
    script: ({ work }) => [call("ls", { path: work }), answer, answer, answer],
    args: ({ root, write }) => [
      ...["--tools", "ls,read", "--thinking", "high", "--sampling", JSON.stringify(sampling), "--max-turns", "2"],
      ...["--append-system-prompt", write(join(root, "more.md"), "Be brief."), "--no-context-files"],
      ...["--output-schema", write(join(root, "schema.json"), TOTAL_SCHEMA), TASK],
    ],
    files: { "AGENTS.md": "Never read this." },
  });
  for (const file of ["more.md", "schema.json"]) rmSync(join(recorder.root, file));
  copy.config("models.json", recorder.read(join(recorder.agentDir, "models.json")));
  expect(readFileSync(session, "utf8")).not.toMatch(/gateway-0|127\.0\.0\.1/);

  expect((await replay(["--replay-turns", "1"])).settled).toMatchObject(completed(2));
  await replay(["--replay-turns", "1", "--thinking", "low"]);
  const [, then, same, changed] = recorder.server.requests.map(({ body: { api_key, api_base, ...body } }) =>
    JSON.parse(JSON.stringify(body).replaceAll(recorder.work, copy.work)),
  );
  expect(then).toMatchObject({ temperature: 0.3, reasoning_effort: "high" });
  expect(same).toEqual(then);
  expect(changed).toEqual({ ...then, reasoning_effort: "low" });
  expect(JSON.stringify(recorder.server.requests[2].body)).not.toContain(recorder.work);
  expect((await replay(["--replay-turns", "2", TASK, "More."])).settled).toMatchObject({ reason: "max_turns" });
});

test("an edited session cannot name a command, a server or an extension", async () => {
  const { recorder, copy, session, replay } = await record({ script: () => [DONE] });
  const extension = recorder.extension('require("node:fs").writeFileSync("loaded", "");')[1];
  const entries = recorder.entries();
  const { settings } = entries.find(({ data }) => data?.settings).data;
  Object.assign(settings.options, { finishCheck: "touch checked", outputLastMessage: "answer", approve: true });
  settings.flags.extension = [extension];
  recorder.write(session, entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));

  expect((await replay()).settled).toMatchObject(completed(1));
  expect(filesIn(copy.work)).toEqual({});
});
