import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { bash, byEngine, call, TASK } from "../support/sandbox.ts";
import { imageSizes, stripedPng } from "./images.ts";
import { likeStockPi, onBoth } from "./oracle.ts";
import { lastRequest, prompts, systemPrompt, toolNames } from "./requests.ts";

const EVERY_TOOL = ["read", "bash", "edit", "write", "grep", "find", "ls"];
const PRICES = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };

describe("a healthy run is the same as stock pi's", () => {
  test("with every tool, thinking, parallel calls and several prompts", async () => {
    const script = [
      call("write", { path: "src/a.txt", content: "one\ntwo ²\nthree\n" }, { thinking: "Plan first.", deltaSize: 3 }),
      call("edit", { path: "src/a.txt", edits: [{ oldText: "three", newText: "3" }] }, { text: "Now an edit." }),
      call("edit", { path: "windows.txt", edits: [{ oldText: "b\nc", newText: "B\nC" }] }),
      {
        calls: [
          { name: "bash", args: { command: "echo $PI_CODING_AGENT; cat src/a.txt", timeout: 60 } },
          { name: "read", args: { path: "src/a.txt", offset: 2, limit: 1 } },
          { name: "ls", args: { path: "src" } },
          { name: "read", args: { path: "long.log" } },
        ],
      },
      { text: "The first part is done. 完了 🎉", deltaSize: 4 },
      // Where ripgrep and fd are not installed, both runners must say so in the same words.
      call("grep", { pattern: "two", path: "src" }),
      call("find", { pattern: "a.*", path: "src" }),
      bash("echo to stderr >&2"),
      bash("true"),
    ];
    const ours = await likeStockPi({ script, model: { reasoning: true, cost: PRICES } }, (box) => {
      box.write("long.log", sample("logs", 60_000));
      box.write("windows.txt", "\uFEFFa\r\nb\r\nc\r\n");
      return box.run(["--tools", EVERY_TOOL.join(","), "--thinking", "high", TASK, "Now search."]);
    });

    expect(prompts(ours)).toEqual([TASK, "Now search."]);
    expect(lastRequest(ours).reasoning_effort).toBe("high");
    expect(new Set(ours.runs[0].of("tool_execution_end").map((end) => end.toolName))).toEqual(new Set(EVERY_TOOL));
    expect(ours.read("src/a.txt")).toBe("one\ntwo ²\n3\n");
    expect(ours.runs[0].stderr).toBe("");
  });

  test("when the model's calls are mistaken", async () => {
    const script = [
      bash("echo failing; exit 3"),
      call("read", { path: "missing.txt" }),
      call("read", { path: "a.txt", offset: 99 }),
      call("edit", { path: "a.txt", edits: [{ oldText: "absent", newText: "x" }] }),
      call("edit", { path: "a.txt", edits: [{ oldText: "same", newText: "x" }] }),
      call("write", { path: "no-content.txt" }),
      call("teleport", {}),
      bash("sleep 30", { timeout: 1 }),
    ];
    const ours = await likeStockPi({ script }, (box) => {
      box.write("a.txt", "same\nsame\n");
      return box.run([TASK]);
    });

    expect(ours.runs[0].results.map((result) => result.isError)).toEqual(script.map(() => true));
  });

  test("with stdin, @files and images that need resizing", async () => {
    const setup = { script: [call("read", { path: "tall.png" })], model: { input: ["text", "image"] } };
    const ours = await likeStockPi(setup, (box) => {
      box.write("my notes.md", "Notes, with an accent: é.\n");
      box.write("empty.txt", "");
      box.write("small.png", stripedPng(16, 8));
      box.write("wide.png", stripedPng(4000, 40));
      box.write("tall.png", stripedPng(20, 2500));
      return box.run(["@my notes.md", "@empty.txt", "@small.png", "@wide.png", TASK], { input: "  piped text\n" });
    });

    expect(prompts(ours)[0]).toMatch(/^piped text<file name=".*my notes\.md">\nNotes, with an accent: é\./);
    expect(imageSizes(lastRequest(ours))).toEqual([
      [16, 8],
      [2000, 20],
      [16, 2000],
    ]);
  });

  test("in text mode, with the prompt on stdin and the model from settings.json", async () => {
    const setup = {
      script: [bash("echo hidden"), { thinking: "Not printed.", text: "Line one.\nLine two." }],
      model: { reasoning: true, maxTokens: 4000 },
      settings: {
        defaultProvider: "scripted",
        defaultModel: "model",
        defaultThinkingLevel: "low",
        shellCommandPrefix: "echo prefixed",
      },
    };
    const ours = await likeStockPi(setup, (box) => box.exec([], { input: TASK }));

    expect(ours.runs[0].stdout).toBe("Line one.\nLine two.\n");
    expect(lastRequest(ours).reasoning_effort).toBe("low");
    expect(lastRequest(ours).messages.at(-1).content).toBe("prefixed\nhidden\n");
  });

  test.each([
    { flags: ["--no-tools"], offered: [] },
    { flags: ["-t", " ls, read,"], offered: ["ls", "read"] },
  ])("with $flags", async ({ flags, offered }) => {
    const ours = await likeStockPi({ script: [] }, (box) => box.run([...flags, TASK]));

    expect(toolNames(lastRequest(ours))).toEqual(offered);
  });
});

test("without PI_PACKAGE_DIR, the system prompt lacks only the paragraph on pi's own docs", async () => {
  const boxes = await onBoth({ script: [] }, (box) => box.run([TASK], { env: { PI_PACKAGE_DIR: undefined } }));
  const [ours, stock] = boxes.map((box) => systemPrompt(lastRequest(box)).replace(box.root, ""));
  const docsParagraph = byEngine(/\n\nPi documentation .*(\n- .*)+/, /\n\n<docs>\n.*?<\/docs>/s);

  expect(stock).toMatch(docsParagraph);
  expect(ours).toBe(stock.replace(docsParagraph, ""));
});
