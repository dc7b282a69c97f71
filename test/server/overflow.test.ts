import { expect, test } from "vitest";
import { Evidence } from "../../src/turn/remedies/experiments.ts";
import { readError as read } from "./verdicts.ts";

test("words about size do not count at a status that blames the key", () => {
  const failure = read(401, "maximum context length is 8192 tokens");
  expect(failure).toMatchObject({ kind: "fatal", failureClass: "authentication" });
});

test.each([
  "The conversation is too long for this model.",
  "Context window of 16,384 tokens exceeded",
  "Invalid 'messages[3].name': string too long",
  "No throughput is provisioned for this model",
  "The vector store is busy",
  "x is not a valid model identifier",
  "reasoning_effort: Extra inputs are not permitted",
])("words that we do not know give no figure and no objection: %s", (message) => {
  const { kind, overflow, objection } = read(400, message);
  expect({ kind, overflow, objection }).toEqual({ kind: "unexplained", overflow: undefined, objection: undefined });
});

test("the chance that failures spared only the controls is Fisher's", () => {
  const evidence = new Evidence(17);
  for (let n = 0; n < 8; n++) evidence.addControl(true);
  expect(1 / evidence.chance).toBeCloseTo(1_081_575, 2);
  expect(evidence.rulesOutChance).toBe(true);
  evidence.addControl(false);
  expect(1 / evidence.chance).toBeCloseTo(1_562_275 / 9, 2);
  expect(evidence.rulesOutChance).toBe(false);
});

test("a known wording that the server only quotes from the request does not count", () => {
  const content = `${"An old log says: ".repeat(40)} prompt is too long: 9100 tokens > 8192 maximum`;

  expect(read(400, `Invalid input: ${content}`, {}, [{ role: "user", content }]).kind).toBe("unexplained");
});
