/** A sample of documented.ts through the built file, in each API's own form and through its real SDK. */
import { expect, test } from "vitest";
import { sse } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { interventions } from "../faults/support/endings.ts";
import { anthropic } from "../providers/apis/anthropic.ts";
import { bedrock, frame } from "../providers/apis/bedrock.ts";
import { mistral, openAiCompletions } from "../providers/apis/chat.ts";
import { gemini, vertex } from "../providers/apis/gemini.ts";
import { azure, openAiResponses } from "../providers/apis/responses.ts";
import { namedEvent } from "../providers/apis/wire.ts";
import { providerScenario } from "../providers/provider.ts";
import { anthropicStream, closed, geminiStream, opened, responsesStream } from "../providers/streams.ts";
import { call } from "../support/sandbox.ts";
import { bodyOf, FINISH, ROWS, STREAM } from "./documented.ts";
import { lastStatus, PIXEL } from "./support.ts";

const APIS = {
  chat: openAiCompletions,
  responses: openAiResponses,
  azure,
  anthropic,
  gemini,
  vertex,
  bedrock,
  mistral,
};
const text = "Some words.";
const MESSAGE = { type: "message", id: "msg", role: "assistant", content: [] };

const chatFinishing = (finish_reason) => ({
  frames: [
    sse({ id: "chat", model: "model", choices: [{ index: 0, delta: { content: text }, finish_reason }] }),
    "data: [DONE]\n\n",
  ],
});

const FINISHING = {
  chat: chatFinishing,
  mistral: chatFinishing,
  anthropic: (reason) => anthropicStream([[{ type: "text" }, { type: "text_delta", text }]], { reason }),
  gemini: (reason) => geminiStream([{ text }], reason),
  responses(reason) {
    const { frames } = responsesStream([
      opened(MESSAGE, 0),
      closed({ ...MESSAGE, content: [{ type: "output_text", text }] }, 0),
    ]);
    const response = { status: "incomplete", incomplete_details: { reason } };
    return { frames: frames.with(-1, namedEvent({ type: "response.incomplete", response })) };
  },
  bedrock: (stopReason) => ({
    frames: [
      frame("messageStart", { role: "assistant" }),
      frame("contentBlockDelta", { contentBlockIndex: 0, delta: { text } }),
      frame("contentBlockStop", { contentBlockIndex: 0 }),
      frame("messageStop", { stopReason }),
    ],
  }),
};

const ERROR_EVENT = {
  chat: (body) => sse(body),
  anthropic: (body) => namedEvent(body),
  responses: ({ error }) => namedEvent({ type: "response.failed", response: { status: "failed", error } }),
  bedrock: (body, { code }) => frame(code[0].toLowerCase() + code.slice(1), body, "exception"),
};

function stepOf(row) {
  const { api, status, words, fields } = row;
  if (status === FINISH) return FINISHING[api](words);
  if (status === STREAM) return { frames: [ERROR_EVENT[api](bodyOf(row), fields)] };
  return { status, body: bodyOf(row), headers: api === "bedrock" ? { "x-amzn-errortype": fields.code } : {} };
}

/** The row answers the second request, once. The history then holds a long result and an image. */
async function meet(row) {
  const calls = ["notes.txt", "plot.png"].flatMap((path) => call("read", { path }).calls);
  const model = { input: ["text", "image"], contextWindow: 200_000, maxTokens: 9000 };
  const box = await providerScenario({ api: APIS[row.api], script: [{ calls }, stepOf(row)], model });
  box.write("notes.txt", sample("prose", 12_000));
  box.write("plot.png", PIXEL);
  const run = await box.run();
  const [, refused, next] = box.server.requests.filter(({ isSummary }) => !isSummary);
  return { run, refused, next };
}

const completed = (totals = {}) => ({ outcome: "completed", totals: { retries: 0, nudges: 0, repairs: 0, ...totals } });

const CHECKS = {
  answer({ run, next }) {
    expect(run.settled).toMatchObject(completed());
    expect(next).toBeUndefined();
  },
  nudge: ({ run }) => expect(run.settled).toMatchObject(completed({ nudges: 1 })),
  retry({ run, refused, next }) {
    expect(run.settled).toMatchObject(completed({ retries: 1 }));
    expect(next.body).toEqual(refused.body);
  },
  diagnose({ run }) {
    expect(run.settled).toMatchObject(completed());
    expect(interventions(run, "diagnosis")).toHaveLength(1);
  },
  repair({ run, refused, next }) {
    expect(run.settled).toMatchObject(completed({ repairs: 1 }));
    expect([refused, next].map(({ text }) => text.includes(PIXEL.toString("base64")))).toEqual([true, false]);
  },
  cut({ run, refused, next }, { window, replyLimit }) {
    expect(run.settled).toMatchObject({ outcome: "completed", totals: { retries: 0, experiments: 0 } });
    if (replyLimit) expect(lastStatus(run).beliefs.replyLimit.value).toBe(replyLimit);
    else if (window) expect(lastStatus(run).window).toBe(window);
    else expect(next.tokens).toBeLessThan(refused.tokens);
  },
  end({ run, next }, { failure, blame }) {
    expect(run.settled).toMatchObject({ outcome: "failed", failure, blame });
    expect(run.settled.cause, "it says what to do").toMatch(/; \w/);
    expect(next).toBeUndefined();
  },
};

/** The others need a request of a certain shape or a refusal that repeats, and have tests of their own. */
const fitsOneScript = ({ follows: { objection = "image", kind = "" } }) =>
  objection === "image" && !/bytes|rate|pool/.test(kind);

/** One error for each API, form and consequence. pi reads finish reasons itself, so those are by vendor too. */
const groupOf = ({ vendor, api, status, follows }) =>
  [api, status === FINISH ? vendor : status === STREAM, follows.next].join();
const SAMPLE = new Map(ROWS.filter(fitsOneScript).map((row) => [groupOf(row), row]));

test.for([...SAMPLE.values()].map((row) => [`${row.api}, ${row.name}`, row]))("%s", async ([, row]) => {
  CHECKS[row.follows.next](await meet(row), row.follows);
});
