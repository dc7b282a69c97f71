/** A session as a replay needs it: turn by turn, with what came before each reply and what came of its calls. */
import { existsSync } from "node:fs";
import type { SavedEdit } from "../../context/saved-edits.ts";
import { branchTo, withoutHeader } from "../../session/branch.ts";
import { readHeader } from "../../session/find.ts";
import { readSessionFile } from "../../session/reader.ts";
import { contentText } from "../../shapes/content.ts";
import { PRUNE_ENTRY } from "../../shapes/events.ts";
import { hasFailed } from "../../shapes/replies.ts";
import {
  CALL_ENTRY,
  type CallOutcome,
  CUT_ENTRY,
  NO_RESULT,
  RESULT_ENTRY,
  type SavedSetup,
  SETUP_ENTRY,
  START_ENTRY,
  savedData,
} from "../../shapes/saved.ts";
import type {
  AgentMessage,
  AssistantMessage,
  SessionEntry,
  SessionHeader,
  ToolCall,
  ToolResultMessage,
} from "../../shapes/types.ts";
import { callsIn } from "../../turn/calls.ts";
import { UsageError } from "../../util/errors.ts";

/** A prompt, or a note of ours or of an extension. */
export type Input = Extract<AgentMessage, { role: "user" | "custom" }>;

export interface RecordedCall extends Pick<CallOutcome, "ran" | "arguments"> {
  call: ToolCall;
  result?: ToolResultMessage;
}

/** All that a request rested on. The session's last may have no reply. */
export interface RecordedRequest {
  /** Those since the turn before. */
  inputs: Input[];
  setup: Partial<SavedSetup>;
  /** The names of the tools on offer, where the session holds them. */
  tools?: string[];
  thinkingLevel?: string;
  /** Those of the runs that this one resumed. */
  earlierTurns?: number;
  /** What had been cut from it. Two requests that agree in this, and in their messages, are of one size. */
  cuts: { stubbed: number; isClipped: boolean; isCompacted: boolean; any: boolean };
}

export interface RecordedTurn extends RecordedRequest {
  reply: AssistantMessage;
  calls: RecordedCall[];
}

/** How both pis' bash tools, and ours, end the error of a command that they did run. */
const COMMAND_RAN = /^Command (exited with code|timed out after|was killed by)/m;

const refusal = (path: string, problem: string): UsageError =>
  new UsageError(`--replay needs a session file of pi or pi-headless, and ${path} ${problem}`);

const isReply = (entry: SessionEntry): boolean =>
  entry.type === "message" && entry.message.role === "assistant" && !hasFailed(entry.message);

function isWhole(entry: SessionEntry): boolean {
  if (entry.type !== "message" || !("content" in entry.message)) return !isReply(entry);
  const { role, content } = entry.message;
  if (typeof content === "string") return role !== "assistant" && role !== "toolResult";
  return Array.isArray(content) && content.every((block) => typeof block?.type === "string");
}

/** With the branch that the session ends on. */
export function readRecording(path: string): { header: SessionHeader; branch: SessionEntry[] } {
  if (!existsSync(path)) throw refusal(path, "does not exist");
  if (!readHeader(path)) throw refusal(path, "is not one");
  const entries = readSessionFile(path);
  if (entries.some(({ type }) => (type as string) === "agent_start")) throw refusal(path, "is a transcript");
  const branch = branchTo(withoutHeader(entries));
  if (!branch.some(isReply)) throw refusal(path, "holds no reply of a model");
  if (!branch.every(isWhole)) throw refusal(path, "has a message without content");
  return { header: entries[0] as SessionHeader, branch };
}

export const editsIn = (entry: SessionEntry): (SavedEdit & { id: string })[] =>
  savedData<{ edits?: (SavedEdit & { id: string })[] }>(entry, CUT_ENTRY)?.edits ?? [];

/** Nudges are left out with the failed attempts. This run writes its own after a reply that was cut off. */
function inputIn(entry: SessionEntry): Input[] {
  if (entry.type === "message") return entry.message.role === "user" ? [entry.message] : [];
  if (entry.type !== "custom_message" || entry.customType === "nudge") return [];
  const { customType, content, display, details } = entry;
  return [{ role: "custom", customType, content, display, details, timestamp: 0 }];
}

export const kindOf = (input: Input): string => (input.role === "user" ? input.role : input.customType);

export const inputsSinceReply = (branch: SessionEntry[]): Input[] =>
  branch.slice(branch.findLastIndex(isReply) + 1).flatMap(inputIn);

/** The newer pi keeps them in system messages. */
function toolsAfter(entry: SessionEntry, tools: string[] | undefined): string[] | undefined {
  const names = (list: { name: string }[] = []): string[] => list.map(({ name }) => name);
  const saved = savedData<SavedSetup>(entry, SETUP_ENTRY)?.tools;
  const { role, toolsAdded, toolsRemoved } = Object(entry.type === "message" && entry.message);
  if (role !== "system") return saved ? names(saved) : tools;
  return [...(tools ?? []).filter((name) => !names(toolsRemoved).includes(name)), ...names(toolsAdded)];
}

/** For a call with no saved outcome, as in the sessions of pi and of earlier releases. */
function ranBy({ isError, content }: ToolResultMessage): CallOutcome["ran"] {
  const text = isError ? contentText(content) : undefined;
  if (text === undefined || COMMAND_RAN.test(text)) return "yes";
  return text === NO_RESULT || text.endsWith("Command aborted") ? "partly" : "no";
}

function takeResult({ calls }: RecordedTurn, result: ToolResultMessage, saved: CallOutcome | undefined): void {
  const named = calls.filter(({ call }) => call.id === result.toolCallId);
  const call = named.find((known) => !known.result) ?? named[0];
  if (call) Object.assign(call, { result, ran: saved?.ran ?? ranBy(result), arguments: saved?.arguments });
}

/** Failed attempts are left out: they were no turns, and none of their calls ran. */
export function turnsOf(branch: SessionEntry[]): { turns: RecordedTurn[]; end: RecordedRequest } {
  const turns: RecordedTurn[] = [];
  const stubbed = new Set<string>();
  const outcomes = new Map<string, CallOutcome>();
  const cuts = { stubbed: 0, isClipped: false, isCompacted: false, any: false };
  const next: RecordedRequest = { inputs: [], setup: {}, cuts };
  for (const entry of branch) {
    const cut = entry.type === "compaction" ? Object(entry.details) : savedData(entry, PRUNE_ENTRY);
    cuts.any ||= cut !== undefined;
    cuts.isCompacted ||= entry.type === "compaction";
    next.setup = { ...next.setup, ...savedData(entry, SETUP_ENTRY) };
    // An earlier release saved the window only with a cut. It holds for the turns before it too.
    if (cut?.window && next.setup.window === undefined) {
      next.setup.window = { value: cut.window, source: "model" };
      for (const turn of turns) turn.setup = next.setup;
    }
    for (const { id, clipped } of editsIn(entry)) {
      if (clipped) cuts.isClipped = true;
      else cuts.stubbed = stubbed.add(id).size;
    }
    const outcome = savedData<CallOutcome>(entry, CALL_ENTRY);
    if (outcome) outcomes.set(outcome.toolCallId, outcome);
    if (savedData(entry, START_ENTRY)) next.earlierTurns = turns.length;
    if (entry.type === "thinking_level_change") next.thinkingLevel = entry.thinkingLevel;
    next.tools = toolsAfter(entry, next.tools);
    next.inputs.push(...inputIn(entry));
    const message = entry.type === "message" ? entry.message : savedData<ToolResultMessage>(entry, RESULT_ENTRY);
    const last = turns.at(-1);
    if (message?.role === "toolResult" && last) takeResult(last, message, outcomes.get(message.toolCallId));
    if (message?.role !== "assistant" || hasFailed(message)) continue;
    // One that gets no result was under way, or still waited, when its run was killed.
    const calls = callsIn(message).map((call): RecordedCall => ({ call, ran: "partly" }));
    turns.push({ ...next, cuts: { ...cuts }, reply: message, calls });
    next.inputs = [];
    outcomes.clear();
  }
  return { turns, end: next };
}
