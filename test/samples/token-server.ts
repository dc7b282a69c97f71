/**
 * A scripted server that streams token ids and log-probabilities as the source of vLLM's and SGLang's chat endpoints
 * does. `sent` has what it sent for each reply, and GET /sent lists the same.
 */
import { argumentText, renderPrompt, sse } from "../../scripts/scripted/chat.ts";
import { SCRIPTED_SUMMARY, sendJson, startScriptedServer } from "../../scripts/scripted/server.ts";

const SGLANG_REFUSAL = {
  object: "error",
  message:
    "return_token_ids is not supported with streaming on /v1/chat/completions. " +
    "Please set stream=false when using return_token_ids=true.",
  type: "BadRequestError",
  code: 400,
};

/** Not a real tokenizer: each word, and each mark, gets the next free number. */
function wordNumbers() {
  const known = new Map();
  const idOf = (word) => known.get(word) ?? known.set(word, known.size).get(word);
  return (text) => (text.match(/ ?\w+|\W/g) ?? []).map(idOf);
}

/** What the model writes, each piece with the delta that the server's parsers make of it. Markup makes none. */
function piecesOf({ thinking, text, calls = [], finish }, number) {
  const ofCall = (call, index) => [
    [`<tool_call>\n{"name": "${call.name}", "arguments": `, {}],
    [
      argumentText(call),
      {
        tool_calls: [
          {
            index,
            id: `call_${number}_${index}`,
            type: "function",
            function: { name: call.name, arguments: argumentText(call) },
          },
        ],
      },
    ],
    ["}\n</tool_call>", {}],
  ];
  return [
    ...(thinking ? [[thinking, { reasoning_content: thinking }]] : []),
    ...(text ? [[text, { content: text }]] : []),
    ...calls.flatMap(ofCall),
    ...(finish === "length" ? [] : [["<|im_end|>", { content: "" }]]),
  ];
}

/**
 * An answer of the script may have a `fault`: "drops markup" skips the chunks that have no delta, as vLLM did around
 * calls; "no logprobs"; "no usage"; and "closes" ends the stream just after the finish reason.
 */
export async function startTokenServer({ script, dialect = "vllm", encode = wordNumbers(), window }) {
  const sent = [];
  const promptOf = (body) => [...renderPrompt(body), "<|im_start|>assistant\n"].flatMap(encode);

  function stream(response, { body, isSummary }, answer) {
    const number = server.requests.length;
    const [asksVllm, asksSglang] = [body.return_token_ids, dialect === "sglang" && body.return_output_ids_in_sglext];
    const chunk = (choice, more) =>
      sse({ id: `chatcmpl-${number}`, choices: choice ? [{ index: 0, finish_reason: null, ...choice }] : [], ...more });
    const turn = { id: `chatcmpl-${number}`, isSummary, prompt: promptOf(body), completion: [], logprobs: [] };
    sent.push(turn);

    let text = chunk(
      { delta: { role: "assistant", content: "" }, logprobs: null },
      { prompt_token_ids: asksVllm ? turn.prompt : null },
    );
    for (const [words, delta] of piecesOf(answer, number)) {
      const ids = encode(words);
      const logprobs = ids.map((id, at) => -(((id + at + number) % 97) + 1) / 37);
      turn.completion.push(...ids);
      turn.logprobs.push(...logprobs);
      if (answer.fault === "drops markup" && Object.keys(delta).length === 0) continue;
      const content = logprobs.map((logprob) => ({ token: "", logprob, bytes: [], top_logprobs: [] }));
      const hasLogprobs = body.logprobs && answer.fault !== "no logprobs";
      text += chunk({ delta, logprobs: hasLogprobs ? { content } : null, token_ids: asksVllm ? ids : null });
    }
    text += chunk({ delta: {}, finish_reason: answer.finish ?? (answer.calls ? "tool_calls" : "stop") });
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (answer.fault === "closes") return response.end(text);

    const sglext = { input_ids: body.return_input_ids_in_sglext && turn.prompt, output_ids: [turn.completion] };
    if (asksSglang) text += chunk(undefined, { sglext });
    const [prompt_tokens, completion_tokens] = [turn.prompt.length, turn.completion.length];
    const usage = { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
    response.end(`${text}${answer.fault === "no usage" ? "" : chunk(undefined, { usage })}data: [DONE]\n\n`);
  }

  function answering(next) {
    return (request) => {
      if (dialect === "sglang" && request.body.return_token_ids) return { status: 400, body: SGLANG_REFUSAL };
      const answer = next(request);
      return typeof answer === "function" || answer.status ? answer : (response) => stream(response, request, answer);
    };
  }

  const server = await startScriptedServer({
    script: answering(Array.isArray(script) ? () => script.shift() ?? { text: "Done." } : script),
    summary: answering(() => ({ text: SCRIPTED_SUMMARY })),
    window,
    pages: {
      "/sent": (response) => sendJson(response, { status: 200, body: sent }),
      "/requests": (response) => sendJson(response, { status: 200, body: server.requests }),
    },
  });
  return { ...server, sent };
}
