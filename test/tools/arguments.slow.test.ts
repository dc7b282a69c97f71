import { expect, test } from "vitest";
import { expectCompleted, interventions } from "../faults/support/endings.ts";
import { bash, byEngine, scenario, TASK } from "../support/sandbox.ts";
import { filesIn, oneReply, replace, told, use } from "./support.ts";

const errorsOf = (run) => new Set(run.results.map(({ isError }) => isError));

test("content that came as JSON is written as JSON, and text that looks like JSON as it is", async () => {
  const contents = {
    "package.json": { name: "é", private: true, main: null },
    ".babelrc": {},
    "list.json": ["a", 1],
    "rows.jsonl": { a: [1] },
    "text.json": '{"a":1.0}',
  };
  const box = await oneReply(Object.entries(contents).map(([path, content]) => use("write", { path, content })));
  const run = await box.run();

  expect(filesIn(box.work)).toEqual({
    "package.json": '{\n  "name": "é",\n  "private": true,\n  "main": null\n}\n',
    ".babelrc": "{}\n",
    "list.json": '[\n  "a",\n  1\n]\n',
    "rows.jsonl": '{"a":[1]}\n',
    "text.json": '{"a":1.0}',
  });
  expect(interventions(run, "repair")).toHaveLength(4);
});

test("an edit with fields too many is made", async () => {
  const edit = { oldText: "old", newText: "new" };
  const forms = {
    inside: { edits: [{ ...edit, reason: "asked for", path: "inside" }] },
    outside: { edits: [edit], description: "rename" },
    single: { edits: { ...edit, line: 1 } },
    flat: { ...edit, replaceAll: false },
    text: { edits: JSON.stringify([{ ...edit, type: "replace" }]) },
  };
  const box = await oneReply(Object.entries(forms).map(([path, form]) => use("edit", { path, ...form })));
  for (const path of Object.keys(forms)) box.write(path, "old");
  const run = await box.run();

  expect(Object.values(filesIn(box.work))).toEqual(Array(5).fill("new"));
  // The newer pi's schema allows them.
  expect(interventions(run, "repair")).toHaveLength(byEngine(5, 0));
});

test("arguments that are in doubt change nothing", async () => {
  const box = await oneReply([
    use("write", { path: "a", content: null }),
    use("write", { path: null, content: "text" }),
    use("write", { path: "a", content: ["line one", "line two"] }),
    use("write", { path: "a", content: { rounded: 2 ** 64 } }),
    replace("a", "old", null),
    use("edit", { path: "a", edits: [{ path: "b", oldText: "old", newText: "new" }] }),
    use("edit", { path: "a", edits: [{ oldText: "old", new_text: "new" }] }),
  ]);
  for (const path of ["a", "b"]) box.write(path, "old");
  const run = await box.run();

  expect(errorsOf(run)).toEqual(new Set([true]));
  expect(filesIn(box.work)).toEqual({ a: "old", b: "old" });
  expect(run.of("intervention")).toEqual([]);
});

test("an extension's tool gets no value for an optional null, unless its schema takes null", async () => {
  const box = await oneReply([use("echo", { count: null, name: null, maybe: null, rows: [{ on: null }], zero: 0 })]);
  const extension = box.extension(`
    const [number, string, boolean] = ["number", "string", "boolean"].map((type) => ({ type }));
    const rows = { type: "array", items: { type: "object", properties: { on: boolean } } };
    const properties = { count: number, name: string, maybe: { type: ["string", "null"] }, rows, zero: number };
    pi.registerTool({
      name: "echo", label: "", description: "", parameters: { type: "object", properties },
      execute: async (_id: string, args: object) => ({ content: [{ type: "text", text: JSON.stringify(args) }] }),
    });`);
  await box.run([...extension, TASK]);

  expect(JSON.parse(told(box)[0])).toEqual({ maybe: null, rows: [{}], zero: 0 });
});

test("a tool's update counts while its call lasts, and not afterwards", async () => {
  const box = await scenario({ script: [{ calls: [use("slow", {})] }, bash("true")] });
  const extension = box.extension(`
    let update: any;
    const say = (text: string) => update?.({ content: [{ type: "text", text }] });
    for (const event of ["turn_end", "session_shutdown"]) pi.on(event, () => void say("late"));
    pi.registerTool({
      name: "slow", label: "", description: "", parameters: { type: "object", properties: {} },
      async execute(_id: string, _args: object, _signal: object, onUpdate: any) {
        update = onUpdate;
        say("in time");
        return { content: [{ type: "text", text: "done" }] };
      },
    });`);
  const run = await box.run([...extension, "--updates", "all", TASK]);

  expectCompleted(run);
  const updates = run.of("tool_execution_update").filter(({ toolName }) => toolName === "slow");
  expect(updates.map(({ partialResult }) => partialResult.content[0].text)).toEqual(["in time"]);
  expect(run.stderr).toBe("");
});
