/** Saves each change to what the model sees in the session, and makes the changes again when that is resumed. */
import type { CutHistory, CutStep } from "../../context/cut-history.ts";
import type { Edit } from "../../context/elide.ts";
import { restoreEdit, type SavedEdit, saveEdit } from "../../context/saved-edits.ts";
import type { EnginePort } from "../../engine/port.ts";
import { warn } from "../../output/streams.ts";
import { PRUNE_ENTRY } from "../../shapes/events.ts";
import { hasFailed } from "../../shapes/replies.ts";
import {
  CUT_ENTRY,
  type RunStart,
  type SavedSummary,
  START_ENTRY,
  SUMMARY_ENTRY,
  savedData,
} from "../../shapes/saved.ts";
import type { AgentMessage, AssistantMessage, Context, SessionEntry } from "../../shapes/types.ts";
import { promptTokensOf } from "../../shapes/usage.ts";
import { messageOf } from "../../util/errors.ts";
import { type ElidedFiles, holdsPart } from "./elided-files.ts";

/** A change, with entry ids in place of messages. */
export type SavedChange =
  | { kind: "edits"; edits: (SavedEdit & { id: string })[] }
  /** What one model's server rejects says nothing of another's. */
  | { kind: "no-thinking" | "no-images"; ids: string[]; model: string }
  | Extract<CutStep, { kind: "thinking-again" | "carried" }>;

/**
 * How the history of a resumed session compares with the last request that was answered: the same up to that answer,
 * cut after it, or changed, so that thinking which is bound to it no longer holds. "new": nothing was answered.
 */
export type Resumed = "new" | "as-answered" | "cut-since" | "changed";

const isSaved = (entry: SessionEntry): boolean => entry.type === "custom" && entry.customType === CUT_ENTRY;

const isCut = (entry: SessionEntry): boolean =>
  entry.type === "compaction" || isSaved(entry) || (entry.type === "custom" && entry.customType === PRUNE_ENTRY);

const isAnswer = (entry: SessionEntry): boolean =>
  entry.type === "message" && entry.message.role === "assistant" && promptTokensOf(entry.message.usage) > 0;

/** The messages since the latest compaction, with their entries' ids. */
function liveMessages(entries: SessionEntry[], messages: AgentMessage[]): [string, AgentMessage][] {
  const live = new Set(messages);
  return entries.flatMap((entry): [string, AgentMessage][] =>
    entry.type === "message" && live.has(entry.message) ? [[entry.id, entry.message]] : [],
  );
}

/**
 * Makes a session's cuts again, as its latest run did: of earlier runs' cuts, only those that suit its options and its
 * model. The edits are returned and not made, since the files that they name may have to be written again.
 */
export function redoCuts(
  history: CutHistory,
  entries: SessionEntry[],
  messages: AgentMessage[],
): { edits: [AgentMessage, SavedEdit][]; leftOut: boolean } {
  const sources = new Map(liveMessages(entries, messages));
  const startAt = entries.findLastIndex((entry) => savedData(entry, START_ENTRY));
  const start = entries[startAt] && savedData<RunStart>(entries[startAt], START_ENTRY);
  const compactedAt = entries.findLastIndex(({ type }) => type === "compaction");
  const latest = new Map<string, SavedEdit | undefined>();
  let leftOut = false;
  for (const [at, entry] of entries.entries()) {
    const change = savedData<SavedChange>(entry, CUT_ENTRY);
    if (!change) continue;
    const { keeps = "all", model = undefined } = (at < startAt && start) || {};
    if (change.kind === "edits") {
      for (const edit of change.edits)
        latest.set(edit.id, keeps === "all" || (keeps === "clips" && edit.clipped) ? edit : undefined);
    } else if (change.kind === "carried") {
      if (at > compactedAt) history.redo({ kind: "carried", positions: [...change.positions] }, messages);
    } else if (change.kind === "thinking-again") history.redo(change);
    else {
      const marked = change.ids.flatMap((id) => sources.get(id) ?? []);
      if ((model ?? change.model) === change.model) history.redo({ kind: change.kind, sources: marked });
      else leftOut ||= marked.length > 0;
    }
  }
  const edits: [AgentMessage, SavedEdit][] = [];
  for (const [id, edit] of latest) {
    const source = sources.get(id);
    if (source && edit) edits.push([source, edit]);
    else if (source) leftOut = true;
  }
  return { edits, leftOut };
}

/** A request on top of the live one is saved from the last reply on, since the session has all before that. */
export function saveSummary(
  port: EnginePort,
  { systemPrompt = "", tools = [], messages }: Context,
  reply: AssistantMessage,
): void {
  const last = port.history.messages.findLast((message) => message.role === "assistant" && !hasFailed(message));
  const lastAt = messages.findLastIndex(({ role, timestamp }) => role === "assistant" && timestamp === last?.timestamp);
  const preamble = lastAt < 0 ? { systemPrompt, tools } : undefined;
  const saved: SavedSummary = { preamble, added: messages.slice(lastAt + 1), reply };
  port.recordEntry(SUMMARY_ENTRY, saved);
}

export class CutLog {
  constructor(
    private readonly port: EnginePort,
    private readonly history: CutHistory,
    private readonly files: ElidedFiles,
  ) {
    history.onChange = (change) => port.recordEntry(CUT_ENTRY, this.saved(change));
  }

  /** Call it once the run's start is in the session. It also writes again the files that are gone. */
  restore(): Resumed {
    const entries = this.port.history.entries();
    const [lastCut, lastAnswer] = [entries.findLastIndex(isCut), entries.findLastIndex(isAnswer)];
    if (lastCut < 0) return lastAnswer < 0 ? "new" : "as-answered";
    try {
      // Stock pi and earlier versions save no changes.
      if (!entries.some(isSaved)) return "changed";
      const { edits, leftOut } = redoCuts(this.history, entries, this.port.history.messages);
      if (!this.redoEdits(edits) || leftOut) return "changed";
    } catch (error) {
      warn(`the session's record of cuts is damaged, so its history is cut afresh: ${messageOf(error)}`);
      return "changed";
    }
    return lastAnswer > lastCut ? "as-answered" : "cut-since";
  }

  private saved(change: CutStep): SavedChange {
    if (change.kind === "thinking-again" || change.kind === "carried") return change;
    const { history, setup } = this.port;
    const ids = new Map(liveMessages(history.entries(), history.messages).map(([id, message]) => [message, id]));
    if (change.kind !== "edits") {
      const model = `${setup.model.provider}/${setup.model.id}`;
      return { kind: change.kind, ids: change.sources.flatMap((source) => ids.get(source) ?? []), model };
    }
    const edits = change.edits.flatMap((edit) => {
      const id = ids.get(edit.source);
      return id ? { id, ...saveEdit(edit, this.files.locate) } : [];
    });
    return { kind: "edits", edits };
  }

  /** False where files were gone. A session may name any path, so they are only ever written in this run's folder. */
  private redoEdits(saved: [AgentMessage, SavedEdit][]): boolean {
    const [intact, moved]: [Edit[], Edit[]] = [[], []];
    for (const [source, edit] of saved) {
      let isIntact = true;
      const asSaved = restoreEdit(source, edit, (path, part) => {
        isIntact &&= holdsPart(path, part);
        return path;
      });
      const restored = isIntact
        ? asSaved
        : restoreEdit(source, edit, (path, part) => this.files.locate(source, part) ?? path);
      if (restored) (isIntact ? intact : moved).push(restored);
    }
    this.history.redo({ kind: "edits", edits: intact });
    if (moved.length === 0) return true;
    this.files.store(moved);
    this.history.apply(moved);
    return false;
  }
}
