/** A session's requests, and its stretches: between two cuts, each request extends the one before. */

import { isDeepStrictEqual } from "node:util";
import { loadHistoryReader } from "../engine/runtime.ts";
import { branchTo, withoutHeader } from "../session/branch.ts";
import { readSessionFacts } from "../session/facts.ts";
import { readHeader } from "../session/find.ts";
import { readSessionFile, wasMended } from "../session/reader.ts";
import { hasFailed } from "../shapes/replies.ts";
import { type SavedSummary, SUMMARY_ENTRY, savedData, savedSetup } from "../shapes/saved.ts";
import type { AssistantMessage, Message, SessionEntry } from "../shapes/types.ts";
import { type RebuiltRequest, rebuildRequest } from "../turn/rebuilt-request.ts";
import { UsageError } from "../util/errors.ts";
import { agentFolders, logsIn, readResult, type Source, TRANSCRIPT } from "./read/harbor.ts";

export type Session = Awaited<ReturnType<typeof openSession>>;

export interface Reply {
  message: AssistantMessage;
  /** Among the session's entries. */
  position: number;
}

/** The last request of a stretch, with its reply as the last message. */
export interface Stretch extends RebuiltRequest {
  /** The replies that the model wrote with just the messages before them. `at` is the place among the messages. */
  turns: (Reply & { at: number })[];
}

/** The fields of a message that reach the model. */
const SENT_FIELDS = ["role", "toolCallId", "toolName", "isError", "content"];

export const sentPartOf = (message: Message): Message =>
  Object.fromEntries(Object.entries(message).filter(([name]) => SENT_FIELDS.includes(name))) as Message;

/** One for each step of a trial. */
export function sessionsOf(source: Source): string[] {
  const newest = agentFolders(source, readResult(source)).flatMap((folder) => logsIn(folder, []).slice(-1));
  return (source.kind === "file" ? [source.path] : newest).filter(
    (log) => !log.endsWith(`/${TRANSCRIPT}`) && readHeader(log),
  );
}

export async function openSession(path: string) {
  const file = readSessionFile(path);
  if (file.some(({ type }) => (type as string) === "agent_start")) {
    throw new UsageError(
      `requests are rebuilt from a session file, and ${path} is a transcript. Give the run's session`,
    );
  }
  const reader = await loadHistoryReader(readSessionFacts(path)?.isNewer ?? false);
  return { entries: withoutHeader(file), reader, hasLostEntries: wasMended(file) };
}

/** One for each turn, and one more where the session ends in a request that failed. */
export function repliesIn({ entries }: Session): Reply[] {
  const all = entries.flatMap((entry, position) =>
    entry.type === "message" && entry.message.role === "assistant" ? { message: entry.message, position } : [],
  );
  return all.filter((reply) => !hasFailed(reply.message) || reply === all.at(-1));
}

export function requestOf({ entries, reader, hasLostEntries }: Session, { message, position }: Reply): RebuiltRequest {
  // Earlier releases saved a reply only after the extensions had seen it, and by then a later turn's entries may be in.
  const hasTime = message.timestamp >= Date.parse(entries[0]?.timestamp ?? "");
  const isLater = (entry: SessionEntry): boolean =>
    hasTime && entry.type === "custom" && Date.parse(entry.timestamp) > message.timestamp;
  const asOfThen = (entry: SessionEntry): SessionEntry =>
    isLater(entry) ? ({ ...entry, customType: "" } as SessionEntry) : entry;
  const { provider, api, model: id } = message;
  const earlier = entries.slice(0, position + 1).map(asOfThen);
  const setup = { model: { provider, api, id, input: ["text" as const, "image" as const] }, ...savedSetup(earlier) };
  const request = rebuildRequest(reader, branchTo(earlier).slice(0, -1), setup);
  if (hasLostEntries) request.missing.push("the session has lost entries, on lines that are damaged");
  return request;
}

/** Without ids and signatures, which the model did not write and a repair may change. */
const wordsOf = (message: Message | undefined): unknown[] | undefined =>
  message?.role === "assistant"
    ? message.content.flatMap((block): unknown[] => {
        if (block.type === "toolCall") return [block.name, block.arguments];
        const text = block.type === "text" ? block.text : block.thinking;
        return text.trim() ? [block.type, text] : [];
      })
    : undefined;

/** Requests are compared, and entries are not looked for, so whatever changes the past ends a stretch. */
function goesOn(stretch: Stretch, request: RebuiltRequest): boolean {
  const replyAt = stretch.messages.length - 1;
  const comparable = ({ model, systemPrompt, tools, messages }: RebuiltRequest): unknown[] => [
    [model, systemPrompt, tools],
    messages.slice(0, replyAt).map(sentPartOf),
    wordsOf(messages[replyAt]),
  ];
  return isDeepStrictEqual(comparable(stretch), comparable(request));
}

function answered(request: RebuiltRequest, reply: Reply, before?: Stretch): Stretch {
  return {
    ...request,
    messages: [...request.messages, reply.message],
    missing: [...new Set([...(before?.missing ?? []), ...request.missing])],
    turns: [...(before?.turns ?? []), { ...reply, at: request.messages.length }],
  };
}

/** Each turn that the model answered is in exactly one. A replayed reply had no request, and is only ever context. */
export function* stretchesOf(session: Session): Generator<Stretch> {
  let stretch: Stretch | undefined;
  for (const reply of repliesIn(session)) {
    if (hasFailed(reply.message) || "replayed" in reply.message) continue;
    const request = requestOf(session, reply);
    const isSame = stretch && goesOn(stretch, request);
    if (stretch && !isSame) yield stretch;
    stretch = answered(request, reply, isSame ? stretch : undefined);
  }
  if (stretch) yield stretch;
}

/** For each compaction that used the model's summary, the request for it as a stretch of one turn. */
export function* summariesOf(session: Session): Generator<Stretch> {
  let latest: [SavedSummary, number] | undefined;
  for (const [position, entry] of session.entries.entries()) {
    const saved = savedData<SavedSummary>(entry, SUMMARY_ENTRY);
    if (saved) latest = [saved, position];
    if (entry.type !== "compaction") continue;
    if (Object(entry.details).method === "summary") {
      if (!latest) throw new Error("the session does not hold its requests for summaries");
      const [{ preamble, added, reply: message }, position] = latest;
      const live = requestOf(session, { message, position });
      const shared = preamble ? 0 : live.messages.findLastIndex(({ role }) => role === "assistant") + 1;
      const messages = session.reader.fitTo([...live.messages.slice(0, shared), ...added], live.model);
      yield answered({ ...live, ...preamble, messages }, { message, position });
    }
    latest = undefined;
  }
}
