import { expect, test, vi } from "vitest";
import { warn } from "../../src/output/streams.ts";
import { jsonIn } from "../../src/run/job/json-answer.ts";
import { outputSchema } from "../../src/run/job/output-schema.ts";
import { sandbox } from "../support/sandbox.ts";

vi.mock("../../src/output/streams.ts");

const load = (schema) => outputSchema(sandbox().write("schema.json", schema));
const draft = (name) => ({ $schema: `https://json-schema.org/${name}/schema` });
const TUPLE = { items: [{ type: "string" }], additionalItems: false };
const BELOW_3 = { maximum: 3, exclusiveMaximum: true };
const DEFINED = { definitions: { n: { type: "number" } }, items: { $ref: "#/definitions/n" } };

test.for([
  ["2020-12", { ...draft("draft/2020-12"), prefixItems: [{ type: "string" }], items: false }, ["a"], ["a", 1]],
  ["2019-09", { ...draft("draft/2019-09"), dependentRequired: { a: ["b"] } }, { a: 1, b: 1 }, { a: 1 }],
  ["draft 7", { $schema: "http://json-schema.org/draft-07/schema#", ...TUPLE }, ["a"], ["a", 1]],
  ["draft 6", { ...draft("draft-06"), exclusiveMaximum: 3 }, 2, 3],
  ["draft 4", { $schema: "http://json-schema.org/draft-04/schema#", id: "http://example.com/n", ...BELOW_3 }, 2, 3],
  ["an unnamed draft 7", TUPLE, ["a"], [1]],
  ["an unnamed draft 4", BELOW_3, 2, 3],
  ["definitions", { $schema: "http://json-schema.org/schema#", ...DEFINED }, [1], ["a"]],
  ["a format", { type: "string", format: "date" }, "2024-02-29", "2023-02-29"],
  ["cents", { multipleOf: 0.01 }, 19.99, 19.995],
  ["a loose pattern", { pattern: "^a\\_\\-$" }, "a_-", "a"],
  ["a Unicode pattern", { pattern: "^\\p{L}$" }, "é", "1"],
  ["an inherited name", { required: ["constructor"] }, { constructor: 1 }, {}],
  ["OpenAI's wrapper", { name: "n", strict: true, schema: BELOW_3 }, 2, 3],
  ["a response_format", { type: "json_schema", json_schema: { name: "n", description: "d", schema: BELOW_3 } }, 2, 3],
  ["a Responses format", { text: { format: { type: "json_schema", name: "n", schema: BELOW_3 } } }, 2, 3],
  ["a function around it", { type: "function", function: { name: "f", parameters: BELOW_3 } }, 2, 3],
  ["Anthropic's tool around it", { name: "f", input_schema: { ...draft("draft-04"), ...BELOW_3 } }, 2, 3],
  ["a property named schema", { properties: { schema: BELOW_3 } }, { schema: 2 }, { schema: 3 }],
  ["only a reference", { $ref: "#/$defs/n", $defs: { n: { type: "number" } } }, 2, "2"],
  ["a BOM, CRLF and a comment", '\uFEFF{\r\n// why\r\n"type": "null"\r\n}\r\n', null, 0],
])("a schema with %s tells good from bad", ([, schema, good, bad]) => {
  vi.mocked(warn).mockClear();
  const { test: check } = load(schema);

  expect([good, bad].map((value) => check(JSON.stringify(value)).passed)).toEqual([true, false]);
  expect(warn).not.toHaveBeenCalled();
});

test.for([
  ["{", /not valid JSON at line 1/],
  ["", /it is empty/],
  ["[]", /must hold a JSON object/],
  [{ required: "total" }, /required must be array/],
  [{ $ref: "other.json" }, /can't resolve reference other\.json/],
  [{ pattern: "(" }, /Invalid regular expression/],
  [draft("draft-03"), /not one of the drafts/],
  [{ total: 3 }, /would allow any answer.*"total"/],
  [{ name: "n", strict: true }, /would allow any answer/],
  [{ $async: true, type: "string" }, /\$async/],
  [{ description: "x".repeat(2 ** 20) }, /over the limit of 1 MB/],
])("bad schema %# is refused with its cause", ([schema, cause]) => {
  expect(() => load(schema)).toThrow(cause);
});

test("what the validator ignores is named", () => {
  load({ requried: ["a"], properties: { a: { format: "colour" } } });

  expect(warn).toHaveBeenCalledWith(expect.stringContaining('unknown keyword: "requried"'));
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('unknown format "colour"'));
});

test("a schema that only describes allows anything, and a large answer is validated", () => {
  const words = JSON.stringify(Array(50_000).fill("some words"));

  expect(load({ title: "Anything", description: "Any JSON." }).test("42").passed).toBe(true);
  expect(load({ items: { pattern: "^(\\w+\\s?)+$" } }).test(words).passed).toBe(true);
});

test("an answer that is nested past the stack fails the schema, not the run", () => {
  const { output } = load({ items: { $ref: "#" } }).test("[".repeat(100_000) + "]".repeat(100_000));

  expect(output).toContain("could not be validated");
});

test("the errors name the allowed values, and are few", () => {
  const { output } = load({ items: { enum: ["a", "b"] } }).test(JSON.stringify(Array(500).fill("c")));

  expect(output.split("\n")).toHaveLength(21);
  expect(output).toMatch(/^\/0 must be equal to one of the allowed values: \["a","b"\]\n.*and 480 more$/s);
});

test.for([
  [' {"a": 1}\n', '{"a": 1}'],
  ['```json\r\n{"a": 1}\r\n```\r\n', '{"a": 1}'],
  ['Done:\n  ~~~\n["```"]\n  ~~~\nBye.', '["```"]'],
  ["```\n1\n```\nor rather\n```JSON\n2\n```\nafter\n```sh\nnpm test\n```", "2"],
  ["```json\n[1]", "[1]"],
  ['<think>\n```json\n{"a": 0}\n```\n</think>\n\n{"a": 1}', '{"a": 1}'],
  ['<thinking>Hm.</thinking>[THINK]So.[/THINK]\n```json\n["</think>"]\n```', '["</think>"]'],
  ["The template opened this.\n```\n0\n```\n</think>\n1", "1"],
  ['{"a": "<think>b</think>"}', '{"a": "<think>b</think>"}'],
  ["<think>\n```\n0\n```\n</think>I give up.", undefined],
  ["<think>\n```\n0\n```\n", undefined],
  ['The answer is {"a": 1}', undefined],
  ["```\n{a: 1}\n```", undefined],
  ["", undefined],
])("the JSON in %j", ([answer, text]) => {
  expect(jsonIn(answer).text).toBe(text);
});
