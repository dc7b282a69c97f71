/** Whatever the manual names must exist. test/harbor/test_recipes.py runs its recipes, and checks the adapter's options. */
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "glob";
import { expect, test } from "vitest";
import { budgetFor } from "../../src/context/budget.ts";
import { emptyTotals } from "../../src/shapes/events.ts";
import { FAILURES } from "../../src/shapes/failures.ts";
import { ROOT, sandbox } from "../support/sandbox.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const filesIn = (...patterns) => globSync(patterns, { cwd: ROOT, nodir: true, ignore: "**/__pycache__/**" });
const all = (text, pattern) => [...text.matchAll(pattern)].map(([whole, part]) => part ?? whole);

const FENCED = /^```\w*\n(.*?)^```/gms;
const proseOf = (page) => read(page).replace(FENCED, "");
const spansOf = (page) => all(proseOf(page), /`([^`]+)`/g);

/** The changelog also names what is gone, so only its links are checked. */
const MANUAL = filesIn("README.md", "CONTRIBUTING.md", "docs/**/*.md");
const SOURCE = filesIn("{bin,src,patches,integrations/harbor/src}/**").map(read).join("\n");

/** Of npm, vitest, vLLM and the benchmark, one that stands for any, and one that is gone. */
const FLAGS_OF_OTHERS =
  "--install-links --project --enable-auto-tool-choice --tool-call-parser --tables --baseline --flag --catalogue";
/** Of Harbor and SkyRL, and a placeholder. */
const NAMES_OF_OTHERS =
  "base_url prompt_template_path skip_install GOOGLE_API_KEY api_base llm_kwargs ContextLengthExceededError MODEL_HOST";

/** Each of `named(page)` that fails the check, with its page. */
const missing = (named, exists, pages = MANUAL) =>
  pages.flatMap((page) => named(page).flatMap((name) => (exists(name, page) ? [] : `${page}: ${name}`)));

test("every link leads to a file, and to a heading in it", () => {
  const anchorOf = (title) =>
    title
      .toLowerCase()
      .replaceAll(" ", "-")
      .replace(/[^\w-]/g, "");
  const leadsSomewhere = (link, page) => {
    const [path, anchor] = link.split("#");
    const target = path ? join(dirname(page), path) : page;
    if (!existsSync(join(ROOT, target))) return false;
    return (
      !anchor ||
      all(proseOf(target), /^#+ (.*)/gm)
        .map(anchorOf)
        .includes(anchor)
    );
  };
  const linksOf = (page) => all(proseOf(page), /\]\((?!https:)([^)]+)\)/g);

  expect(missing(linksOf, leadsSomewhere, [...MANUAL, "CHANGELOG.md"])).toEqual([]);
  expect(leadsSomewhere("docs/tools.md#no-such-heading", "README.md")).toBe(false);
  const linked = MANUAL.flatMap((page) => linksOf(page).map((link) => join(dirname(page), link.split("#")[0])));
  expect(MANUAL.filter((page) => page !== "README.md" && !linked.includes(page))).toEqual([]);
});

test("every flag is one of --help's, and each of our own is in the manual", async () => {
  const { stdout } = await sandbox().exec(["--help"]);
  const FLAG = /(?<![\w-])--[a-z][a-z-]*/g;
  const plain = (flag) => flag.replace("--no-", "--");
  const others = [...JSON.parse(read("test/harbor/fixtures/harbor-flags.json")), ...FLAGS_OF_OTHERS.split(" ")];
  const known = [...all(stdout, /^ {2}(--\S+?),? /gm), ...others].map(plain);
  const commandsOf = (page) => all(all(read(page), FENCED).join("").replaceAll("\\\n", ""), /\bpi-headless[. ].*/g);
  const flagsOf = (page) => all([...spansOf(page), ...commandsOf(page)].join(" "), FLAG);

  expect(missing(flagsOf, (flag) => known.includes(plain(flag)))).toEqual([]);
  const own = all(stdout.slice(stdout.indexOf("Options of pi-headless")), /^ {2}(--\S+)/gm);
  expect(own.length).toBeGreaterThan(40);
  expect(own.filter((flag) => !flagsOf("docs/options.md").includes(flag))).toEqual([]);
});

test("every event, field, setting and variable is a name in the code", () => {
  const pi = filesIn("node_modules/@{mariozechner,earendil-works}/pi-{ai,coding-agent}/dist/**/*.d.ts");
  const words = new Set(all([SOURCE, ...pi.map(read)].join("\n"), /\w+/g));
  const forContributors = new Set(all(filesIn("{bench,scripts,test}/**/*.{ts,py,sh}").map(read).join("\n"), /\w+/g));
  const namesOf = (page) =>
    spansOf(page).flatMap((span) =>
      /^[\w.]+$/.test(span) ? all(span, /\w*(?:[a-z][A-Z]|[a-zA-Z]_[a-zA-Z])\w*/g) : [],
    );
  const isKnown = (name, page) =>
    words.has(name) ||
    NAMES_OF_OTHERS.split(" ").includes(name) ||
    (/internals|CONTRIBUTING/.test(page) && forContributors.has(name));

  expect(missing(namesOf, isKnown)).toEqual([]);
});

test("the page on events has each event of ours, each kind of intervention and each total", () => {
  const types = read("src/shapes/events.ts");
  const literalsOf = (field) =>
    all(all(types, new RegExp(`\\b${field}(?::| =)\\s+(?:\\| )?("[^;}]+)`, "g")).join(), /"(\w+)"/g);
  const names = [...["type", "kind", "EndReason"].flatMap(literalsOf), ...Object.keys(emptyTotals())];
  const documented = all(["events", "replay"].map((name) => read(`docs/${name}.md`)).join(), /\w+/g);

  expect(names).toEqual(expect.arrayContaining(["context_pruned", "service", "max_turns", "toolSeconds"]));
  expect(names.filter((name) => !documented.includes(name))).toEqual([]);
});

const rowsOf = (page, pattern) => [...read(page).matchAll(pattern)].map((row) => row.slice(1));

test("the table of failures is the code's", () => {
  const rows = rowsOf("docs/events.md", /^\| (`.+`) \| `(\w+)` \| (yes|no) \| (yes|no) \|$/gm);
  const stated = rows.flatMap(([names, blame, retryable]) =>
    all(names, /\w+/g).map((name) => [name, { blame, retryable: retryable === "yes" }]),
  );

  expect(Object.fromEntries(stated)).toEqual(FAILURES);
  for (const [, blame, , counts] of rows) expect(counts === "yes").toBe(blame === "model");
});

test("the worked examples of the ceiling are right", () => {
  const rows = rowsOf("docs/context.md", /^\| ([\d,]+) \| ([\d,]+) \|/gm);
  const defaults = { replyLimit: 16_384, longestReply: 0, floor: 2000, compactThreshold: 85 };

  expect(rows).toHaveLength(5);
  for (const [window, ceiling] of rows.map((row) => row.map((cell) => Number(cell.replaceAll(",", ""))))) {
    expect(budgetFor({ ...defaults, window }).ceiling).toBe(ceiling);
  }
});

test("every script and every file of the project that is named exists", () => {
  const { scripts } = JSON.parse(read("package.json"));
  const paths = filesIn("{.ci,bench,docs,integrations,patches,scripts,src,test}/**").map((path) => `/${path}`);
  const pathsOf = (page) =>
    all(read(page), /\b(?:src|test|scripts|bench)\/[\w/.-]*\w|(?<!\.\/)\b[\w/.-]+\.(?:ts|patch)\b/g);
  const forContributors = MANUAL.filter((page) => /internals|CONTRIBUTING/.test(page));
  const exists = (name) => name.includes("some-name") || paths.some((path) => path.includes(`/${name}`));

  expect(
    missing(
      (page) => all(read(page), /npm run ([\w:-]+)/g),
      (name) => name in scripts,
    ),
  ).toEqual([]);
  expect(missing(pathsOf, exists, forContributors)).toEqual([]);
});

test("every message on the page for trouble is one that the code has", () => {
  const messages = rowsOf("docs/trouble.md", /^\| (`.+?`) \|/gm).flatMap(([cell]) => all(cell, /`([^`]+)`/g));
  // Long messages are joined from several lines of code.
  const joined = SOURCE.replace(/["`]\s*\+?\s*\n\s*f?["`]/g, "");
  const parts = messages.flatMap((message) => message.split("…").map((part) => part.trim()));

  expect(messages.length).toBeGreaterThan(30);
  expect(parts.filter((part) => !joined.includes(part))).toEqual([]);
});
