import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { sandbox, TASK } from "../support/sandbox.ts";
import { builtIn, oneReply, replace, told, use } from "./support.ts";

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index + 1)).join("");

/** What the model is told with and without our tools. */
async function withAndWithout(calls, files) {
  const runs = [[], ["--no-safe-tools"]].map(async (flags) => {
    const box = await oneReply(calls, { model: { contextWindow: 2_000_000 } });
    for (const [name, content] of Object.entries(files)) box.write(name, content);
    await box.run([...flags, TASK], { env: { COMPACT_AT_TOKENS: "1900000" } });
    return told(box);
  });
  return Promise.all(runs);
}

const withoutLogs = (texts) => texts.map((text) => text.replace(/Full output: [^\]]*/, "Full output"));

describe("a command's output", () => {
  const bar = (count) => times(count, (step) => `\r${step}/${count} [${"#".repeat(30)}]`);
  const printing = (files, more = "") =>
    Object.keys(files).map((name) => use("bash", { command: `cat ${name}${more}` }));
  const LAST = `4000/4000 [${"#".repeat(30)}]`;

  test("shows a bar's last state and the lines around it, and names the whole", async () => {
    const files = {
      ended: `warning\r\n${bar(4000)}\r\ndone\n`,
      open: `warning\n${bar(4000)}`,
      small: `warning\n${times(200, (step) => `step ${step}\r`)}\x1b[K\n`,
      huge: `warning\n${bar(4000).repeat(20)}\nbetween\n${bar(4000).repeat(20)}\n`,
    };
    const [ours, stock] = await withAndWithout([...printing(files), ...printing(files, "; exit 3")], files);

    const shown = [
      `warning\r\n${LAST}\r\ndone\n`,
      `warning\n${LAST}`,
      "warning\nstep 200\n",
      `warning\n${LAST}\nbetween\n${LAST}\n`,
    ].map((text) => `${text}\n\n[A line that was redrawn many times shows its last state. Full output]`);
    expect(withoutLogs(ours)).toEqual([...shown, ...shown.map((text) => `${text}\n\nCommand exited with code 3`)]);
    const saved = ours.slice(0, 4).map((text) => readFileSync(/Full output: (.*)\]/.exec(text)[1], "utf8"));
    expect(Object.values(files).map((text, index) => text === saved[index])).toEqual(Array(4).fill(true));
    expect(stock[0]).not.toContain("warning");
  });

  test("keeps the lines before a long one, and that line's two ends", async () => {
    const long = (length) => `START${"€".repeat(length)}END`;
    const files = {
      last: `warning\n${long(100_000)}\n`,
      between: `warning\n${long(1_000_000)}\ndone\n`,
      "just-fits": `warning\n${times(2000, () => "ab\n").slice(3000)}${long(16_500)}\n`,
      many: `${times(3000, (line) => `${line}\n`)}warning\n${long(100_000)}`,
    };
    const [ours] = await withAndWithout(printing(files), files);

    for (const text of ours) expect(text).toMatch(/^warning\n(ab\n)*START€+\[\.\.\. [^\]]*\]€+END$/m);
    expect(ours[1]).toContain("END\ndone\n\n\n[Long lines are shortened. Full output: ");
    expect(ours[3]).toMatch(/^1003\n.*\[Showing the last 2000 lines\. Long lines/s);
  });

  test("is pi's where it is ordinary", async () => {
    const files = {
      crlf: times(500, (line) => `line ${line}\r\n`),
      "long-crlf": times(9000, (line) => `line ${line}\r\n`),
      "few-redraws": `${bar(20)}\n`,
      "old-mac-text": sample("prose", 20_000).replaceAll("\n", "\r"),
      "old-mac-table": `a,b\r${times(300, (row) => `${row},${row * row}\r`)}`,
      "long-but-whole": `before\n${"x".repeat(40_000)}\nafter\n`,
      "long-but-early": `${"x".repeat(90_000)}\n${times(3000, (line) => `${line}\n`)}`,
      "one-line": "x".repeat(90_000),
      wide: times(100, () => `${"y".repeat(5000)}\n`),
    };
    const [ours, stock] = await withAndWithout(printing(files), files);

    expect(withoutLogs(ours)).toEqual(withoutLogs(stock));
  });
});

test("read says what a binary file is, and reads text that only has odd bytes as pi does", async () => {
  const packed = gzipSync(sample("logs", 60_000));
  const latin1 = (text) => Buffer.from(text, "latin1");
  const binaries = {
    "sheet.xlsx": [Buffer.concat([latin1("PK\x03\x04\x14\0"), packed]), "a ZIP archive", "unzip -l"],
    "paper.pdf": [Buffer.concat([latin1("%PDF-1.7\nstream\n"), packed]), "a PDF document", "pdftotext"],
    "data.db": [latin1(`SQLite format 3\0${"\0".repeat(4000)}CREATE TABLE t`), "an SQLite database", "sqlite3"],
    "logs.gz": [packed, "gzip data", "zcat"],
    weights: [packed.subarray(100), "binary data", "strings"],
  };
  const texts = {
    latin1: latin1("caf\xe9 cr\xe8me\n"),
    colours: latin1("\x1b[31mr\xe9d\x1b[0m\b\f\n"),
    names: "one\0two\0three\0",
    fields: "8=FIX.4.2\x019=5\x0135=0\x01\n",
    "plain.pdf": "%PDF-1.1\n1 0 obj\n",
    cut: `x${"€".repeat(100)}\n`.repeat(300),
  };
  const files = { ...Object.fromEntries(Object.entries(binaries).map(([name, [bytes]]) => [name, bytes])), ...texts };
  const calls = Object.keys(files).map((path) => use("read", { path }));
  const [ours, stock] = await withAndWithout(calls, files);

  for (const [index, [bytes, kind, way]] of Object.values(binaries).entries()) {
    expect(ours[index]).toMatch(new RegExp(`is not text\\. It is ${kind}.* has ${bytes.length} bytes\\. .*${way}`));
    expect(stock[index]).not.toContain("is not text");
  }
  expect(ours.slice(5)).toEqual(stock.slice(5));
});

describe("edit", () => {
  const TWINS = 'say("hi")\nsay(“hi”)\n';
  const STEPS = "step()\nstep()\nstep()\n";
  const TO_BYE = ['say("hi")', "bye()"];
  const FILLER = `${"hay ".repeat(16_000)}\nsay(“hi”)\n`.repeat(80);

  async function edited(before, pairs) {
    const box = sandbox();
    box.write("file", before);
    const edits = pairs.map(([oldText, newText]) => ({ oldText, newText }));
    const text = await (await builtIn("edit", box.work))({ path: "file", edits }).catch((error) => error.message);
    return { text, after: box.read("file") };
  }

  test.for([
    ["places that overlap", STEPS, [["step()\nstep()", "done()"]], "Found 2 occurrences of the text in file."],
    ["loose places that overlap", "“a”\n“a”\n“a”\n", [['"a"\n"a"', "b"]], "Found 2 occurrences"],
    ["an overlap in a later edit", TWINS + STEPS, [TO_BYE, ["step()\nstep()", ""]], "2 occurrences of edits[1]"],
    ["two loose places", "say(“hi”)\nsay(„hi“)\n", [TO_BYE], "Found 2 occurrences"],
    ["two exact places, in pi's words", TWINS + TWINS, [TO_BYE], "4 occurrences of the text in file. The text must"],
    ["a missing text beside twins", TWINS, [TO_BYE, ["absent", ""]], "Could not find edits[1] in file."],
  ])("refuses %s", async ([, before, pairs, words]) => {
    expect(await edited(before, pairs)).toEqual({ text: expect.stringContaining(words), after: before });
  });

  test.for([
    ["all of a run of lines", STEPS, [[STEPS, "done()\n"]], "done()\n"],
    ["the exact one of twins", TWINS, [TO_BYE], "bye()\nsay(“hi”)\n"],
    ["the curly one of twins", TWINS, [["say(“hi”)", "bye()"]], 'say("hi")\nbye()\n'],
    ["one of twins in white space", "\uFEFFa  \r\nb\r\na\r\nb\r\n", [["a\nb", "c\nd"]], "\uFEFFa  \r\nb\r\nc\r\nd\r\n"],
    ["a twin beside a loose edit", `x – y\n${TWINS}`, [["x - y", "z"], TO_BYE], "z\nbye()\nsay(“hi”)\n"],
    ["one among many twins in a large file", FILLER + TWINS, [TO_BYE], `${FILLER}bye()\nsay(“hi”)\n`],
  ])("changes %s", async ([, before, pairs, expected]) => {
    const { text, after } = await edited(before, pairs);

    expect(text).toBe(`Successfully replaced ${pairs.length} block(s) in file.`);
    expect(after === expected).toBe(true);
  });

  test("matches as pi does under --no-safe-tools", async () => {
    const calls = [replace("steps", "step()\nstep()", "done()"), replace("twins", ...TO_BYE)];
    const both = await withAndWithout(calls, { steps: STEPS, twins: TWINS });

    expect(both.map((texts) => texts.map((text) => text.split(" ")[0]))).toEqual([
      ["Found", "Successfully"],
      ["Successfully", "Found"],
    ]);
  });
});
