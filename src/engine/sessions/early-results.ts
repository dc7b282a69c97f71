/**
 * pi saves the results of a reply's calls together, once the last has ended. A result that has to wait for that is
 * saved at once as a custom entry, which becomes a message only if the run is killed in the meantime.
 */

import { NO_RESULT, RESULT_ENTRY, savedData } from "../../shapes/saved.ts";
import type { AgentEvent, AgentMessage, ToolCall, ToolResultMessage } from "../../shapes/types.ts";
import type { Session, SessionLog } from "../pi.ts";

const callsOf = (message: AgentMessage): ToolCall[] =>
  message.role === "assistant" ? message.content.filter((block) => block.type === "toolCall") : [];

const noResultFor = ({ id, name }: ToolCall): ToolResultMessage => ({
  role: "toolResult",
  toolCallId: id,
  toolName: name,
  content: [{ type: "text", text: NO_RESULT }],
  isError: true,
  timestamp: Date.now(),
});

/** The function that this returns takes each event of the loop before the extensions do. */
export function savingEarly(session: Session): (event: AgentEvent) => void {
  let running = 0;
  const unsaved = new Set<string>();
  session.subscribe((event) => {
    if (event.type === "message_end" && event.message.role === "toolResult") unsaved.delete(event.message.toolCallId);
  });
  return (event) => {
    if (event.type === "message_end" && event.message.role === "assistant") running = callsOf(event.message).length;
    if (event.type !== "tool_execution_end" || !session.sessionFile) return;
    const { toolCallId, toolName, isError, result } = event;
    const save = (): void => {
      if (!unsaved.has(toolCallId)) return;
      const { content, details } = result;
      const message = { role: "toolResult", toolCallId, toolName, content, details, isError, timestamp: Date.now() };
      session.sessionManager.appendCustomEntry(RESULT_ENTRY, message);
    };
    unsaved.add(toolCallId);
    if (--running > 0) save();
    // The last to end waits for nothing but a slow handler.
    else setImmediate(save);
  };
}

/** Gives the last reply the results that a killed run had saved early. True where there were any. */
export function restoreEarlyResults(log: SessionLog): boolean {
  const branch = log.getBranch();
  const replyAt = branch.findLastIndex((entry) => entry.type === "message" && entry.message.role !== "toolResult");
  const [reply, since] = [branch[replyAt], branch.slice(replyAt + 1)];
  if (reply?.type !== "message" || since.some(({ type }) => /^(custom_message|compaction)$/.test(type))) return false;
  const early = since.flatMap((entry) => savedData<ToolResultMessage>(entry, RESULT_ENTRY) ?? []);
  const open = callsOf(reply.message).slice(since.filter(({ type }) => type === "message").length);
  const results = open.map(({ id }) => early.find(({ toolCallId }) => toolCallId === id));
  if (!results.some(Boolean)) return false;
  // pi would answer an unfinished call after all the others, and some APIs match a result with its call by their order.
  for (const [at, call] of open.entries()) log.appendMessage(results[at] ?? noResultFor(call));
  return true;
}
