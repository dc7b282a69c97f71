import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { NODE as NODE_24 } from "../../bench/runners.ts";
import { likeStockPi } from "../drop-in/oracle.ts";
import { unprivileged } from "../faults/support/processes.ts";
import { scenario, TASK } from "../support/sandbox.ts";
import { EVERY_TOOL, told, use, WITH_SEARCH } from "./support.ts";

const grep = (more) => use("grep", { pattern: "hit", ...more });
const find = (pattern, more) => use("find", { pattern, ...more });
const hits = (...files) => files.map((file) => `${file}:1: hit`);

/** Each case is a call and the lines of its result, in any order. */
async function expectLines(box, cases, options = {}) {
  box.calls.push(...cases.map(([call]) => call));
  await box.run([...EVERY_TOOL, TASK], { ...options, env: { ...WITH_SEARCH, ...options.env } });
  const results = told(box);
  for (const [index, [call, lines]] of cases.entries()) {
    expect.soft(results[index].split("\n").sort(), JSON.stringify(call)).toEqual(lines.toSorted());
  }
}

async function withFiles(...paths) {
  const calls = [];
  const box = await scenario({ script: (_request, step) => (step === 0 ? { calls } : { text: "done" }) });
  for (const path of paths) box.write(path, "hit\n");
  return { ...box, calls };
}

test("a glob counts from the folder that is searched, whatever the user's ripgrep configuration says", async () => {
  const box = await withFiles(
    "svc/db/a.sql",
    "svc/b.sql",
    "lib/c.py",
    "[id]/db/d.sql",
    "../Other/db/e.sql",
    "../Other/f.sql",
  );
  symlinkSync("../Other", join(box.work, "link"));
  const other = join(box.root, "Other");
  const RIPGREP_CONFIG_PATH = box.write("../ripgreprc", "--fixed-strings\n--glob=!*.sql\n");

  await expectLines(
    box,
    [
      [grep({ path: "svc", glob: "db/*.sql" }), hits("db/a.sql")],
      [grep({ path: "svc", glob: "./db/*.sql" }), hits("db/a.sql")],
      [grep({ path: "svc", glob: "!db/*.sql" }), hits("b.sql")],
      [grep({ path: "[id]", glob: "db/*.sql" }), hits("db/d.sql")],
      [grep({ path: other, glob: "db/*.sql" }), hits("db/e.sql")],
      [grep({ path: "link", glob: "db/*.sql" }), hits("db/e.sql")],
      [grep({ glob: "./lib/*.py", pattern: "h.t" }), hits("lib/c.py")],
      [
        grep({ path: null, glob: null, limit: null, pattern: "hit" }),
        hits("svc/db/a.sql", "svc/b.sql", "lib/c.py", "[id]/db/d.sql"),
      ],
      [find("./lib/*.py"), ["lib/c.py"]],
      [find("db/*.sql", { path: "svc" }), ["db/a.sql"]],
      [find("./db/*.sql", { path: "[id]" }), ["db/d.sql"]],
      [find("db/*.sql", { path: other }), ["db/e.sql"]],
      [find("db/*.sql", { path: "link" }), ["db/e.sql"]],
      // The work folder's own name.
      [find("work/**/*.py"), ["No files found matching pattern"]],
    ],
    { env: { RIPGREP_CONFIG_PATH } },
  );
});

test("odd names and lines come back whole, on Node 24 too", async () => {
  const names = ["a\u2028b", "c\u2029d", "ends in a space\u00a0", "..dots/e", "back\\slash"];
  const box = await withFiles(...names.map((name) => `names/${name}`));
  box.write("separated", "one\u2028hit\u2029two\n");
  box.write("progress", "10%\r20%\nbefore\nhit\nafter\n");
  box.write("wide", Buffer.from("\uFEFFbefore\nhit\nafter\n", "utf16le"));
  mkdirSync(join(box.work, "latin"));
  writeFileSync(Buffer.concat([Buffer.from(join(box.work, "latin/caf")), Buffer.from([0xe9])]), "hit\n");
  mkdirSync(join(box.work, "links"));
  symlinkSync("gone", join(box.work, "links/dangling"));

  await expectLines(
    box,
    [
      [grep({ path: "names" }), hits(...names)],
      [find("*", { path: "names" }), [...names, "..dots/"]],
      [grep({ path: "separated" }), ["separated:1: one\u2028hit\u2029two"]],
      [grep({ path: "progress", context: 1 }), ["progress-2- before", "progress:3: hit", "progress-4- after"]],
      [grep({ path: "wide", context: 1 }), ["wide-1- before", "wide:2: hit", "wide-3- after"]],
      [grep({ path: "latin" }), hits("caf\uFFFD")],
      [use("ls", { path: "links" }), ["dangling"]],
    ],
    { node: NODE_24 },
  );
});

test("a limit is reported only when it cut something, and a nested repository has its own ignore rules", async () => {
  const box = await withFiles("two/a", "two/b", "one/a", "outer/inner/kept.log", "outer/ignored.log");
  for (const folder of ["outer", "outer/inner"]) mkdirSync(join(box.work, folder, ".git"));
  box.write("outer/.gitignore", "*.log\n");

  await expectLines(box, [
    [grep({ path: "two", limit: 2 }), hits("a", "b")],
    [find("*", { path: "two", limit: 2 }), ["a", "b"]],
    [use("ls", { path: "one", limit: 0 }), ["a"]],
    [find("*.log", { path: "outer" }), ["inner/kept.log"]],
  ]);
});

test("a file that cannot be read costs no other match, and is named", async () => {
  const box = await withFiles("a.txt", "locked.txt");
  box.calls.push(grep(), grep({ pattern: "miss" }), grep({ pattern: "(" }));
  chmodSync(join(box.work, "locked.txt"), 0);
  const options = { ...unprivileged(box), env: WITH_SEARCH, uncached: true };
  await box.run([...EVERY_TOOL, TASK], options);

  const note = /\n\n\[1 path\(s\) could not be searched\. .*locked\.txt: Permission denied.*\]$/;
  const [found, none, broken] = told(box).map((text) => text.replace(note, " + note"));
  expect([found, none]).toEqual(["a.txt:1: hit + note", "No matches found + note"]);
  expect(broken).toMatch(/^rg: regex parse error/);
});

test("ordinary searches are as in stock pi", async () => {
  const calls = [
    grep({ glob: "*.ts" }),
    grep({ glob: "src/**/*.ts" }),
    grep({ path: "src", glob: "src/deep/*.ts" }),
    grep({ path: "notes.txt", context: 2 }),
    grep({ path: "notes.txt", limit: 1, context: 1 }),
    grep({ pattern: "(" }),
    grep({ path: "missing" }),
    find("*.ts"),
    find("src/**/*.ts"),
    find("deep/*.ts"),
    find("src/deep/*.ts", { path: "src" }),
    find("*.log"),
  ];
  const ours = await likeStockPi({ script: calls.map((call) => ({ calls: [call] })) }, (box) => {
    box.write("src/deep/A.ts", "hit\n");
    box.write("notes.txt", `1\r\nhit\r\nhit\r\n${"é".repeat(3000)}\n5\n6\n7\n8\nhit\n`);
    box.write(".gitignore", "*.log\n");
    box.write("ignored.log", "");
    return box.run([...EVERY_TOOL, TASK], { env: WITH_SEARCH });
  });

  expect(told(ours).slice(0, 2)).toEqual(hits("src/deep/A.ts", "src/deep/A.ts"));
});
