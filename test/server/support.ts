import { sse, textOf } from "../../scripts/scripted/chat.ts";
import { sample } from "../../scripts/scripted/samples.ts";
import { scenario } from "../support/sandbox.ts";

export const lastStatus = (run) => run.of("context_status").at(-1);
export const textIn = ({ body }) => body.messages.map(textOf).join("\n");
export const resultsIn = ({ body }) => body.messages.filter(({ role }) => role === "tool").map(textOf);

/** Which turn a request asks for, from the newest call in it. So an experiment does not move the script on. */
export function turnOf({ body }) {
  const newest = body.messages.findLast((message) => message.tool_calls)?.tool_calls[0].function.arguments;
  return Number(/(\d+)-\d+\.txt/.exec(newest ?? "")?.[1] ?? -1) + 1;
}

/**
 * A scripted model that reads `files[turn]`, a list of contents, in each turn. `interfere` may answer in its place, and `idOf` name its calls.
 * `answered` holds the latest request that was answered for each turn.
 */
export async function reader(files, interfere = () => undefined, { idOf, ...options } = {}) {
  const answered = [];
  const script = (request) => {
    const turn = turnOf(request);
    const instead = interfere(request, turn);
    if (instead) return instead;
    answered[turn] = request;
    const calls = files[turn]?.map((_content, at) => ({ name: "read", args: { path: `${turn}-${at}.txt` } }));
    if (calls && idOf) return withIds(calls, (at) => idOf(turn, at));
    return calls ? { calls } : { text: "done" };
  };
  const box = await scenario({ script, model: { contextWindow: 262_144 }, ...options });
  for (const [turn, contents] of files.entries()) {
    for (const [at, content] of contents.entries()) box.write(`${turn}-${at}.txt`, content);
  }
  return { ...box, answered };
}

export const proseTurns = (turns, size) => Array.from({ length: turns }, (_, turn) => [sample("prose", size, turn)]);

/** Answers with `reply` the first `times` requests for a turn. */
export function atTurn(wanted, reply, times = 1) {
  let left = times;
  return (_request, turn) => (turn === wanted && left-- > 0 ? reply : undefined);
}

export const UNCUT = { prunes: 0, compactions: 0 };

export const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

export const imagesIn = ({ body }) => JSON.stringify(body.messages).split('"type":"image_url"').length - 1;

export const callIdsIn = ({ body }) => body.messages.flatMap(({ tool_calls = [] }) => tool_calls.map(({ id }) => id));

/** Streams the calls under ids of its own choice. */
export const withIds = (calls, idOf) => (response) => {
  const tool_calls = calls.map(({ name, args }, index) => ({
    index,
    id: idOf(index),
    function: { name, arguments: JSON.stringify(args) },
  }));
  const choices = [{ index: 0, delta: { tool_calls }, finish_reason: "tool_calls" }];
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`${sse({ choices })}data: [DONE]\n\n`);
};
