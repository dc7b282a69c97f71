import { textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { qwenTokens } from "../../scripts/scripted/tokenizer.ts";
import { call, scenario } from "../support/sandbox.ts";

export const countTokens = await qwenTokens();

export const promptText = ({ body }) => body.messages.map(textOf).join("\n");
export const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === "tool").map(textOf);
export const taskRequests = (server) => server.requests.filter(({ isSummary }) => !isSummary);
export const refusals = (server) => server.requests.filter(({ overflowed }) => overflowed);
export const summaries = (server) => server.requests.filter(({ isSummary }) => isSummary);
export const peak = (server) => Math.max(...server.requests.map(({ promptTokens }) => promptTokens));

/** A model that reads one file a turn, and may say `talk` characters each time, which no prune can remove. */
export async function reading({ turns, kind = "logs", size = 4096, talk = 0, ...options }) {
  const files = Array.from({ length: turns }, (_, turn) => sample(kind, size, turn));
  const script = files.map((_, turn) =>
    call("read", { path: `${turn}.txt` }, talk ? { text: sample("prose", talk, turn) } : {}),
  );
  const box = await scenario({ script, countTokens, ...options });
  for (const [turn, content] of files.entries()) box.write(`${turn}.txt`, content);
  return { ...box, files };
}

/** Fills a 16,384 window with the model's own words about every seven turns. */
export const talking = (options = {}) =>
  reading({ turns: 12, size: 100, talk: 8192, window: 16_384, model: { contextWindow: 16_384 }, ...options });

/** Every call is followed at once by exactly its results. */
export function isPaired({ body }) {
  let open = [];
  for (const message of body.messages) {
    if (message.role === "tool" ? open.shift() !== message.tool_call_id : open.length > 0) return false;
    if (message.role === "assistant") open = (message.tool_calls ?? []).map(({ id }) => id);
  }
  return open.length === 0;
}
