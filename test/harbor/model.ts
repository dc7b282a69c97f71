/**
 * The scripted model as a process, for the Python tests. It reads its setup from the first line of stdin, prints its
 * address, and lives until stdin closes. GET /requests lists what it was asked and what it counted.
 *
 * `plays` maps a phrase of an instruction to replies, given in order; the last one repeats. "silence" never answers.
 * "thinks for ever" streams thinking without end, and a reply with `afterSeconds` is held back that long.
 * `summary` replaces the reply to summary requests.
 */
import { once } from "node:events";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { sse, textOf } from "../../scripts/scripted/chat.ts";
import { sendJson, startScriptedServer } from "../../scripts/scripted/server.ts";
import { qwenTokens } from "../../scripts/scripted/tokenizer.ts";
import { SOLVERS } from "./solvers.ts";

const input = createInterface({ input: process.stdin }).on("close", () => process.exit());
const [setup] = await once(input, "line");
const { plays = {}, summary, window, realTokenizer } = JSON.parse(setup);

function thinkForEver(response) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  const thought = sse({ choices: [{ index: 0, delta: { reasoning_content: "Then again. " } }] });
  const timer = setInterval(() => response.write(thought), 200);
  response.on("close", () => clearInterval(timer));
}

const ENDLESS = new Map([
  ["silence", () => {}],
  ["thinks for ever", thinkForEver],
]);

function script({ body }) {
  const prompts = body.messages.filter(({ role }) => role === "user").map(textOf);
  const asksFor = (phrase) => prompts.some((prompt) => prompt.includes(phrase));
  const replies = plays[Object.keys(plays).findLast(asksFor)];
  if (replies) {
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    return ENDLESS.get(reply) ?? sleep(1000 * (reply.afterSeconds ?? 0), reply);
  }
  const solve = SOLVERS[Object.keys(SOLVERS).find(asksFor)];
  if (!solve) return { text: "I see no task." };
  const newest = body.messages.at(-1);
  return solve(newest.role === "tool" ? textOf(newest) : "", body);
}

const server = await startScriptedServer({
  script,
  summary: summary ? () => summary : undefined,
  window,
  countTokens: realTokenizer ? await qwenTokens() : undefined,
  pages: { "/requests": (response) => sendJson(response, { status: 200, body: server.requests }) },
});
console.log(server.url);
