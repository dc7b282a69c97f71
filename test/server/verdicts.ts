/** Puts what a server sent before the real judge, in process. */

import { classify } from "../../src/server/failure.ts";
import { blankReply, failedReply } from "../../src/shapes/replies.ts";
import { judge } from "../../src/turn/verdict.ts";

const MODEL = { api: "openai-completions", provider: "p", id: "m", baseUrl: "http://127.0.0.1:1/v1" };
const TOOLS = ["bash", "write"].map((name) => ({ name }));

export const replyWith = (content, stopReason = "stop") => ({ ...blankReply(MODEL), content, stopReason });

/** Status 200 is an error inside the stream, which follows `content`. */
export function readError(status, message, fields = {}, messages = [], content = []) {
  const error = { message, ...fields };
  const refusal = { url: `${MODEL.baseUrl}/chat`, status, headers: new Headers(), body: JSON.stringify({ error }) };
  const inStream = status === 200;
  const result = {
    message: failedReply(replyWith(content), inStream ? message : `${status} ${message}`),
    answered: true,
    started: inStream,
    ...(inStream ? { thrown: { error } } : { refusal }),
  };
  return classify(result, { model: MODEL, context: { messages } });
}

export const readReply = (message, finishReason = "stop", messages = []) =>
  judge(
    { message, finishReason, answered: true, started: true, isBuiltIn: true, closedStream: true },
    { model: MODEL, context: { messages, tools: TOOLS } },
  );

export const readResult = (result) => judge({ answered: true, ...result }, { model: MODEL, context: { messages: [] } });
