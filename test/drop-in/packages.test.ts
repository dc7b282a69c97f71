import { join } from "node:path";
import { expect, test } from "vitest";
import { TASK } from "../support/sandbox.ts";
import { expectSameBehaviour, onBoth } from "./oracle.ts";
import { lastRequest, prompts, systemPrompt } from "./requests.ts";

function writePackage(box) {
  box.write("../kit/package.json", { name: "kit", pi: { extensions: ["./index.ts"], prompts: ["./prompts"] } });
  box.write("../kit/prompts/kit.md", "From the kit: $1");
  box.extension('pi.on("before_agent_start", () => ({ systemPrompt: "The kit is loaded." }));', "kit/index.ts");
}

test("a local package is installed, listed, used and removed as in stock pi", async () => {
  const settings = { ours: [], stock: [] };
  const [ours, stock] = await onBoth({ script: [] }, async (box) => {
    const remember = () =>
      settings[box.stock ? "stock" : "ours"].push(JSON.parse(box.read(join(box.agentDir, "settings.json"))));
    writePackage(box);
    await box.exec(["install", "../kit"]);
    remember();
    await box.exec(["list"]);
    await box.run([`/kit "${TASK}"`]);
    await box.exec(["remove", "../kit"]);
    remember();
  });

  expectSameBehaviour(ours, stock);
  expect(settings.ours).toEqual(settings.stock);
  expect(settings.ours.map(({ packages }) => packages.length)).toEqual([1, 0]);
  expect(ours.runs[1].stdout).toContain(join(ours.root, "kit"));
  expect([systemPrompt(lastRequest(ours)), ...prompts(ours)]).toEqual(["The kit is loaded.", `From the kit: ${TASK}`]);
});
