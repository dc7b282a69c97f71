/** Granite 4.0 350M on llama.cpp, with its own template and nothing forced. The model may fail; the runner may not. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { ENGINE } from "../support/sandbox.ts";
import { startRecorder } from "./recorder.ts";
import { provide, startGranite } from "./servers.ts";
import { isSummaryRequest, onServer, shownIn } from "./support.ts";

beforeAll(() => provide("llama.cpp", "granite"));

const WINDOW = 2048;
const CODES = ["4817", "9052", "3369"];
const PROMPTS = ["Read the file notes.txt.", "Write the door code to the file code.txt."];

/** A call comes in pieces, which share an index. */
function callsIn({ chunks }) {
  const calls = [];
  for (const piece of chunks.flatMap(({ choices }) => choices[0]?.delta.tool_calls ?? [])) {
    calls[piece.index] ??= { id: piece.id, name: piece.function.name, json: "" };
    calls[piece.index].json += piece.function.arguments ?? "";
  }
  return calls.map(({ id, name, json }) => [id, name, JSON.parse(json)]);
}

/** What the runner owes the model whatever that does, judged by what passed between it and the server. */
function expectFairRun(run, exchanges, turns) {
  expect.soft(["finished", "max_turns"], run.stderr).toContain(run.settled.reason);
  expect.soft(exchanges.filter(({ status }) => status !== 200)).toEqual([]);
  const ran = run.of("tool_execution_start").map(({ toolCallId, toolName, args }) => [toolCallId, toolName, args]);
  expect.soft(ran).toEqual(turns.flatMap(callsIn));
  expect.soft(turns.filter((turn) => !shownIn(turn).includes(PROMPTS[0]))).toEqual([]);
}

/** The requests from the one after the model read the file up to the one that asks for the code. */
function fromReadingToAsking(turns) {
  const readsNotes = ([, name, { path, offset = 1 }]) => name === "read" && path.endsWith("notes.txt") && offset <= 1;
  const readAt = turns.findIndex((turn) => callsIn(turn).some(readsNotes));
  const askedAt = turns.findIndex((turn) => shownIn(turn).includes(PROMPTS[1]));
  return readAt < 0 ? [] : turns.slice(readAt + 1, askedAt + 1);
}

test("the model copies a code out of a file that is longer than the window", async () => {
  const { url, exchanges } = await startRecorder((await startGranite(WINDOW)).url);
  const tries = [];
  for (const [seed, code] of CODES.entries()) {
    const box = onServer(url);
    const fact = `The door code is ${code}.`;
    box.write("notes.txt", `${fact}\n${sample("prose", 10_000, seed)}`);
    const run = await box.run({ temperature: 0.2, seed }, ["--tools", "read,write", "--max-turns", "6", ...PROMPTS]);

    const recorded = exchanges.splice(0);
    const turns = recorded.filter((exchange) => !isSummaryRequest(exchange));
    expectFairRun(run, recorded, turns);
    const between = fromReadingToAsking(turns);
    expect.soft(between.filter((turn) => !shownIn(turn).includes(fact))).toEqual([]);

    const { prunes, compactions } = run.settled.totals;
    const written = existsSync(join(box.work, "code.txt")) ? box.read("code.txt") : "";
    tries.push({ heldCode: between.length > 0, wasCut: prunes + compactions > 0, copied: written.includes(code) });
    const calls = run.of("tool_execution_start").map(({ toolName, args }) => `${toolName} ${JSON.stringify(args)}`);
    process.stdout.write(
      `${ENGINE}, try ${seed + 1}: ${JSON.stringify(tries.at(-1))}; ${run.settled.reason} after ${turns.length} turns, ` +
        `${prunes} prunes and ${compactions} compactions; calls: ${calls.join(", ")}\n`,
    );
  }

  // Without one whole try, the checks above may have had nothing to look at.
  expect(tries).toContainEqual({ heldCode: true, wasCut: true, copied: true });
});
