/** What pi itself makes of a session's entries, for a request that is rebuilt without a run. */
import type { SavedSetup } from "../../shapes/saved.ts";
import type { AgentMessage, Context, Message, SessionEntry } from "../../shapes/types.ts";

export interface SavedHistory {
  /** As a port's `history` has them. */
  messages: AgentMessage[];
  entries: SessionEntry[];
  /** Undefined where the session has no system message. */
  preamble: Pick<Context, "systemPrompt" | "tools"> | undefined;
}

export interface HistoryReader {
  read(branch: SessionEntry[]): SavedHistory;
  toLlm(messages: AgentMessage[]): Message[];
  /** What every provider does first: it answers calls that have no result, and drops what the model cannot take. */
  fitTo(messages: Message[], model: SavedSetup["model"]): Message[];
  /** The `messages` of a request for a chat completion. */
  toChat(context: Context, model: SavedSetup["model"]): Promise<object[]>;
}
