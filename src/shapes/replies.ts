/** Replies that no provider wrote: the blank, the failed and the aborted one. */
import type { AgentMessage, Api, AssistantMessage, AssistantMessageEvent, Model } from "./types.ts";
import { noUsage } from "./usage.ts";

export function blankReply({ api, provider, id }: Model<Api>): AssistantMessage {
  const usage = noUsage();
  return { role: "assistant", content: [], api, provider, model: id, usage, stopReason: "stop", timestamp: Date.now() };
}

export const failedReply = (reply: AssistantMessage, errorMessage: string): AssistantMessage => ({
  ...reply,
  stopReason: "error",
  errorMessage,
});

export const abortedReply = (reply: AssistantMessage): AssistantMessage => ({
  ...reply,
  stopReason: "aborted",
  errorMessage: "Request was aborted",
});

/** Whether the message is a reply that ended in an error or an abort. Providers leave those out of a request. */
export const hasFailed = (message: AgentMessage): boolean =>
  message.role === "assistant" && (message.stopReason === "error" || message.stopReason === "aborted");

/** The event with which a stream ends in this reply. */
export const finalEvent = (message: AssistantMessage): AssistantMessageEvent =>
  message.stopReason === "error" || message.stopReason === "aborted"
    ? { type: "error", reason: message.stopReason, error: message }
    : { type: "done", reason: message.stopReason, message };
