/** pi 1.10.0 writes entries that the engine does not know. A branch shows them in its terms; the file keeps them as they are. */
import { warn } from "../output/streams.ts";
import type { AgentMessage, SessionEntry } from "../shapes/types.ts";

/** Changes what the model is sent of an earlier entry. A null replacement leaves it out. */
interface ContextEdit {
  type: "context_edit";
  targetId: string;
  replacement: { content: unknown } | null;
}

type MessageEntry = Extract<SessionEntry, { type: "message" }>;
type ShellMessage = Extract<AgentMessage, { role: "bashExecution" }> & { fullOutputError?: string };

const WITH_CONTENT = ["user", "assistant", "toolResult", "custom"];

/** The history and the branch are matched by the identity of their messages, so each is translated once. */
const translated = new WeakMap<object, SessionEntry>();

function once(cause: object, translate: () => object): SessionEntry {
  const entry = translated.get(cause) ?? (translate() as SessionEntry);
  translated.set(cause, entry);
  return entry;
}

/** It keeps its id, which a later entry may name. */
function leftOut({ id, parentId, timestamp }: SessionEntry): SessionEntry {
  return { type: "custom", customType: "left_out", id, parentId, timestamp };
}

function withContent(entry: SessionEntry, content: unknown): object {
  if (entry.type === "custom_message") return { ...entry, content };
  if (entry.type !== "message" || !WITH_CONTENT.includes(entry.message.role)) return entry;
  const needsBlocks = typeof content === "string" && ["assistant", "toolResult"].includes(entry.message.role);
  return {
    ...entry,
    message: { ...entry.message, content: needsBlocks ? [{ type: "text", text: content }] : content },
  };
}

/** The engine mentions a cut only where the whole output was saved. */
function withCutNoted(
  entry: MessageEntry,
  message: ShellMessage,
  shellText: (message: ShellMessage) => string,
): object {
  const why = message.fullOutputError ? `. Could not save the full output: ${message.fullOutputError}` : "";
  const content = [{ type: "text", text: `${shellText(message)}\n\n[Output truncated${why}]` }];
  return { ...entry, message: { role: "custom", customType: "bash", content, timestamp: message.timestamp } };
}

function translateMessage(entry: MessageEntry, shellText: (message: ShellMessage) => string): SessionEntry {
  const { message } = entry;
  const { role, content } = message as { role: string; content?: string | unknown[] };
  // These record the prompt and tools, which each run builds anew. Only pi's SDK puts text of its own in one.
  if (role === "system") {
    if (content?.length) warn("the session holds a system message, which is not sent; use --append-system-prompt");
    return leftOut(entry);
  }
  if (message.role === "bashExecution" && message.truncated && !message.fullOutputPath && !message.excludeFromContext) {
    return once(message, () => withCutNoted(entry, message, shellText));
  }
  return content == null && WITH_CONTENT.includes(role) ? once(message, () => withContent(entry, [])) : entry;
}

/** Replaces entries of `branch`, and changes none. `shellText` is how pi shows the model a command that the user ran. */
export function translateBranch(branch: SessionEntry[], shellText: (message: ShellMessage) => string): void {
  const edits = new Map<string, ContextEdit>();
  for (const entry of branch as (SessionEntry | ContextEdit)[]) {
    if (entry.type === "context_edit") edits.set(entry.targetId, entry);
  }
  for (const [index, entry] of branch.entries()) {
    const replacement = edits.get(entry.id)?.replacement;
    if (replacement === null) branch[index] = leftOut(entry);
    else if (replacement) branch[index] = once(replacement, () => withContent(entry, replacement.content));
    else if (entry.type === "message") branch[index] = translateMessage(entry, shellText);
    else if (entry.type === "custom_message" && entry.content == null) branch[index] = { ...entry, content: [] };
  }
}
