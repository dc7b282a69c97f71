/** The ways in which a reply goes wrong, by kind. The fault tests take them one by one; the chaos test mixes them. */
import { sse } from "../../../scripts/scripted/chat.ts";

export const httpError = (status, message, headers = {}) => ({ status, body: { error: { message } }, headers });

const errorInStream = (error) => ({ text: "Let me", ending: (response) => response.end(sse({ error })) });

export const openStream = (response) => response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();

export function repeatUntilClosed(response, text, everyMs = 50) {
  const timer = setInterval(() => response.write(text), everyMs);
  response.on("close", () => clearInterval(timer));
}

export const textChunk = (content) => sse({ choices: [{ index: 0, delta: { content }, finish_reason: null }] });

/** A second try cures each of these. */
export const PASSING_FAULTS = {
  "no finish reason before [DONE]": { text: "Half an ans", finish: null },
  "a stream that just ends": { text: "Half an ans", ending: (response) => response.end() },
  "a stream that ends inside a chunk": { text: "Half", ending: (response) => response.end('data: {"choices":[{"del') },
  "a chunk that is not JSON": { text: "Half", ending: (response) => response.end("data: {oops\n\n") },
  "a socket reset in mid-reply": { text: "Half an ans", ending: (response) => response.destroy() },
  "a socket reset before the headers": (response) => response.destroy(),
  "a 200 with no body": (response) => response.end(),
  "a 500 inside the stream": errorInStream({ code: 500, message: "Failed to parse input at pos 12" }),
  "a 500 inside the stream whose text holds 401": errorInStream({ code: 500, message: "Failed to parse at pos 401" }),
  "an error inside the stream with no code": errorInStream({ type: "server_error", message: "The worker went away" }),
  "a full slot pool": errorInStream({ code: 500, message: "Context size has been exceeded." }),
  "finish reason abort": { text: "Half an ans", finish: "abort" },
  "finish reason error": { text: "Half an ans", finish: "error" },
  "a 408": httpError(408, "Too slow"),
  "a 424 from Bedrock": httpError(424, "The model produced an error"),
  "a 498 from Groq": httpError(498, "Flex tier capacity exceeded"),
  "a 429": httpError(429, "Too many tokens, please wait before trying again."),
  "a 500 whose text holds 400": httpError(500, "Slot 400 is invalid"),
  "a 502 page from a proxy": { status: 502, body: "<h1>Bad Gateway</h1>", headers: { "content-type": "text/html" } },
  "a 503 while the model loads": httpError(503, "Loading model"),
  "a 504 with no body": { status: 504 },
  "a 529": httpError(529, "Busy"),
};

export const STALLS = {
  "no headers": () => {},
  "headers and nothing more": openStream,
  "only ping comments": (response) => {
    openStream(response);
    repeatUntilClosed(response, ": ping\n\n");
  },
  "silence in mid-reply": { text: "Half an ans", ending: () => {} },
  "an error whose body never ends": (response) => response.writeHead(503).write('{"error":'),
};

export const EMPTY_REPLIES = {
  "an empty reply": {},
  "only white space": { text: " \n\n" },
  "tool_calls with no call": { finish: "tool_calls" },
  "an announcement with tool_calls and no call": { text: "I will look at the logs.", finish: "tool_calls" },
  "only reasoning, cut at length": { thinking: "First I should", finish: "length" },
  "only reasoning": { thinking: "First I should look at the logs." },
  "only a think block": { text: "<think>First I should look at the logs.</think>\n\n" },
  "only a think block that is never closed": { text: "\n<thinking>First I should" },
  "only the end of a think block that the template opened": { text: "First I should look.\n</think>\n" },
  "only a think block, cut at length": { text: "[THINK]First I should", finish: "length" },
};

/** Arguments for `write` that pi would mend and run, and so overwrite keep.txt. */
export const BROKEN_ARGUMENTS = {
  "cut inside a string": '{"path":"keep.txt","content":"frag',
  "cut before the last brace": '{"path":"keep.txt","content":"frag"',
  "cut after a comma": '{"path":"keep.txt","content":"frag",',
  "cut inside an escape": '{"path":"keep.txt","content":"frag\\u00',
  "an unescaped quote": '{"path":"keep.txt","content":"say "hello" twice"}',
  "two objects in a row": '{"path":"keep.txt","content":"frag"}{"path":"other.txt","content":"ment"}',
};
