import type { AgentMessage, SessionEntry } from "../shapes/types.ts";

/** Whether a pi that saves its system message with a summary wrote this one itself, with no runner or extension. */
const isStockSummary = (entry: SessionEntry): boolean =>
  entry.type === "compaction" && "systemMessage" in entry && !entry.fromHook && !("method" in Object(entry.details));

/**
 * The user's messages, also those that a compaction replaced. But a stock summary stands for them alone until the next
 * one, so that pi's session resumes with the context that pi would build.
 */
export function promptsOf(branch: SessionEntry[], history: AgentMessage[]): AgentMessage[] {
  const compaction = branch.findLast(({ type }) => type === "compaction");
  const messages =
    compaction && isStockSummary(compaction)
      ? history
      : branch.flatMap((entry) => (entry.type === "message" ? entry.message : []));
  return messages.filter(({ role }) => role === "user");
}
