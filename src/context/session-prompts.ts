import type { AgentMessage, SessionEntry } from "../shapes/types.ts";

/**
 * The user's messages, also those that a compaction replaced. But a summary by pi 1.10.0, which saves a `systemMessage`
 * with it, stands for them alone until the next one, so that its session resumes with the context that it would build.
 */
export function promptsOf(branch: SessionEntry[], history: AgentMessage[]): AgentMessage[] {
  const compaction = branch.findLast(({ type }) => type === "compaction");
  const messages =
    compaction && "systemMessage" in compaction
      ? history
      : branch.flatMap((entry) => (entry.type === "message" ? entry.message : []));
  return messages.filter(({ role }) => role === "user");
}
