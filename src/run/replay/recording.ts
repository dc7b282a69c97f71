/** A session as a replay needs it: turn by turn, with what came before each reply and what came of it. */
import { existsSync } from "node:fs";
import type { SavedEdit } from "../../context/saved-edits.ts";
import { branchTo, withoutHeader } from "../../session/branch.ts";
import { readHeader } from "../../session/find.ts";
import { readSessionFile } from "../../session/reader.ts";
import { PRUNE_ENTRY } from "../../shapes/events.ts";
import { hasFailed } from "../../shapes/replies.ts";
import { CUT_ENTRY, type SavedSetup, SETUP_ENTRY, savedData } from "../../shapes/saved.ts";
import type { AgentMessage, AssistantMessage, SessionEntry, ToolResultMessage } from "../../shapes/types.ts";
import { messageOf, UsageError } from "../../util/errors.ts";

export type UserMessage = Extract<AgentMessage, { role: "user" }>;

/** What had been cut from a request. Two that agree in this, and in their messages, are of one size. */
export interface CutState {
  stubbed: number;
  isClipped: boolean;
  isCompacted: boolean;
}

export interface RecordedTurn {
  /** The user's messages since the turn before. */
  prompts: UserMessage[];
  reply: AssistantMessage;
  results: ToolResultMessage[];
  setup: Partial<SavedSetup>;
  cuts: CutState;
  /** Whether any cut came before it. */
  followsCut: boolean;
}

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

function entriesIn(path: string): SessionEntry[] {
  if (!existsSync(path)) throw refusal(path, "does not exist");
  if (!readHeader(path)) throw refusal(path, "is none");
  try {
    return withoutHeader(readSessionFile(path));
  } catch (error) {
    throw new UsageError(`--replay: ${messageOf(error)}`);
  }
}

/** The branch that the session ends on. */
export function readRecording(path: string): SessionEntry[] {
  const entries = entriesIn(path);
  if (entries.some(({ type }) => (type as string) === "agent_start")) throw refusal(path, "is a transcript");
  const branch = branchTo(entries);
  if (!branch.some(isReply)) throw refusal(path, "holds no reply of a model");
  if (!branch.every(isWhole)) throw refusal(path, "has a message without content");
  return branch;
}

/** Failed attempts are left out: they were no turns, and none of their calls ran. */
export function turnsOf(branch: SessionEntry[]): RecordedTurn[] {
  const turns: RecordedTurn[] = [];
  const stubbed = new Set<string>();
  let prompts: UserMessage[] = [];
  let setup: Partial<SavedSetup> = {};
  let [isClipped, isCompacted, followsCut] = [false, false, false];
  for (const entry of branch) {
    const cut = entry.type === "compaction" ? Object(entry.details) : savedData(entry, PRUNE_ENTRY);
    followsCut ||= cut !== undefined;
    isCompacted ||= entry.type === "compaction";
    setup = { ...setup, ...savedData(entry, SETUP_ENTRY) };
    // An earlier release saved the window only with a cut. It holds for the turns before it too.
    if (cut?.window && setup.window === undefined) {
      setup.window = { value: cut.window, source: "model" };
      for (const turn of turns) turn.setup = setup;
    }
    for (const { id, clipped } of savedData<{ edits?: (SavedEdit & { id: string })[] }>(entry, CUT_ENTRY)?.edits ??
      []) {
      isClipped ||= clipped;
      if (!clipped) stubbed.add(id);
    }
    if (entry.type !== "message") continue;
    const { message } = entry;
    if (message.role === "user") prompts.push(message);
    if (message.role === "toolResult") turns.at(-1)?.results.push(message);
    if (message.role !== "assistant" || hasFailed(message)) continue;
    const cuts = { stubbed: stubbed.size, isClipped, isCompacted };
    turns.push({ prompts, reply: message, results: [], setup, cuts, followsCut });
    prompts = [];
  }
  return turns;
}
