/** Anthropic's message threads, in which a request holds only what is new. */
import { expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { isSamePrompt } from "../../src/engine/earendil/patched/request-speed.ts";
import { NEW } from "../providers/apis/newest.ts";
import { providerScenario } from "../providers/provider.ts";
import { call, TASK } from "../support/sandbox.ts";

const text = (words, more) => ({ type: "text", text: words, ...more });
const user = (content) => [{ role: "user", content }];

test.each([
  [user("Hello"), user([text("Hello", { cache_control: { type: "ephemeral" } })]), true],
  [user([text("Hello", { is_error: undefined })]), user([text("Hello")]), true],
  [user("Hello"), user("Hullo"), false],
  [user("Hello"), user([text("Hello"), text("again")]), false],
  [user([text("Hello")]), user([text("Hello", { is_error: true })]), false],
  [user([{ input: { path: {} } }]), user([{ input: { path: [] } }]), false],
  [user([{ input: { path: {} } }]), user([{ input: { path: null } }]), false],
])("a thread that holds %j may go on with %j: %s", (held, prompt, expected) => {
  expect([isSamePrompt(held, prompt), isSamePrompt(prompt, held)]).toEqual([expected, expected]);
});

test("a thread is continued until the history is cut, and then made anew", async () => {
  const prompts = Array.from({ length: 10 }, (_, turn) => 2000 + 1500 * turn);
  const script = prompts.map((promptTokens) => call("read", { path: "notes.txt" }, { promptTokens }));
  const box = await providerScenario({
    api: NEW.anthropic,
    script,
    provider: { compat: { supportsMessageThreads: true } },
  });
  box.write("notes.txt", sample("prose", 6000));
  const run = await box.run(["--compact-at-tokens", "14000", TASK]);

  const { prunes, compactions } = run.settled.totals;
  const threads = box.server.requests.filter(({ isSummary }) => !isSummary).map(({ body }) => body.thread.type);
  expect(prunes).toBeGreaterThan(0);
  expect(threads.filter((type) => type === "create")).toHaveLength(1 + prunes + compactions);
  expect(threads.slice(0, 3)).toEqual(["create", "continue", "continue"]);
});
