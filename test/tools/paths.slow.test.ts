import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { imageSizes, stripedPng } from "../drop-in/images.ts";
import { likeStockPi } from "../drop-in/oracle.ts";
import { expectCompleted, interventions, toldIn } from "../faults/support/endings.ts";
import { scenario, TASK } from "../support/sandbox.ts";
import { EVERY_TOOL, filesIn, oneReply, replace, told, use, WITH_SEARCH } from "./support.ts";

const SPACES = [..." \u00a0\u2002\u2009\u200b\u202f\u205f\u3000\t"];
const WORDS = [
  "ui",
  "~",
  "@",
  "-",
  "'",
  "’",
  "é",
  "e\u0301",
  "会議",
  "한글",
  "файл",
  "ملف",
  "🎉",
  "%20",
  "$HOME",
  "AM.",
];

function randomPath(random) {
  const piece = () => pick(random, pick(random, [SPACES, WORDS, WORDS]));
  const name = () => pick(random, ["", "@", "~"]) + Array.from({ length: between(random, 2, 4) }, piece).join("");
  return Array.from({ length: between(random, 1, 3) }, name).join("/");
}

/** What a path could be mistaken for. */
function twinsOf(path) {
  const plain = path.replace(/[\u00a0\u2000-\u200b\u202f\u205f\u3000]/g, " ");
  const bare = [path, plain].map((each) => each.replace(/^@/, ""));
  const twins = [plain, ...bare, path.normalize("NFC"), path.normalize("NFD"), path.replaceAll("'", "’")];
  return twins.filter((twin) => twin !== path && !twin.startsWith("~/"));
}

describe("a tool touches the path that was named", () => {
  test.for([1, 2])("among its twins, for random names from seed %i", async (seed) => {
    const random = seeded(seed);
    const paths = Array.from({ length: 60 }, (_, index) => `${randomPath(random)}.${index}`);
    const twins = Object.fromEntries(paths.flatMap(twinsOf).map((twin) => [twin, "first twin"]));
    let box = { work: "" };
    const spelt = (path) => pick(random, [path, path, `./${path}`, join(box.work, path)]);
    const calls = () =>
      paths.flatMap((path, index) => [
        use("write", { path: spelt(path), content: `first ${index}` }),
        replace(spelt(path), "first", "second"),
        use("read", { path: spelt(path) }),
      ]);
    box = await scenario({ script: (_request, step) => (step === 0 ? { calls: calls() } : { text: "done" }) });
    for (const [twin, content] of Object.entries(twins)) box.write(twin, content);
    const run = await box.run();

    expectCompleted(run);
    expect(Object.keys(twins).length).toBeGreaterThan(paths.length);
    const written = Object.fromEntries(paths.map((path, index) => [path, `second ${index}`]));
    expect(filesIn(box.work)).toEqual({ ...twins, ...written });
    expect(told(box).filter((_text, index) => index % 3 === 2)).toEqual(Object.values(written));
    expect(run.of("intervention")).toEqual([]);
  });

  test("for grep, find, ls and attachments too", async () => {
    const folders = { "@ui": "ui", "my\u00a0docs": "my docs", "会議\u3000メモ": "会議 メモ" };
    const calls = Object.keys(folders).flatMap((path) => [
      use("grep", { pattern: "is", path }),
      use("grep", { pattern: "is", path: `${path}/both.md` }),
      use("find", { pattern: "*.txt", path }),
      use("ls", { path }),
    ]);
    const box = await oneReply(calls, { model: { input: ["text", "image"] } });
    for (const [named, twin] of Object.entries(folders)) {
      for (const [folder, kind] of [
        [named, "named"],
        [twin, "twin"],
      ]) {
        box.write(`${folder}/both.md`, `this is the ${kind} one`);
        box.write(`${folder}/${kind}.txt`, "");
      }
    }
    box.write("shot\u202f1.png", stripedPng(3, 2));
    box.write("shot 1.png", stripedPng(5, 4));
    const attached = [...Object.keys(folders).map((folder) => `@${folder}/both.md`), "@shot\u202f1.png"];
    await box.run([...EVERY_TOOL, ...attached, TASK], { env: WITH_SEARCH });

    const match = "both.md:1: this is the named one";
    expect(told(box)).toEqual(Object.keys(folders).flatMap(() => [match, match, "named.txt", "both.md\nnamed.txt"]));
    const [first] = box.server.requests;
    expect(toldIn(first).match(/this is the \w+/g)).toEqual(Array(3).fill("this is the named"));
    expect(imageSizes(first.body)).toEqual([[3, 2]]);
  });

  test("through a link and its parent, as a shell does", async () => {
    const box = await oneReply([use("write", { path: "link/../a.txt", content: "new" })]);
    mkdirSync(join(box.work, "deep/target"), { recursive: true });
    symlinkSync("deep/target", join(box.work, "link"));
    box.write("a.txt", "old");
    await box.run();

    expect([box.read("a.txt"), box.read("deep/a.txt")]).toEqual(["old", "new"]);
  });
});

test("where only a twin exists, edit refuses, and read says whose text it gives", async () => {
  const box = await oneReply([replace("a\u00a0b.txt", "old", "new"), use("read", { path: "a\u00a0b.txt" })]);
  const twin = box.write("a b.txt", "old");
  const run = await box.run();

  expect(filesIn(box.work)).toEqual({ "a b.txt": "old" });
  expect(told(box)).toEqual([
    `Could not edit file: nothing is named a\u00a0b.txt. Did you mean ${twin}?`,
    `old\n\n[Nothing is named a\u00a0b.txt. This is from ${twin}.]`,
  ]);
  expect(interventions(run, "repair")).toHaveLength(1);
});

test("plain names, the home folder and missing files are as in stock pi", async () => {
  const calls = [
    use("write", { path: "~/notes/a b.txt", content: "one" }),
    replace("~/notes/a b.txt", "one", "two"),
    use("read", { path: "~/notes/../notes/a b.txt" }),
    use("write", { path: "new/../node_modules/@scope/a~.js", content: "three" }),
    use("ls", { path: "~/notes" }),
    use("ls", { path: "missing" }),
    replace("missing", "a", "b"),
  ];
  const ours = await likeStockPi({ script: calls.map((call) => ({ calls: [call] })) }, (box) =>
    box.run([...EVERY_TOOL, TASK]),
  );

  expect(ours.read(join(ours.home, "notes/a b.txt"))).toBe("two");
  expect(ours.read("node_modules/@scope/a~.js")).toBe("three");
});
