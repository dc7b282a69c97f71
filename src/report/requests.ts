/** `--show-request`: what the model was sent at a turn. */
import { type HistoryReader, loadHistoryReader } from "../engine/sessions/saved-history.ts";
import { branchTo, withoutHeader } from "../session/branch.ts";
import { readSessionFacts } from "../session/facts.ts";
import { readHeader } from "../session/find.ts";
import { readSessionFile } from "../session/reader.ts";
import { hasFailed } from "../shapes/replies.ts";
import { savedSetup } from "../shapes/saved.ts";
import type { AssistantMessage, Message, SessionEntry } from "../shapes/types.ts";
import { type RebuiltRequest, rebuildRequest } from "../turn/rebuilt-request.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { withoutKeys } from "./read/fields.ts";
import type { Source } from "./read/find.ts";
import { readResult, TRANSCRIPT } from "./read/harbor.ts";
import { candidateLogs } from "./read/trial.ts";
import { jsonLine, printable } from "./text/escape.ts";
import { counted } from "./text/format.ts";

/** What `--show-request N --mode json` prints. */
export interface ShownRequest extends RebuiltRequest {
  turn: number;
  model: string;
}

interface Reply {
  message: AssistantMessage;
  position: number;
}

/** The fields of a message that reach the model. */
const SENT_FIELDS = ["role", "toolCallId", "toolName", "isError", "content"];

function sessionOf(source: Source): string {
  const logs = candidateLogs(source, readResult(source.path), []).flatMap((candidates) => candidates.slice(-1));
  const sessions = logs.filter((log) => !log.endsWith(`/${TRANSCRIPT}`));
  if (sessions.length > 1)
    throw new UsageError(`${source.name} has several steps. Give one session: ${sessions.join(" ")}`);
  if (!sessions[0] || !readHeader(sessions[0])) {
    throw new UsageError(`--show-request needs a session file, and there is none at ${source.path}`);
  }
  return sessions[0];
}

/** One for each turn, and one more where the session ends in a request that failed. */
function repliesIn(entries: SessionEntry[]): Reply[] {
  const all = entries.flatMap((entry, position) =>
    entry.type === "message" && entry.message.role === "assistant" ? { message: entry.message, position } : [],
  );
  return all.filter((reply) => !hasFailed(reply.message) || reply === all.at(-1));
}

function requestOf(reader: HistoryReader, entries: SessionEntry[], { message, position }: Reply): RebuiltRequest {
  // pi 0.73.1 saves a reply only after its extensions have seen it, and by then a later turn's entries may be in.
  const hasTime = message.timestamp >= Date.parse(entries[0]?.timestamp ?? "");
  const isLater = (entry: SessionEntry): boolean =>
    hasTime && entry.type === "custom" && Date.parse(entry.timestamp) > message.timestamp;
  const asOfThen = (entry: SessionEntry): SessionEntry =>
    isLater(entry) ? ({ ...entry, customType: "" } as SessionEntry) : entry;
  const { provider, api, model: id } = message;
  const setup = savedSetup(entries.slice(0, position).map(asOfThen));
  const branch = branchTo(entries, position).slice(0, -1).map(asOfThen);
  return rebuildRequest(reader, branch, { model: { provider, api, id, input: ["text", "image"] }, ...setup });
}

const sentPartOf = (message: Message): Message =>
  Object.fromEntries(Object.entries(message).filter(([name]) => SENT_FIELDS.includes(name))) as Message;

function withKeysHidden(request: ShownRequest): ShownRequest {
  const json = JSON.stringify(request);
  const hidden = JSON.parse(json, (_name, value) => (typeof value === "string" ? withoutKeys(value) : value));
  if (JSON.stringify(hidden) !== json)
    hidden.missing.push("keys, and text that looks like one, are shown as [redacted]");
  return hidden;
}

function blockText(block: Exclude<Message["content"], string>[number]): string {
  if (block.type === "toolCall") return `[call ${block.id}] ${block.name} ${JSON.stringify(block.arguments)}`;
  if (block.type === "thinking") return `[thinking] ${block.thinking}`;
  return block.type === "image" ? `[image, ${block.mimeType}]` : block.text;
}

function headingOf(message: Message): string {
  if (message.role !== "toolResult") return message.role;
  return `${message.isError ? "error" : "result"} of ${message.toolName}, call ${message.toolCallId}`;
}

function asText({ turn, model, systemPrompt, tools, messages, missing }: ShownRequest): string {
  const section = (heading: string, texts: string[]): string[] => ["", `=== ${heading} ===`, ...texts];
  const schemas = tools?.map(
    ({ name, description, parameters }) => `${name}: ${description}\n${JSON.stringify(parameters)}`,
  );
  const texts = [
    `The request of turn ${turn}, to ${model}`,
    ...missing.map((words) => `Note: ${words}.`),
    ...(systemPrompt === null ? [] : section("system prompt", [systemPrompt])),
    ...(schemas ? section("tools", schemas) : []),
    ...messages.flatMap((message) =>
      section(
        headingOf(message),
        typeof message.content === "string" ? [message.content] : message.content.map(blockText),
      ),
    ),
  ];
  return `${texts.join("\n").replace(/[^\n\t]+/g, printable)}\n`;
}

/** Yields each request as it is to be printed. */
export async function* shownRequests(source: Source, asked: number | "all", json: boolean): AsyncGenerator<string> {
  const path = sessionOf(source);
  const entries = withoutHeader(readSessionFile(path));
  if (entries.some(({ type }) => (type as string) === "agent_start")) {
    throw new UsageError(`--show-request needs a session file, and ${path} is a transcript`);
  }
  const replies = repliesIn(entries);
  if (!replies[asked === "all" ? 0 : asked - 1]) {
    throw new UsageError(`--show-request ${asked}: ${path} has ${counted(replies.length, "turn")}`);
  }
  const reader = await loadHistoryReader(readSessionFacts(path)?.isNewer ?? false);
  for (const [at, reply] of replies.entries()) {
    if (asked !== "all" && asked !== at + 1) continue;
    try {
      const { messages, ...rest } = requestOf(reader, entries, reply);
      const model = `${reply.message.provider}/${reply.message.model}`;
      const shown = withKeysHidden({ turn: at + 1, model, ...rest, messages: messages.map(sentPartOf) });
      yield json ? `${jsonLine(shown)}\n` : asText(shown);
    } catch (error) {
      throw new UsageError(
        `the request of turn ${at + 1} cannot be rebuilt, as ${path} is damaged: ${messageOf(error)}`,
      );
    }
  }
}
