/**
 * The scripted model as a process, for the Python tests. It reads its setup from the first line of stdin, prints its
 * address, and lives until stdin closes. GET /requests lists what it was asked and what it counted.
 *
 * `plays` maps a phrase of an instruction to replies, given in order; the last one repeats. "silence" never answers.
 * `summary` replaces the reply to summary requests.
 */
import { once } from "node:events";
import { createInterface } from "node:readline";
import { textOf } from "../../scripts/scripted/chat.ts";
import { sendJson, startScriptedServer } from "../../scripts/scripted/server.ts";
import { qwenTokens } from "../../scripts/scripted/tokenizer.ts";
import { SOLVERS } from "./solvers.ts";

const input = createInterface({ input: process.stdin }).on("close", () => process.exit());
const [setup] = await once(input, "line");
const { plays = {}, summary, window, realTokenizer } = JSON.parse(setup);

function script({ body }) {
  const prompts = body.messages.filter(({ role }) => role === "user").map(textOf);
  const asksFor = (phrase) => prompts.some((prompt) => prompt.includes(phrase));
  const replies = plays[Object.keys(plays).findLast(asksFor)];
  if (replies) {
    const reply = replies.length > 1 ? replies.shift() : replies[0];
    return reply === "silence" ? () => {} : reply;
  }
  const solve = SOLVERS[Object.keys(SOLVERS).find(asksFor)];
  if (!solve) return { text: "I see no task." };
  const newest = body.messages.at(-1);
  return solve(newest.role === "tool" ? textOf(newest) : "");
}

const server = await startScriptedServer({
  script,
  summary: summary ? () => summary : undefined,
  window,
  countTokens: realTokenizer ? await qwenTokens() : undefined,
  pages: { "/requests": (response) => sendJson(response, { status: 200, body: server.requests }) },
});
console.log(server.url);
