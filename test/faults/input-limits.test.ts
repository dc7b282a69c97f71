import { mkdirSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { call, scenario, TASK } from "../support/sandbox.ts";
import { expectCompleted, expectFailed, expectRefused, toldIn } from "./support/endings.ts";
import { openStream, textChunk } from "./support/replies.ts";

const MB = 1024 * 1024;

/** A file of any size that takes no room on disk. */
function sparse(box, path, size, start = "text\n") {
  const file = box.write(path, start);
  truncateSync(file, size);
  return file;
}

/** Writes for as long as the other side reads. */
function pour(stream, text) {
  const fill = () => {
    while (!stream.destroyed && stream.write(text));
  };
  stream.on("drain", fill);
  fill();
}

describe("a prompt", () => {
  test.for([33 * MB, 8192 * MB])("in an @file of %i bytes is refused", async (size) => {
    const box = await scenario({ script: [] });
    sparse(box, "huge.txt", size);

    expectRefused(await box.run(["@huge.txt", TASK]), "huge.txt", "32 MB");
    expect(box.server.requests).toEqual([]);
  });

  test("in @files that are too big only together is refused", async () => {
    const box = await scenario({ script: [] });
    for (const name of ["one.txt", "two.txt"]) box.write(name, "word ".repeat(4 * MB));

    expectRefused(await box.run(["@one.txt", "@two.txt", TASK]), "32 MB");
  });

  test("on a stdin that never ends is refused", async () => {
    const box = await scenario({ script: [] });
    const { child, done } = box.launch([TASK], { input: null });
    pour(child.stdin, "word ".repeat(20_000));

    expectRefused(await done, "stdin", "32 MB");
  });

  test("in an @file that never ends, or is a folder, is refused", async () => {
    const box = await scenario({ script: [] });
    mkdirSync(join(box.work, "folder"));

    expectRefused(await box.run(["@/dev/zero", TASK]), "/dev/zero");
    expectRefused(await box.run(["@folder", TASK]), "folder");
  });

  test("of 2 MB arrives whole in a window that holds it", async () => {
    const box = await scenario({ script: [], model: { contextWindow: 1_000_000 } });
    const prompt = `${"many words ".repeat(190_000)}€`;

    expectCompleted(await box.run([], { input: prompt }));
    expect(toldIn(box.server.requests[0]).endsWith(prompt)).toBe(true);
  });

  test("under the limit but far over the window fails as an overflow", async () => {
    const box = await scenario({ script: [], window: 32_768, model: { contextWindow: 32_768 } });

    expectFailed(await box.run([], { input: "word ".repeat(MB) }), "context_overflow", /32,?768/);
  });
});

test.for(["--session", "--fork", "--continue"])(
  "a session over 500 MB is refused by %s, and left alone",
  async (flag) => {
    const box = await scenario({ script: [] });
    const header = { type: "session", version: 3, id: "big", timestamp: new Date().toISOString(), cwd: box.work };
    const file = sparse(box, join(box.sessions, "big.jsonl"), 501 * MB, `${JSON.stringify(header)}\n`);

    expectRefused(await box.run([flag, ...(flag === "--continue" ? [] : [file]), TASK]), file, "500 MB");
    expect(statSync(file).size).toBe(501 * MB);
  },
);

describe("a reply", () => {
  const pouring = (text) => (response) => {
    openStream(response);
    pour(response, text);
  };

  test.for([
    ["text", pouring(textChunk(sample("prose", 60_000)))],
    ["one line", pouring("again ".repeat(10_000))],
  ])("of endless %s is given up past 8 MB, and asked for again", async ([, endless]) => {
    const box = await scenario({ script: [endless] });
    const run = await box.run(["--updates", "none", TASK]);

    expectCompleted(run);
    expect(run.events.filter((event) => /8 MB/.test(event.errorMessage ?? event.message))).toHaveLength(1);
    expect(box.server.requests.map((request) => request.promptTokens < 10_000)).toEqual([true, true]);
  });

  test("is measured by what it says, not by the stream's framing", async () => {
    // 100,000 one-token deltas, which a long reasoning reply reaches, are over 8 MB on the wire.
    const box = await scenario({
      script: [{ thinking: sample("prose", 400_000), text: "done", deltaSize: 4 }],
      model: { contextWindow: 262_144 },
    });
    const run = await box.run();

    expectCompleted(run);
    expect(box.server.requests).toHaveLength(1);
  });

  test("that writes a file of 1 MB is whole", async () => {
    const content = "a line of a big file\n".repeat(50_000);
    const box = await scenario({ script: [call("write", { path: "big.txt", content })] });

    expectCompleted(await box.run());
    expect(box.read("big.txt") === content).toBe(true);
  });
});

test("edit refuses a file over 256 MB, which read pages through", async () => {
  const box = await scenario({
    script: [
      call("read", { path: "huge.log", limit: 1 }),
      call("edit", { path: "huge.log", edits: [{ oldText: "text", newText: "word" }] }),
    ],
  });
  sparse(box, "huge.log", 257 * MB);
  const run = await box.run();

  expectCompleted(run);
  const refused = { isError: true, text: expect.stringContaining("256 MB") };
  expect(run.results).toEqual([{ isError: false, text: expect.stringMatching(/^text\n/) }, refused]);
});
