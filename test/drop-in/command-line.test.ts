import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { flagName, OWN_OPTIONS, PI_FLAGS } from "../../src/config/options.ts";
import { bash, ENGINE, ROOT, sandbox, scenario, TASK } from "../support/sandbox.ts";
import { likeStockPi } from "./oracle.ts";
import { lastRequest, prompts, systemPrompt, toolNames } from "./requests.ts";

test("an awkward command line runs as it does in stock pi", async () => {
  const awkward = [
    "007",
    "--system-prompt",
    "--help",
    "-p",
    "--- a rule",
    "--tools",
    "ls",
    "true",
    "-t",
    "read",
    "a=b",
  ];
  const ours = await likeStockPi({ script: [] }, (box) => box.run(awkward));

  expect(prompts(ours)).toEqual(["007", "--- a rule", "true", "a=b"]);
  expect(systemPrompt(lastRequest(ours))).toMatch(/^--help\n/);
  expect(toolNames(lastRequest(ours))).toEqual(["read"]);
});

describe("beyond stock pi", () => {
  test("words after -- are prompts, and a flag takes its value after =", async () => {
    const box = await scenario({ script: [] });
    const run = await box.exec(["--mode=json", "--model=scripted/model", "--system-prompt=a=b", "--", "--help", "-x"]);

    expect(run.settled.outcome).toBe("completed");
    expect(prompts(box)).toEqual(["--help", "-x"]);
    expect(systemPrompt(lastRequest(box))).toMatch(/^a=b\n/);
  });

  test("a list item, and prose that starts with @, are prompts", async () => {
    const box = await scenario({ script: [] });
    const texts = ["- Fix the build\n- Run the tests", "@alice asked for a fix to the build. Please make it."];
    await box.run(texts);

    expect(prompts(box)).toEqual(texts);
  });

  test("an option of ours is also a variable, and the flag wins", async () => {
    const box = await scenario({ script: () => bash("true") });
    const env = { PI_HEADLESS_MAX_TURNS: "2", PI_HEADLESS_COMPRESS_TOOL: "yes", COMPACT_AT_TOKENS: "15000" };
    const byVariable = await box.run([TASK], { env });
    expect(byVariable.settled).toMatchObject({ reason: "max_turns", totals: { turns: 2 } });
    expect(byVariable.of("context_status")[0].ceiling).toBe(15_000);
    expect(toolNames(lastRequest(box))).toContain("compress_history");

    const byFlag = await box.run(["--max-turns=1", "--no-compress-tool", "--compact-at-tokens", "9000", TASK], { env });
    expect(byFlag.settled.totals.turns).toBe(1);
    expect(byFlag.of("context_status")[0].ceiling).toBe(9000);
    expect(toolNames(lastRequest(box))).not.toContain("compress_history");
  });

  test.each(["--version", "-v"])("%s prints one line on stdout", async (flag) => {
    const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    const { code, stdout, stderr } = await sandbox().exec([flag]);

    expect([code, stdout, stderr]).toEqual([0, `${ENGINE}+headless.${version}\n`, ""]);
  });

  test("--help names every option on stdout, with no model set up", async () => {
    const run = await sandbox().exec(["--help"], { input: null });
    const names = [...Object.keys(PI_FLAGS), ...Object.keys(OWN_OPTIONS).map(flagName)];

    expect([run.code, run.stderr]).toEqual([0, ""]);
    expect(names.filter((name) => !new RegExp(`--(no-)?${name}\\b`).test(run.stdout))).toEqual([]);
    expect(run.stdout).toContain("PI_HEADLESS_");
  });
});

describe("a usage error exits 1 with its cause, before any event or request", () => {
  test.each([
    { args: [], cause: /prompt/i },
    { args: [""], cause: /prompt/i },
    { args: [" \n"], input: "\n", cause: /prompt/i },
    { args: ["@missing.txt", TASK], cause: /missing\.txt/ },
    { args: ["-x", TASK], cause: /-x/ },
    { args: ["--no-such-flag=1", TASK], cause: /--no-such-flag/ },
    { args: ["--deadline", "soon", TASK], cause: /--deadline.*soon/ },
    { args: [TASK], env: { PI_HEADLESS_MAX_TURNS: "-1" }, cause: /PI_HEADLESS_MAX_TURNS.*-1/ },
    { args: ["--mode", "rpc"], cause: /RPC/i },
    { args: ["--resume", TASK], cause: /--resume.*--(continue|session)/ },
  ])("$args $env", async ({ args, env, input, cause }) => {
    const box = await scenario({ script: [] });
    const run = await box.run(args, { env, input });

    expect([run.code, run.stdout]).toEqual([1, ""]);
    expect(run.lastError).toMatch(/^pi-headless: /);
    expect(run.lastError).toMatch(cause);
    expect(box.server.requests).toEqual([]);
    expect(box.sessionFiles()).toEqual([]);
  });
});

// The options are those of util-linux's `script`, which gives the command a terminal.
test.for([
  ["18.20.8", "pi-headless: Node 18.20 is too old; 20.3 or newer is needed\n"],
  ["20.2.0", "pi-headless: Node 20.2 is too old; 20.3 or newer is needed\n"],
  ["20.3.0", ""],
  ["22.0.0", ""],
])("a Node that calls itself %s is refused only if that is too old", async ([value, stderr]) => {
  const box = await scenario({ script: [] });
  box.write("version.cjs", `Object.defineProperty(process.versions, "node", { value: "${value}" });`);
  const run = await box.exec(["--version"], { env: { NODE_OPTIONS: "--require ./version.cjs" } });

  expect([run.code, run.stderr]).toEqual([stderr ? 1 : 0, stderr]);
});

test("a start in a work folder that is gone says so", async () => {
  const box = await scenario({ script: [] });
  const command = ["-c", 'mkdir gone && cd gone && rmdir ../gone && exec "$@"', "sh", process.execPath, box.program];
  const { status, stderr } = spawnSync("sh", [...command, ...box.flags, "hello"], { cwd: box.work, env: box.env });

  expect([status, String(stderr)]).toEqual([1, "pi-headless: the work folder is gone; start in one that exists\n"]);
});

test.runIf(process.platform === "linux")("in a terminal, a run without --print is refused", async () => {
  const box = await scenario({ script: [], model: { contextWindow: 128_000 } });
  const env = { ...box.env, NODE: process.env.TEST_NODE ?? process.execPath, PROGRAM: box.program };
  const inTerminal = (flags) =>
    new Promise((resolve) => {
      const command = `"$NODE" "$PROGRAM" --model scripted/model ${flags} hello`;
      execFile("script", ["-qec", command, "/dev/null"], { cwd: box.work, env }, (error, output) =>
        resolve({ code: error?.code ?? 0, output }),
      );
    });

  expect(await inTerminal("")).toEqual({ code: 1, output: expect.stringMatching(/interactive.*--print/is) });
  expect(box.server.requests).toEqual([]);
  expect(await inTerminal("--print")).toEqual({ code: 0, output: "done\r\n" });
});
