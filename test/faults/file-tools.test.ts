import { execFileSync } from "node:child_process";
import { chmodSync, lstatSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { byEngine, call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted } from "./support/endings.ts";

const VISION = ["text", "image"];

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

describe("a file's kind", () => {
  const LOOK_LIKE_IMAGES = {
    "limits.env": "GIFT_LIMIT=5\n",
    "gif.md": "GIF89a is the version that can animate.\n",
    "riff.md": "RIFF is WEBPVP8 and WAVE's container.\n",
    "short.txt": "GIF",
  };
  const names = Object.keys(LOOK_LIKE_IMAGES);

  test("is text when it only starts like an image, for read and as an attachment", async () => {
    const box = await scenario({ script: names.map((path) => call("read", { path })), model: { input: VISION } });
    for (const name of names) box.write(name, LOOK_LIKE_IMAGES[name]);
    const run = await box.run([...names.map((name) => `@${name}`), TASK]);

    const texts = Object.values(LOOK_LIKE_IMAGES);
    expect(run.results).toEqual(texts.map((text) => ({ isError: false, text })));
    const { content } = box.entries().find(({ message }) => message?.role === "user").message;
    expect(content).toHaveLength(1);
    for (const text of texts) expect(content[0].text).toContain(`\n${text}\n</file>`);
  });

  test("is an image when it is one, whatever its name", async () => {
    const images = {
      "image/gif": "GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
      "image/webp": "RIFF\x1a\0\0\0WEBPVP8L\r\0\0\0/\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0",
    };
    const box = await scenario({
      script: Object.keys(images).map((path) => call("read", { path })),
      model: { input: VISION },
      settings: { images: { autoResize: false } },
    });
    for (const [path, bytes] of Object.entries(images)) box.write(path, Buffer.from(bytes, "latin1"));
    const run = await box.run();

    expect(run.of("tool_execution_end").map(({ result }) => result.content[1].mimeType)).toEqual(Object.keys(images));
  });

  test("is text in UTF-16 with a BOM, which edit names as its reason to refuse", async () => {
    const text = "naïve 😀\r\nsecond\r\n";
    const littleEndian = Buffer.from(`\uFEFF${text}`, "utf16le");
    const box = await scenario({
      script: [
        ...["little", "big", "wide"].map((path) => call("read", { path })),
        call("read", { path: "big", offset: 2 }),
        edit("little", ["second", "2nd"]),
      ],
    });
    box.write("little", littleEndian);
    box.write("big", Buffer.from(littleEndian).swap16());
    box.write("wide", Buffer.from("fffe000061000000", "hex"));
    const run = await box.run();

    expect(run.results).toEqual([
      { isError: false, text },
      { isError: false, text },
      { isError: true, text: expect.stringContaining("UTF-32LE") },
      { isError: false, text: "second\r\n" },
      { isError: true, text: expect.stringContaining("UTF-16LE") },
    ]);
    expect(readFileSync(join(box.work, "little"))).toEqual(littleEndian);
  });
});

describe("edits that come as JSON text", () => {
  const CHANGE = { oldText: "a\n\tb", newText: 'x\n\t"y" \\n' };
  const withRawBreaks = (json) => json.replaceAll("\\n\\t", "\n\t");
  const FORMS = {
    "a list of strings": [JSON.stringify(CHANGE)],
    "a list of strings with raw newlines": [withRawBreaks(JSON.stringify(CHANGE))],
    "a mixed list": [{ oldText: "c", newText: "c" }, JSON.stringify(CHANGE)],
    "a string with raw newlines": withRawBreaks(JSON.stringify([CHANGE], null, 2)),
    "a string that holds a list of strings": JSON.stringify([JSON.stringify(CHANGE)]),
    "a string that holds one edit": JSON.stringify(CHANGE),
  };

  async function editAll(forms, args) {
    const paths = Object.keys(forms);
    const box = await scenario({ script: paths.map((path) => call("edit", { path, edits: forms[path] })) });
    for (const path of paths) box.write(path, "a\n\tb\nc\n");
    const run = await box.run(args);
    return { run, contents: new Set(paths.map(box.read)), errors: new Set(run.results.map(({ isError }) => isError)) };
  }

  test("are made, and reported as repairs", async () => {
    const { run, contents, errors } = await editAll(FORMS);

    expect({ contents, errors }).toEqual({ contents: new Set(['x\n\t"y" \\n\nc\n']), errors: new Set([false]) });
    expect(run.settled.totals.repairs).toBe(Object.keys(FORMS).length);
  });

  test("need no repair in the forms that pi takes", async () => {
    const json = { oldText: "a", newText: '{"oldText":"b","newText":"c"}' };
    const { run, contents } = await editAll({ list: [json], one: json, string: JSON.stringify([json]) });

    expect(contents).toEqual(new Set([`${json.newText}\n\tb\nc\n`]));
    expect(run.of("intervention")).toEqual([]);
  });

  test("are left to pi under --no-safe-tools, which refuses some", async () => {
    const { run, errors } = await editAll(FORMS, ["--no-safe-tools", TASK]);

    expect(errors).toEqual(new Set(byEngine([true], [true, false])));
    expect(run.of("intervention")).toEqual([]);
  });

  test("are a tool error when cut off or not edits", async () => {
    const forms = { cut: '[{"oldText":"a","newText":"x', one: [CHANGE, "{"], text: ["a", "7"] };
    const { run, contents, errors } = await editAll(forms, [TASK]);

    expect({ contents, errors }).toEqual({ contents: new Set(["a\n\tb\nc\n"]), errors: new Set([true]) });
    expect(run.of("intervention")).toEqual([]);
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

  test("changes no byte outside the match, and refuses only where it would have to", async () => {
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

    const refusals = outcomes.filter(({ refused }) => refused).map(({ name }) => name);
    expect(refusals).toEqual(["a match inside a ligature", "Latin-1", "binary bytes"]);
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

  test("is pi's own under --no-safe-tools, which rewrites other lines in the older release", async () => {
    const [{ bytes }] = await applyAll({ file: LOOSE_QUOTES }, ["--no-safe-tools", TASK]);

    expect(bytes.includes("area = x2\n")).toBe(byEngine(true, false));
  });
});
