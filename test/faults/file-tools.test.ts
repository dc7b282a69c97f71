import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted } from "./support/endings.ts";

const edit = (path, ...pairs) =>
  call("edit", { path, edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) });

describe("a path that is no regular file", () => {
  test("is a tool error for read, edit and write, not a hang", async () => {
    const script = [
      ...["pipe", "link-to-pipe", "/dev/zero", "/dev/stdin", "."].map((path) => call("read", { path })),
      edit("pipe", ["a", "b"]),
      call("write", { path: "pipe", content: "text" }),
    ];
    const box = await scenario({ script });
    execFileSync("mkfifo", [join(box.work, "pipe")]);
    symlinkSync("pipe", join(box.work, "link-to-pipe"));
    const run = await box.run(["--no-stdin", TASK], { input: null });

    expectCompleted(run);
    expect(run.results.map((result) => result.isError)).toEqual(script.map(() => true));
  });

  test("cannot be used to write into the event stream", async () => {
    const box = await scenario({ script: [call("write", { path: "/dev/stdout", content: "not JSON\n" })] });

    expectCompleted(await box.run());
  });

  test("is not a link to one, or an empty one", async () => {
    const box = await scenario({ script: [call("read", { path: "link" }), call("read", { path: "empty" })] });
    symlinkSync(box.write("real.txt", "words"), join(box.work, "link"));
    box.write("empty", "");

    expect((await box.run()).results).toMatchObject([{ isError: false, text: "words" }, { isError: false }]);
  });
});

describe("edit", () => {
  const latin1 = (text) => Buffer.from(text, "latin1");

  /** Runs each case on a file of its own. A case is: the file before, the edits, the file after. */
  async function applyAll(cases, args = [TASK]) {
    const names = Object.keys(cases);
    const box = await scenario({ script: names.map((name) => edit(name, ...cases[name][1])) });
    for (const name of names) box.write(name, cases[name][0]);
    const run = await box.run(args);
    expectCompleted(run);
    return names.map((name, index) => ({
      name,
      refused: run.results[index].isError,
      bytes: readFileSync(join(box.work, name)).toString("latin1"),
      before: Buffer.from(cases[name][0]).toString("latin1"),
      after: Buffer.from(cases[name][2]).toString("latin1"),
    }));
  }

  const LOOSE_QUOTES = ["area = x²  \nsay(“hi”)\nﬁn — ½\n", [['say("hi")', "say()"]], "area = x²  \nsay()\nﬁn — ½\n"];

  test("changes no byte outside the match, or is refused", async () => {
    const outcomes = await applyAll({
      "loose quotes": LOOSE_QUOTES,
      "loose match inside a line": ["x² + “a” + y³\n", [['"a"', "b"]], "x² + b + y³\n"],
      "loose trailing spaces": ["keep  \none  \ntwo\nx²\n", [["one\ntwo", "both"]], "keep  \nboth\nx²\n"],
      "one loose edit of two": [
        "a – b\nx²\nc\n",
        [
          ["a - b", "d"],
          ["c", "e"],
        ],
        "d\nx²\ne\n",
      ],
      "a match inside a ligature": ["ﬁne “day”\n", [['ine "day"', "un"]], "fun\n"],
      "CRLF first": ["a\r\nb\nc\r\nd\n", [["c", "C"]], "a\r\nb\nC\r\nd\n"],
      "LF first": ["a\nb\r\nc\nd\r\n", [["c", "C"]], "a\nb\r\nC\nd\r\n"],
      "a lone CR": ["10%\r20%\nname\n", [["name", "title"]], "10%\r20%\ntitle\n"],
      "Latin-1": [latin1("caf\xe9\nname\n"), [["name", "title"]], latin1("caf\xe9\ntitle\n")],
      "binary bytes": [latin1("\x00\xff\xfename\x80"), [["name", "title"]], latin1("\x00\xff\xfetitle\x80")],
    });

    for (const { name, refused, bytes, before, after } of outcomes)
      expect.soft(bytes, name).toBe(refused ? before : after);
  });

  test("still does what pi does well", async () => {
    const outcomes = await applyAll({
      "CRLF throughout": ["a\r\nb\r\nc\r\n", [["a\nb", "x\ny\nz"]], "x\r\ny\r\nz\r\nc\r\n"],
      "a BOM": ["\uFEFFa\nb\n", [["a", "x"]], "\uFEFFx\nb\n"],
      "no last newline": ["a\nb", [["b", "$& $1"]], "a\n$& $1"],
      "a loose match in a plain file": ["say(“hi”)\nend\n", [['say("hi")', "say()"]], "say()\nend\n"],
    });

    for (const { name, bytes, after } of outcomes) expect.soft(bytes, name).toBe(after);
  });

  test("applies none of its edits when one does not match", async () => {
    const [{ refused, bytes, before }] = await applyAll({
      file: [
        "a\nb\n",
        [
          ["a", "x"],
          ["missing", "y"],
        ],
        "",
      ],
    });

    expect({ refused, bytes }).toEqual({ refused: true, bytes: before });
  });

  test("keeps a file's mode, and a link a link", async () => {
    const box = await scenario({ script: [edit("link", ["old", "new"])] });
    const file = box.write("run.sh", "echo old\n");
    chmodSync(file, 0o750);
    symlinkSync(file, join(box.work, "link"));
    await box.run();

    expect(box.read("run.sh")).toBe("echo new\n");
    expect(statSync(file).mode & 0o777).toBe(0o750);
    expect(lstatSync(join(box.work, "link")).isSymbolicLink()).toBe(true);
  });

  test("rewrites other lines under --no-safe-tools, as pi does", async () => {
    const [{ bytes }] = await applyAll({ file: LOOSE_QUOTES }, ["--no-safe-tools", TASK]);

    expect(bytes).toContain("area = x2\n");
  });
});
