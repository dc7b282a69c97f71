import { expect, test } from "vitest";
import { between, seeded } from "../../scripts/scripted/samples.ts";
import { readSessionFile } from "../../src/session/reader.ts";
import { sandbox } from "../support/sandbox.ts";

const HEADER = { type: "session", version: 3, id: "session", timestamp: "2026-01-01T00:00:00.000Z", cwd: "/" };

/** Calls and their results by turns, each following the one before. */
const history = (length) =>
  Array.from({ length }, (_, at) => ({
    type: "message",
    id: `e${at}`,
    parentId: at === 0 ? null : `e${at - 1}`,
    message:
      at % 2 === 0
        ? { role: "assistant", content: [{ type: "toolCall", id: `call${at}` }] }
        : { role: "toolResult", toolCallId: `call${at - 1}`, content: [] },
  }));

const read = (box, entries) =>
  readSessionFile(
    box.write("session.jsonl", [HEADER, ...entries].map((entry) => `${JSON.stringify(entry)}\n`).join("")),
  );

test("however ids are repeated and parents are mixed up, every entry follows an earlier one, and none is lost", () => {
  const box = sandbox();
  for (let seed = 1; seed <= 200; seed++) {
    const random = seeded(seed);
    const entries = history(12);
    for (let changes = between(random, 1, 4); changes > 0; changes--) {
      entries[between(random, 0, 11)][random() < 0.5 ? "id" : "parentId"] = `e${between(random, 0, 11)}`;
    }
    const mended = read(box, entries).slice(1);
    const ids = mended.map(({ id }) => id);

    expect(mended.map(({ message }) => message)).toEqual(entries.map(({ message }) => message));
    expect(new Set(ids).size, `seed ${seed}`).toBe(ids.length);
    for (const [at, { parentId }] of mended.entries()) expect([null, ...ids.slice(0, at)]).toContain(parentId);
    expect(ids.at(-1)).toBe(entries.at(-1).id);
  }
});

test("a sound session with a branch is read as it is", () => {
  const entries = history(12);
  entries[8].parentId = "e3";

  expect(read(sandbox(), entries)).toEqual([HEADER, ...entries]);
});
