/** Samples of a run of Granite on llama.cpp, read with Hugging Face's own libraries. */
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { sample } from "../../scripts/scripted/samples.ts";
import { ENGINE, jsonLines, ROOT } from "../support/sandbox.ts";
import { startRecorder } from "./recorder.ts";
import { provide, startGranite } from "./servers.ts";
import { isSummaryRequest, onServer } from "./support.ts";

beforeAll(() => provide("llama.cpp", "granite", "trainer"));

test("the model's own template gives each turn of the samples the prompt that the server counted", async () => {
  const server = await startGranite(2048);
  const { url, exchanges } = await startRecorder(server.url);
  const box = onServer(url);
  for (const [seed, name] of ["a.txt", "b.txt"].entries()) box.write(name, sample("prose", 10_000, seed));
  const limits = ["--tools", "read", "--max-turns", "4", "--compact-at-tokens", "750"];
  const prompts = ["Read the file a.txt.", "Read the file b.txt."];
  const run = await box.run({ temperature: 0, max_tokens: 60 }, [...limits, "--session-dir", box.sessions, ...prompts]);
  const { turns, prunes, compactions } = run.settled.totals;
  expect(prunes + compactions).toBeGreaterThan(0);

  expect(await box.exec(["--report", box.sessions, "--samples", "samples.jsonl"])).toMatchObject({ code: 0 });
  const cache = join(ROOT, ".cache/llama");
  const args = [join(ROOT, "test/real/count-prompts.py"), "samples.jsonl", join(cache, "download/granite")];
  const options = { cwd: box.work, env: { HOME: box.home, HF_HUB_OFFLINE: "1" } };
  const made = JSON.parse((await promisify(execFile)(join(cache, "trainer/bin/python"), args, options)).stdout);

  const kept = new Set(
    run.of("message_end").flatMap(({ message }) => (message.stopReason === "error" ? [] : message.responseId)),
  );
  const answered = exchanges.filter((exchange) => !isSummaryRequest(exchange) && kept.has(exchange.chunks[0].id));
  const counted = [];
  for (const { request, chunks } of answered) {
    const rendered = await fetch(`${server.url}/apply-template`, { method: "POST", body: JSON.stringify(request) });
    counted.push({ text: (await rendered.json()).prompt, tokens: chunks.at(-1).usage.prompt_tokens });
  }
  const samples = jsonLines(box.read("samples.jsonl")).length;
  process.stdout.write(
    `${ENGINE}: ${turns} turns, ${prunes} prunes, ${compactions} compactions, ${samples} samples. ` +
      `The server counted ${counted.map(({ tokens }) => tokens)}, the template ${made.map(({ tokens }) => tokens)}.\n`,
  );
  expect(samples).toBeGreaterThan(1);
  // A reply that is cut off and then continued is two messages in one turn.
  expect(made.length).toBeGreaterThanOrEqual(turns);
  expect(made).toEqual(counted);
});
