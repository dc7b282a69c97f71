/** The same configuration under the newer pi's real CLI and the built file, against a scripted model. */

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { NEW_PI, NODE } from "../../bench/runners.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { likeStockPi } from "../drop-in/oracle.ts";
import { lastRequest, prompts, systemPrompt, toolNames } from "../drop-in/requests.ts";
import { bash, call, jsonLines, scenario, TASK } from "../support/sandbox.ts";
import { MODERN, SHOW_VARIABLES, TOOLBOX, writeModernResources } from "./extensions.ts";

/** `prepare` returns the arguments. Each runner has a sandbox and a server of its own. */
async function expectSame(setup, prepare, observe) {
  const [ours, theirs] = await Promise.all(
    [undefined, NEW_PI.program].map(async (program) => {
      const box = await scenario(setup);
      const args = [program ?? box.program, ...box.flags, ...prepare(box), TASK];
      const running = promisify(execFile)(NODE, args, { cwd: box.work, env: box.env });
      running.child.stdin.end();
      return observe(box, jsonLines((await running).stdout));
    }),
  );
  expect(ours).toEqual(theirs);
}

test.each([
  { args: [] },
  { args: ["--tools", "+grep,-write,+db_drop,+write"] },
  { args: ["--tools", "ls,db_*,*d", "--exclude-tools", "*_query"] },
  { args: ["-xt", "bash,db_l*"] },
  { args: ["--no-tools", "--tools", "+ls,+db_late"] },
  { args: ["--no-builtin-tools", "--tools", "+ls"], user: ["find"] },
  { args: ["--tools", "read"], user: ["find"] },
  { args: [], user: [] },
  { args: ["--tools", "+bash"], user: ["+grep", "read", "find"], project: ["-read", "+db_drop"] },
  { args: [], user: ["+grep"], project: ["ls"] },
])("the same tools in the same order for %j", ({ args, user, project }) =>
  expectSame(
    { script: [], settings: { defaultTools: user } },
    (box) => {
      box.write(".pi/settings.json", { defaultTools: project });
      return ["--approve", ...box.extension(TOOLBOX), ...args];
    },
    (box) => toolNames(lastRequest(box)),
  ),
);

test("an extension, a template and a command see the same", () =>
  expectSame(
    { script: [call("fail", {}), bash(SHOW_VARIABLES)], settings: { mine: 7 } },
    (box) => {
      writeModernResources(box);
      return box.extension(MODERN);
    },
    (box, events) => ({
      seen: JSON.parse(box.read("seen.json")),
      results: events
        .filter(({ type }) => type === "tool_execution_end")
        .map(({ isError, result }) => [isError, result.content]),
      prompts: prompts(box),
      rules: systemPrompt(lastRequest(box)).match(/The \w+ rules|<house_rules>[^<]*/g),
    }),
  ));

test.each([
  ["never", undefined],
  ["ask", undefined],
  ["ask", true],
  ["always", false],
])("the same trust in the project by default %s and the saved decision %s", (defaultProjectTrust, saved) =>
  expectSame(
    { script: [], settings: { defaultProjectTrust } },
    (box) => {
      box.config("trust.json", { [box.root]: saved });
      box.write(".pi/SYSTEM.md", "The project's prompt.");
      return [];
    },
    (box) => systemPrompt(lastRequest(box)).includes("The project's prompt."),
  ),
);

test("every flag that the newer pi lists is one of ours", async () => {
  const box = await scenario({ script: [] });
  const flagsOf = async (program) => {
    const { stdout } = await promisify(execFile)(NODE, [program, "--help"], { cwd: box.work, env: box.env });
    return [...stdout.matchAll(/^ {2}--(?:no-)?([a-z-]+)/gm)].map(([, name]) => name);
  };
  const [ours, theirs] = await Promise.all([flagsOf(box.program), flagsOf(NEW_PI.program)]);

  expect(theirs).toContain("agent-dir");
  expect(theirs.filter((name) => !ours.includes(name))).toEqual([]);
});

const likePi = async (setup, args, prepare = () => {}) => {
  const ours = await likeStockPi(setup, (box) => box.run([...(prepare(box) ?? []), ...args]));
  return { ...ours, run: ours.runs[0] };
};

/** Each turn changes what the model is offered and told, so pi writes system messages in mid-history. */
const CHANGING = `
  pi.registerTool({
    name: "widen", label: "widen", description: "Adds a tool", parameters: { type: "object", properties: {} },
    execute: async () => { pi.setActiveTools([...pi.getActiveTools(), "ls"]); return { content: [{ type: "text", text: "ok" }], details: {} }; },
  });
  pi.on("before_agent_start", (event) => { event.systemPromptOptions.sections.step = "Step: " + event.prompt.slice(0, 20); });`;
const MID_HISTORY = { compat: { supportsMidConvoSystemMessages: true } };

test.each([{}, MID_HISTORY])(
  "a prompt and tools that change in mid-run are sent where pi sends them, for %j",
  async (model) => {
    const setup = { script: [call("widen", {}), call("ls", {}), { text: "one" }, { text: "two" }], model };
    const box = await likePi(setup, [TASK, "Again."], (box) => box.extension(CHANGING));

    const systemMessages = lastRequest(box).messages.filter(({ role }) => role === "system" || role === "developer");
    expect(systemMessages.length).toBe(model.compat ? 3 : 1);
    expect(toolNames(lastRequest(box))).toContain("ls");
  },
);

test("they stay in place across a prune, and are folded into the opening by a compaction", async () => {
  const reads = Array.from({ length: 10 }, (_, at) => call("read", { path: `${at}.txt` }));
  const talk = Array.from({ length: 10 }, (_, seed) => ({ ...bash(`: ${seed}`), text: sample("prose", 5000, seed) }));
  const box = await scenario({
    script: [call("widen", {}), ...reads, ...talk],
    model: { ...MID_HISTORY, contextWindow: 12_000 },
    window: 12_000,
  });
  for (const at of reads.keys()) box.write(`${at}.txt`, sample("prose", 5000, 100 + at));
  const run = await box.run([...box.extension(CHANGING), TASK]);

  const turns = box.server.requests.map(({ body }) => body).filter((body) => body.tools);
  const systemAt = ({ messages }) => messages.flatMap(({ role }, at) => (/system|developer/.test(role) ? at : []));
  const pruned = turns.find(({ messages }) => JSON.stringify(messages).includes("elided"));
  expect(run.settled).toMatchObject({ outcome: "completed", totals: { turns: 22 } });
  expect(systemAt(pruned)).toEqual([0, 4]);
  expect(systemAt(turns.at(-1))).toEqual([0]);
  expect(systemPrompt(turns.at(-1))).toMatch(/- ls:[\s\S]*Step: Count/);
  for (const body of turns.slice(1)) expect(toolNames(body)).toContain("ls");
});

test("code mode runs a script that calls pi's tools", async () => {
  const code = 'const { output } = await tools.bash({ command: "echo $((6 * 7))" }); text(output);';
  const box = await scenario({ script: [call("codemode", { code })] });
  const run = await box.run(["--tools", "+codemode", TASK]);

  expect(run.results.at(-1)).toEqual({ isError: false, text: expect.stringContaining("42") });
});

test("an extension's project_trust handler decides, as in pi", async () => {
  const box = await likePi({ script: [] }, [TASK], (box) => {
    box.write(".pi/SYSTEM.md", "The project's prompt.");
    return box.extension('pi.on("project_trust", () => ({ trusted: "yes" }));');
  });

  expect(systemPrompt(lastRequest(box))).toContain("The project's prompt.");
});
