/** Saves each change to what the model sees in the session, and makes the changes again when that is resumed. */
import type { CutHistory, CutStep } from "../../context/cut-history.ts";
import type { Edit } from "../../context/elide.ts";
import { restoreEdit, type SavedEdit, saveEdit } from "../../context/saved-edits.ts";
import type { EnginePort } from "../../engine/port.ts";
import { warn } from "../../output/streams.ts";
import { PRUNE_ENTRY } from "../../shapes/events.ts";
import { CUT_ENTRY } from "../../shapes/saved.ts";
import type { AgentMessage, SessionEntry } from "../../shapes/types.ts";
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

export class CutLog {
  constructor(
    private readonly port: EnginePort,
    private readonly history: CutHistory,
    private readonly files: ElidedFiles,
  ) {
    history.onChange = (change) => port.recordEntry(CUT_ENTRY, this.saved(change));
  }

  /** Leaves out the edits that `allows` does not, and writes again the files that are gone. */
  restore(allows: (edit: SavedEdit) => boolean): Resumed {
    const entries = this.port.history.entries();
    const [lastCut, lastAnswer] = [entries.findLastIndex(isCut), entries.findLastIndex(isAnswer)];
    if (lastCut < 0) return lastAnswer < 0 ? "new" : "as-answered";
    try {
      // Stock pi and earlier versions save no changes.
      if (!entries.some(isSaved) || !this.redoAll(entries, allows)) return "changed";
    } catch (error) {
      warn(`the session's record of cuts is damaged, so its history is cut afresh: ${messageOf(error)}`);
      return "changed";
    }
    return lastAnswer > lastCut ? "as-answered" : "cut-since";
  }

  private get model(): string {
    const { provider, id } = this.port.setup.model;
    return `${provider}/${id}`;
  }

  /** The messages since the latest compaction, with their entries' ids. */
  private liveMessages(entries: SessionEntry[]): [string, AgentMessage][] {
    const live = new Set(this.port.history.messages);
    return entries.flatMap((entry): [string, AgentMessage][] =>
      entry.type === "message" && live.has(entry.message) ? [[entry.id, entry.message]] : [],
    );
  }

  private saved(change: CutStep): SavedChange {
    if (change.kind === "thinking-again" || change.kind === "carried") return change;
    const ids = new Map(this.liveMessages(this.port.history.entries()).map(([id, message]) => [message, id]));
    if (change.kind !== "edits") {
      return { kind: change.kind, ids: change.sources.flatMap((source) => ids.get(source) ?? []), model: this.model };
    }
    const edits = change.edits.flatMap((edit) => {
      const id = ids.get(edit.source);
      return id ? { id, ...saveEdit(edit, this.files.locate) } : [];
    });
    return { kind: "edits", edits };
  }

  /** False where the history does not come out as it was. */
  private redoAll(entries: SessionEntry[], allows: (edit: SavedEdit) => boolean): boolean {
    const sources = new Map(this.liveMessages(entries));
    const lastCompaction = entries.findLastIndex(({ type }) => type === "compaction");
    const redo = (change: CutStep): void => this.history.redo(change, this.port.history.messages);
    const edits = new Map<AgentMessage, SavedEdit>();
    let same = true;
    for (const [position, entry] of entries.entries()) {
      if (entry.type !== "custom" || !isSaved(entry)) continue;
      const change = entry.data as SavedChange;
      if (change.kind === "edits") {
        for (const edit of change.edits)
          if (sources.has(edit.id)) edits.set(sources.get(edit.id) as AgentMessage, edit);
      } else if (change.kind === "carried") {
        if (position > lastCompaction) redo({ kind: "carried", positions: [...change.positions] });
      } else if (change.kind === "thinking-again") redo(change);
      else if (change.model === this.model) {
        redo({ kind: change.kind, sources: change.ids.flatMap((id) => sources.get(id) ?? []) });
      } else if (change.ids.some((id) => sources.has(id))) same = false;
    }
    const allowed = [...edits].filter(([, edit]) => allows(edit));
    return this.redoEdits(allowed) && same && allowed.length === edits.size;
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
    this.history.redo({ kind: "edits", edits: intact }, this.port.history.messages);
    if (moved.length === 0) return true;
    this.files.store(moved);
    this.history.apply(moved);
    return false;
  }
}
