import { expect, test } from "vitest";
import { expectCompleted } from "../faults/support/endings.ts";
import { scenario, TASK } from "../support/sandbox.ts";

test("a run on chat completions does without Node's fetch, and trims a key as that would", async () => {
  const box = await scenario({ script: [] });
  const listing = box.write(
    "list.cjs",
    'process.on("exit", () => require("fs").writeFileSync("loaded", process.moduleLoadList.join()));',
  );
  const run = await box.run(["--api-key", "sk-from-a-file\r\n", TASK], { env: { NODE_OPTIONS: `-r ${listing}` } });

  expectCompleted(run);
  expect(box.server.requests[0].headers.authorization).toBe("Bearer sk-from-a-file");
  expect(box.read("loaded")).toContain("NativeModule http");
  expect(box.read("loaded")).not.toContain("undici");
});

test("an extension that wraps fetch gets Node's own Headers and a text body", async () => {
  const box = await scenario({ script: [] });
  const wrapping = box.extension(`
    const inner = globalThis.fetch;
    globalThis.fetch = (input, init: any) => {
      init.headers.set("x-seen", \`\${init.headers instanceof Headers} \${typeof init.body}\`);
      return inner(input, init);
    };`);

  expectCompleted(await box.run([...wrapping, TASK]));
  expect(box.server.requests[0].headers["x-seen"]).toBe("true string");
});
