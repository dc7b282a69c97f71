import { builtinProviders } from "@earendil-works/pi-ai/providers/all";
import { expect, test } from "vitest";
import { parseCommandLine } from "../../src/cli/parse.ts";
import { bash, TASK } from "../support/sandbox.ts";
import { openAiCompletions } from "./apis/chat.ts";
import { providerScenario } from "./provider.ts";

test.each([
  ["--sampling", "{temperature: 0}"],
  ["--sampling", "[1]"],
  ["--sampling", "null"],
  ["--sampling", '{"stream":false}'],
  ["--engine", "2"],
  ["--engine", "0.74.0"],
])("%s %s is a usage error that says what it takes", (flag, value) => {
  expect(() => parseCommandLine([flag, value, TASK], {})).toThrow(
    new RegExp(`^${flag} must be (a JSON object|0\\.73\\.1, )`),
  );
});

test("the keys of all the newer pi's providers are hidden, whichever is in use", async () => {
  const asked = new Set();
  const ctx = { env: async (name) => void asked.add(name), fileExists: async () => false };
  for (const { auth } of builtinProviders()) await auth.apiKey?.resolve({ ctx, signal: new AbortController().signal });
  const names = [...asked].filter((name) => /_(KEY|TOKEN)(_BEDROCK)?$/.test(name));
  const env = Object.fromEntries(names.map((name, at) => [name, `a-secret-of-some-length-${at}`]));
  const box = await providerScenario({ api: openAiCompletions, script: [bash("env")] });
  const [{ text }] = (await box.run([TASK], { env })).results;

  expect(names.length).toBeGreaterThan(20);
  expect(names.filter((name) => !text.includes(`${name}=[redacted]`))).toEqual([]);
});
