import { chmodSync, closeSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { imageSizes, stripedJpeg } from "../drop-in/images.ts";
import { likeStockPi } from "../drop-in/oracle.ts";
import { expectCompleted } from "../faults/support/endings.ts";
import { watchMemory } from "../faults/support/processes.ts";
import { TASK } from "../support/sandbox.ts";
import { EVERY_TOOL, oneReply, replace, told, use, WITH_SEARCH } from "./support.ts";

const MB = 1024 * 1024;
const numbered = (word, count) => Array.from({ length: count }, (_, index) => `${word} ${index + 1}`).join("\n");

test("an empty file is said to be empty, and an empty result is no image", async () => {
  const calls = [
    use("read", { path: "empty" }),
    use("read", { path: "empty", offset: 1, limit: 5 }),
    use("read", { path: "line", offset: 2 }),
    use("bash", { command: "printf '\\r\\n'" }),
    use("silent", {}),
  ];
  const box = await oneReply(calls);
  box.write("empty", "");
  box.write("line", "one\n");
  const extension = box.extension(`pi.registerTool({
    name: "silent", label: "", description: "", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [] }),
  });`);
  await box.run([...extension, TASK]);

  expect(told(box)).toEqual([...Array(2).fill("[The file is empty.]"), ...Array(3).fill("(no tool output)")]);
});

test("a range that is null, negative or fractional gives the text", async () => {
  const ranges = [
    { offset: null, limit: null },
    { offset: 2, limit: null },
    { limit: -1 },
    { offset: 2.5, limit: 9.5 },
  ];
  const box = await oneReply(ranges.map((range) => use("read", { path: "a", ...range })));
  box.write("a", "one\ntwo");
  await box.run();

  expect(told(box)).toEqual(["one\ntwo", "two", "one\ntwo", "two"]);
});

test("every range of an ordinary file reads as in stock pi", async () => {
  const files = {
    short: "\uFEFFone\r\n\r\nthree\n",
    blank: "\nsecond",
    many: numbered("line", 9000),
    "at the line limit": `${numbered("l", 2000)}\n`,
    "at the byte limit": `${"x".repeat(50 * 1024)}\nnext`,
    wide: numbered("€".repeat(700), 80),
    long: `short\n${"é".repeat(90_000)}\nshort`,
  };
  const ranges = [{}, { limit: 1 }, { offset: 2, limit: 2 }, { offset: 2 }, { offset: 8990, limit: 50 }, { limit: 0 }];
  const calls = Object.keys(files).flatMap((path) => ranges.map((range) => use("read", { path, ...range })));
  const script = calls.map((call) => ({ calls: [call] }));
  const model = { contextWindow: 2_000_000 };
  const ours = await likeStockPi({ script, model }, (box) => {
    for (const [path, content] of Object.entries(files)) box.write(path, content);
    return box.run([TASK], { env: { COMPACT_AT_TOKENS: "1900000" } });
  });

  expect(told(ours)).toHaveLength(calls.length);
});

/** Run options under which the runner cannot have more than this much memory. */
function underCap(box, bytes) {
  const node = process.env.TEST_NODE ?? process.execPath;
  const wrapper = box.write(join(box.root, "capped"), `#!/bin/sh\nulimit -d ${bytes / 1024}\nexec "${node}" "$@"\n`);
  chmodSync(wrapper, 0o755);
  return { node: wrapper };
}

test("the first and the last five lines of a 2 GB file are read under a cap of 300 MB", async () => {
  // Between them are a thousand lines of holes, which take no disk; the first is of a gigabyte.
  const holes = 1000;
  const calls = [
    use("read", { path: "huge", limit: 5 }),
    use("read", { path: "huge", offset: 6 + holes }),
    use("read", { path: "huge", offset: 6, limit: 1 }),
  ];
  const box = await oneReply(calls);
  const fd = openSync(join(box.work, "huge"), "w");
  writeSync(fd, `${numbered("first", 5)}\n`);
  for (let hole = 1; hole < holes; hole++) writeSync(fd, "\n", (1024 + hole) * MB);
  writeSync(fd, `\n${numbered("last", 5)}`, 2048 * MB);
  closeSync(fd);
  const memory = watchMemory(box);
  const run = await box.run([TASK], { ...memory.options, ...underCap(box, 300 * MB) });

  expectCompleted(run);
  expect(told(box)).toEqual([
    `${numbered("first", 5)}\n\n[${holes + 5} more lines in file. Use offset=6 to continue.]`,
    numbered("last", 5),
    expect.stringContaining("Line 6 is 1025.0MB"),
  ]);
  expect(memory.peakBytes()).toBeLessThan(300 * MB);
});

test("a file of four million lines is searched with context and edited under that cap", async () => {
  const calls = [use("grep", { pattern: "needle", path: "big", context: 1 }), replace("big", "needle", "pin")];
  const box = await oneReply(calls);
  const hay = "some hay\n".repeat(2_000_000);
  box.write("big", `${hay}needle\n${hay}`);
  const run = await box.run([...EVERY_TOOL, TASK], { env: WITH_SEARCH, ...underCap(box, 300 * MB) });

  expectCompleted(run);
  expect(told(box)).toEqual([
    "big-2000000- some hay\nbig:2000001: needle\nbig-2000002- some hay",
    "Successfully replaced 1 block(s) in big.",
  ]);
  expect(box.read("big") === `${hay}pin\n${hay}`).toBe(true);
});

test("in a large file, edits match across any line, loosely too, and only where they are unique", async () => {
  const lines = Array.from({ length: 100_000 }, (_, index) => `<${index}> “${"x".repeat(40)}”\r\n`);
  lines[70_000] = lines[10] = "twice\r\n";
  // The second spans the end of the first block of 64 KB, and is longer than a block.
  const ranges = [
    [0, 2],
    [900, 2400],
    [2400, 2401],
    [50_000, 50_003],
    [99_998, 100_000],
  ];
  const spans = ranges.map((range) => lines.slice(...range).join(""));
  const edits = spans.map((span, index) => ({
    span,
    oldText: span.replace(/[“”]/g, '"').replaceAll("\r", ""),
    newText: `span ${index}\n`,
  }));
  const calls = [
    ...["twice", "xxx", "absent"].map((text) => replace("big", text, "new")),
    use("edit", { path: "big", edits: edits.map(({ oldText, newText }) => ({ oldText, newText })) }),
  ];
  const box = await oneReply(calls, { model: { contextWindow: 2_000_000 } });
  box.write("big", lines.join(""));
  await box.run();

  const outcomes = ["Found 2 occurrences", "occurs many times", "Could not find", "Successfully replaced 5"];
  expect(told(box)).toEqual(outcomes.map((outcome) => expect.stringContaining(outcome)));
  const expected = edits.reduce((text, { span }, index) => text.replace(span, `span ${index}\r\n`), lines.join(""));
  expect(box.read("big") === expected).toBe(true);
});

test("a photo that is scaled down stands upright, wherever its EXIF segment is", async () => {
  const segment = (text) => Buffer.from(`\xff\xe1\0${String.fromCharCode(text.length + 2)}${text}`, "latin1");
  const turned = segment("Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0");
  const other = segment("http://ns.adobe.com/xap/1.0/\0");
  const jpeg = stripedJpeg(4000, 20);
  const photos = { first: [turned, other], second: [other, turned], none: [other] };
  const calls = Object.keys(photos).map((path) => use("read", { path }));
  const box = await oneReply(calls, { model: { input: ["text", "image"] } });
  for (const [path, segments] of Object.entries(photos)) {
    box.write(path, Buffer.concat([jpeg.subarray(0, 2), ...segments, jpeg.subarray(2)]));
  }
  await box.run();

  expect(imageSizes(box.server.requests.at(-1).body)).toEqual([
    [10, 2000],
    [10, 2000],
    [2000, 10],
  ]);
});
