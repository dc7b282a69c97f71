/** Every row of documented.ts before the real judge. */
import { expect, test } from "vitest";
import { FAILURES } from "../../src/shapes/failures.ts";
import { failedReply } from "../../src/shapes/replies.ts";
import { bodyOf, FINISH, ROWS, STREAM } from "./documented.ts";
import { readReply, readResult, replyWith } from "./verdicts.ts";

/** What pi makes of a finish reason; any other is an error. The slow test shows the same without this stand-in. */
function stopReasonOf({ api, words }) {
  if (/^(stop|STOP|end_turn|stop_sequence|pause_turn)$/.test(words)) return "stop";
  if (/^(tool_calls|function_call|tool_use)$/.test(words)) return "toolUse";
  const isLength = /^(length|max_\w+)$/i.test(words) || (api !== "chat" && words.startsWith("model_"));
  return isLength ? "length" : "error";
}

function readFinish(row) {
  const stopReason = stopReasonOf(row);
  const reply = replyWith([{ type: "text", text: "Some words." }], stopReason);
  const said = row.api === "chat" ? `Provider finish_reason: ${row.words}` : "An unknown error occurred";
  return readReply(stopReason === "error" ? failedReply(reply, said) : reply, row.words);
}

/** As each SDK hands an error on. */
function factsOf(row) {
  const { api, status, words, fields } = row;
  const [body, inStream] = [bodyOf(row), status === STREAM];
  if (api === "bedrock") {
    return [words, { thrown: { name: fields.code, $metadata: inStream ? undefined : { httpStatusCode: status } } }];
  }
  const text = JSON.stringify(body);
  if (!inStream) {
    const refusal = { url: "http://127.0.0.1:1/v1", status, headers: new Headers(), body: text };
    return [`${status} ${api === "chat" && !fields.body ? words : text}`, { refusal }];
  }
  if (api === "responses") return [`${fields.code}: ${words}`];
  return api === "chat" ? [words, { thrown: body }] : [text];
}

function readError(row) {
  const [said, facts] = factsOf(row);
  return readResult({ message: failedReply(replyWith([]), said), started: row.status === STREAM, ...facts });
}

const NEXT = { whole: "answer", unfinished: "nudge", transient: "retry", unexplained: "diagnose", fatal: "end" };

function whatFollows(row) {
  const { kind, failureClass, overflow, objection, fields, mostImages } = (
    row.status === FINISH ? readFinish : readError
  )(row);
  const isCut = kind === "overflow" || overflow?.kind === "over-rate-limit-alone";
  const next = objection ? "repair" : isCut ? "cut" : NEXT[kind];
  return {
    next,
    failure: failureClass,
    blame: FAILURES[failureClass]?.blame,
    objection,
    fields,
    mostImages,
    ...overflow,
  };
}

/** An undefined figure in a row has to be undefined in the verdict too. */
const only = (found, wanted) => Object.fromEntries(Object.keys(wanted).map((key) => [key, found[key]]));

test.each(ROWS.map((row) => [row.name, row]))("%s", (_name, row) => {
  expect(only(whatFollows(row), row.follows), row.source).toEqual(row.follows);
});

const TOO_LARGE = ROWS.filter(({ status, follows }) => status === 400 && follows.next === "cut");

test("words about size count in a stream too", () => {
  for (const row of TOO_LARGE) {
    expect(only(whatFollows({ ...row, status: STREAM, api: "anthropic" }), row.follows), row.name).toEqual(row.follows);
  }
});

test.each([408, 429, 500, 502, 503, 504, 529])("a %i says nothing about size, whatever its words", (status) => {
  for (const row of TOO_LARGE) {
    const { next, kind } = whatFollows({ ...row, status });
    expect({ next, kind }, row.name).toEqual({ next: "retry", kind: undefined });
  }
});

test("a refusal on grounds of policy is final at any status", () => {
  for (const row of ROWS.filter(({ status, follows }) => status !== FINISH && follows.failure === "safety_refusal")) {
    for (const status of [400, 403, 429, 500, 503])
      expect(whatFollows({ ...row, status }), `${status} ${row.name}`).toMatchObject(row.follows);
  }
});
