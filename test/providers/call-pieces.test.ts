/** Whatever a server does to the pieces of a reply, pi is handed the reply that the model wrote. */
import { expect, test } from "vitest";
import { between, pick, seeded } from "../../scripts/scripted/samples.ts";
import { read } from "../../src/engine/patched/chat-replies.ts";
import { readServerEvents } from "../../src/engine/patched/request-speed.ts";

const chunksOf = (deltas) => deltas.map((delta) => ({ choices: [{ delta }] }));

/** Joins the pieces by their index, as pi does. */
async function callsFrom(pieces) {
  const calls = [];
  for await (const { choices } of read(chunksOf(pieces.map((piece) => ({ tool_calls: [piece] }))), { content: [] })) {
    const [{ index, function: part }] = choices[0].delta.tool_calls;
    calls[index] = { name: calls[index]?.name ?? part.name, text: (calls[index]?.text ?? "") + part.arguments };
  }
  return calls.map(({ name, text }) => ({ name, args: JSON.parse(text || "{}") }));
}

/** The index of a call's first piece, and of its others. */
const INDEXES = [(at) => [at, at], () => [0, 0], () => [undefined, undefined], (at) => [at + 10, at], (at) => [0, at]];
/** Each has pieces that look like arguments by themselves. */
const ARGUMENTS = [{}, { a: {} }, { a: { a: {} } }, { command: "find . -exec rm {} +" }, { a: [{ a: 1 }, { a: 1 }] }];

function piecesOf(random, { name, args }, at, [first, later]) {
  const text = JSON.stringify(args);
  const texts = [];
  for (let from = 0; from < text.length; from += texts.at(-1).length) {
    texts.push(text.slice(from, from + between(random, 1, 9)));
  }
  if (random() < 0.3) texts.push(JSON.stringify(args, null, 1));
  return [
    { index: first, id: `call_${at}`, function: { name, arguments: pick(random, ["", "{}"]) } },
    ...texts.map((piece) => ({ index: later, function: { arguments: piece } })),
  ];
}

test("calls survive any indexes, an opening {} and arguments that are sent again", async () => {
  for (let seed = 0; seed < 1000; seed++) {
    const random = seeded(seed);
    const indexes = pick(random, INDEXES);
    const calls = Array.from({ length: between(random, 1, 4) }, () => ({
      name: pick(random, ["bash", "read"]),
      args: pick(random, ARGUMENTS),
    }));
    const pieces = calls.flatMap((call, at) => piecesOf(random, call, at, indexes(at)));

    expect(await callsFrom(pieces), `seed ${seed}`).toEqual(calls);
  }
});

test("interleaved calls stay apart, and of two different sets of arguments neither is chosen", async () => {
  const piece = (index, text, name) => ({ index, function: { name, arguments: text } });
  const interleaved = [piece(0, "", "a"), piece(1, '{"b"', "b"), piece(0, '{"a":1}'), piece(1, ":2}")];

  expect(await callsFrom(interleaved)).toEqual([
    { name: "a", args: { a: 1 } },
    { name: "b", args: { b: 2 } },
  ]);
  await expect(callsFrom([piece(0, '{"a":1}', "a"), piece(0, '{"a":2}')])).rejects.toThrow(SyntaxError);
});

test.for([
  ["is not trusted while the reply goes on", [{ content: "a" }, { content: "b" }], undefined],
  ["holds where only usage follows", [{ content: "a" }, {}], "stop"],
])("a finish reason %s", async ([, deltas, meanwhile]) => {
  const reply = { content: [] };
  const chunks = read(chunksOf([...deltas, {}]), reply);
  await chunks.next();
  reply.rawStopReason = "stop";
  await chunks.next();
  await chunks.next();
  expect(reply.rawStopReason).toBe(meanwhile);

  await chunks.next();
  expect(reply.rawStopReason).toBe("stop");
});

test.for([
  ['data:\n\ndata: {"a":1}\n\ndata: \r\n\r\n', ['{"a":1}']],
  ['data: {"a":1}\n\ndata: {"a":2}', ['{"a":1}', '{"a":2}']],
  ['data: {"a":1}\n\ndata: {"a":', ['{"a":1}']],
])("the events in %j", async ([text, expected]) => {
  const found = [];
  for await (const { data } of readServerEvents([Buffer.from(text)])) found.push(data);

  expect(found).toEqual(expected);
});

test("a call with no arguments keeps its {}, whatever follows it", async () => {
  const blank = () => ({ tool_calls: [{ index: 0, id: "a", function: { name: "ls", arguments: "{}" } }] });
  const another = { tool_calls: [{ index: 1, id: "b", function: { name: "ls", arguments: '{"a":1}' } }] };

  for (const rest of [[], [{}], [{ content: "Done." }], [another]]) {
    const found = [];
    for await (const chunk of read(chunksOf([blank(), ...structuredClone(rest)]), { content: [] })) found.push(chunk);
    expect(found).toEqual(chunksOf([blank(), ...rest]));
  }
});
