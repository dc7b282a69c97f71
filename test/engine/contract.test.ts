/**
 * What the engines rely on in stock pi that no run would show to be missing. A private method that is gone fails every
 * run where it is wrapped, and a patch or a lazy import that no longer fits fails the build.
 */
import * as older from "@mariozechner/pi-coding-agent";
import { expect, test } from "vitest";
import * as newer from "../../node_modules/@earendil-works/pi-coding-agent/dist/core/session-manager.js";
import { wrap } from "../../src/engine/loop/internals.ts";

test("a method that pi lacks is an error as it is wrapped, and one that it has keeps its owner", () => {
  const owner = {
    count: 1,
    next() {
      return this.count + 1;
    },
  };
  wrap(owner, "next", (next) => () => next() * 10);

  expect(owner.next()).toBe(20);
  expect(() => wrap(owner, "gone", (stock) => stock)).toThrow("pi has no method gone");
});

test.each([
  ["older", older],
  ["newer", newer],
])("the %s pi's sessions", (_name, { buildSessionContext, SessionManager }) => {
  const old = { type: "message", id: "old", parentId: null, message: { role: "user", content: "old", timestamp: 0 } };
  const own = { type: "compaction", id: "own", parentId: "old", firstKeptEntryId: "own", summary: "s" };

  expect(buildSessionContext([old, own]).messages, "a compaction that names itself").toMatchObject([
    { role: "compactionSummary" },
  ]);
  expect(SessionManager.inMemory(), "the fields that saving reads").toMatchObject({
    persist: false,
    flushed: false,
    fileEntries: [{ type: "session" }],
  });
});
