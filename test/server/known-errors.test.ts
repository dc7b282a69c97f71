/** The rules by which errors and finish reasons are read. Each vendor's own are in documented.ts. */
import { describe, expect, test } from "vitest";
import { Retries } from "../../src/server/retries.ts";
import { FAILURES } from "../../src/shapes/failures.ts";
import { readError, readReply, replyWith } from "./verdicts.ts";

const text = (text) => [{ type: "text", text }];
const CALL = [{ type: "toolCall", id: "a", name: "bash", arguments: { command: "ls" } }];
const fatal = (failureClass) => ({ kind: "fatal", failureClass });
const transient = (failureClass) => ({ kind: "transient", failureClass });
const REFUSED = fatal("safety_refusal");
const UNEXPLAINED = { kind: "unexplained" };

test("a code that names a fault of the account is waited out at a 5xx, since a gateway may have other accounts", () => {
  expect(readError(503, "Nein", { code: "model_not_found" })).toMatchObject(transient("overloaded"));
});

test("an error is read by its code, then its words, then its type, then its status", () => {
  const [words, type] = ["prompt is too long: 9100 tokens > 8192 maximum", "rate_limit_error"];

  expect(readError(400, words, { type, code: "insufficient_quota" }).failureClass).toBe("usage_limit");
  expect(readError(400, words, { type }).failureClass).toBe("context_overflow");
  expect(readError(400, "Nein", { type }).failureClass).toBe("rate_limit");
  expect(readError(400, "Nein").failureClass).toBe("bad_request");
});

describe("a refusal on grounds of policy", () => {
  const upstream = JSON.stringify({ error: { code: "cyber_policy", message: "Nein" } });

  test.each([
    ["Nein", { type: "invalid_request_error", code: "misalignment_policy_violation" }],
    ["prompt is too long: 9100 tokens > 8192 maximum", { code: "content_policy_violation" }],
    ["Nein", { code: "image_content_policy_violation" }],
    ["Nein", { innererror: { code: "ResponsibleAIPolicyViolation" } }],
    ["litellm.ContentPolicyViolationError: Nein", {}],
    [`litellm.BadRequestError: OpenAIException - ${upstream}`, {}],
    ["Provider returned error", { metadata: { raw: upstream } }],
    ["Invalid prompt: your prompt was flagged as potentially violating our usage policy.", { code: "invalid_prompt" }],
    ["The response was filtered due to the prompt triggering Azure OpenAI's content management policy.", {}],
    ["The request was rejected because it was considered high risk", {}],
  ])("is final at any status, and in mid-reply: %s %j", (message, fields) => {
    for (const status of [200, 400, 403, 429, 500, 503])
      expect(readError(status, message, fields)).toMatchObject(REFUSED);
    const inReply = readError(200, message, fields, [], text("Let me"));
    expect([inReply.failureClass, inReply.inReply]).toEqual(["safety_refusal", undefined]);
  });

  test.each([
    [503, "The content filter is not available", { code: "content_filter_error" }, "transient"],
    [400, "Unknown parameter: 'safety_identifier'", {}, "unexplained"],
    [400, "Nein", { failed_generation: "content_policy_violation", code: "tool_use_failed" }, "broken-reply"],
  ])("is not a %i that says %s", (status, message, fields, kind) => {
    expect(readError(status, message, fields).kind).toBe(kind);
  });

  test("is not a server that quotes our own request", () => {
    const content = `${"The log says: ".repeat(40)} content_policy_violation, blocked by the content filter`;

    expect(readError(400, `Invalid input: ${content}`, {}, [{ role: "user", content }])).toMatchObject(UNEXPLAINED);
  });

  test.each(["content_filter", "refusal", "SAFETY", "guardrail_intervened", "sensitive", "error.PROHIBITED_CONTENT"])(
    "may be the finish reason %s, even beside a whole call",
    (reason) => {
      expect(readReply(replyWith(text("I")), reason)).toMatchObject(REFUSED);
      expect(readReply(replyWith(CALL, "toolUse"), reason)).toMatchObject(REFUSED);
    },
  );
});

test.each([
  ["error.MALFORMED_FUNCTION_CALL", "error", /malformed/],
  ["stop.MALFORMED_RESPONSE", "stop", /malformed/],
  ["repetition", "error", /ran away/],
  ["pause_turn", "stop", /not over/],
])("the finish reason %s has the model asked again, unless whole calls came", (reason, stopReason, message) => {
  const verdict = readReply(replyWith(text("Now I"), stopReason), reason);

  expect([verdict.kind, verdict.message, verdict.blame]).toEqual([
    "unfinished",
    expect.stringMatching(message),
    undefined,
  ]);
  expect(readReply(replyWith(CALL, "toolUse"), reason).kind).toBe("whole");
});

describe("a call that comes as text", () => {
  const asText = (args) => replyWith(text(`<tool_call>\n{"name": "bash", "arguments": ${args}}\n</tool_call>`));
  const blameFor = (...args) => {
    const { kind, blame = "broken_reply" } = readReply(...args);
    return kind === "unfinished" && FAILURES[blame].blame;
  };

  test("is the server's fault only if it is well formed, and no call of this model has ever been parsed", () => {
    const [good, parsed] = [asText('{"command": "ls"}'), replyWith(CALL, "toolUse")];

    expect(blameFor(good)).toBe("server");
    expect(blameFor(good, "stop", [{ ...parsed, model: "another" }])).toBe("server");
    expect(blameFor(good, "stop", [parsed])).toBe("model");
    expect(blameFor(asText('{"command": "echo "hi""}'))).toBe("model");
    expect(blameFor(replyWith([], "toolUse"), "tool_calls", [parsed])).toBe("model");
  });

  test.each([
    "The parser now handles the <tool_call> tag, and I fixed the write path",
    "The parser now handles the <tool_call> tag, and I fixed the write path (see parse())",
    "The parser now handles <tool_call>, and I fixed the write path for </tool_call>",
    "I made write escape <tool_call> and </tool_call>, so bash prints {}",
    "Mistral's [TOOL_CALLS] marker now reaches bash as [1]",
  ])("is not an answer that speaks of one: %s", (answer) => {
    expect(readReply(replyWith(text(answer))).kind).toBe("whole");
  });

  test.each([
    "Now. <tool_call> write <arg_key>path</arg_key><arg_value>a</arg_value></tool_call>",
    'I will use the <tool_call> tag: <tool_call>{"name": "write", "arguments": {}}</tool_call>',
  ])("is still found in %s", (reply) => {
    expect(readReply(replyWith(text(reply))).kind).toBe("unfinished");
  });
});

test("runs that fail together wait for different times, up to a quarter longer than the back-off", async () => {
  const policy = () => ({ budgetMs: 600_000, baseDelayMs: 2000, maxRetries: 9, maxAskedDelayMs: 60_000 });
  const waits = [];
  for (let run = 0; run < 200; run++) {
    const retries = new Retries(policy, ({ delayMs }) => waits.push(delayMs), AbortSignal.abort());
    await retries.wait(transient("overloaded"), { beliefs: { wasReached: true } }, 0)();
  }

  expect(new Set(waits).size).toBeGreaterThan(50);
  expect(waits.filter((ms) => ms < 2000 || ms > 2500)).toEqual([]);
});
