/** The context policy: a pure function from a history and a ceiling to one deep cut. */
import type { AgentMessage } from "../shapes/types.ts";
import { type Edit, type Elider, fairCap } from "./elide.ts";
import type { Part } from "./parts.ts";

export interface Item {
  /** The message as the session has it. */
  source: AgentMessage;
  /** The message as the model sees it now. */
  shown: AgentMessage;
  /** The end of a shown result, where it tells of arguments that were taken out of its call. */
  note?: string;
  /** "task" is never cut. "carried" is a summary or an earlier prompt that a compaction put at the front. */
  status: "task" | "carried" | "stubbed" | "live";
}

export interface Situation {
  items: Item[];
  /** Tokens in the request besides the items. */
  overhead: number;
  ceiling: number;
  mayPrune: boolean;
  mayCompact: boolean;
}

export interface Trim {
  rung: "prune" | "clip";
  edits: Edit[];
  tokensAfter: number;
  /** Tokens that a caching server has seen and must process again. */
  reread: number;
}

export interface Compact {
  rung: "compact";
  /** Items before this index are summarised. */
  keepFrom: number;
  /** Tokens that the summary may take. */
  summaryRoom: number;
}

export type Cut = Trim | Compact;

const WHOLE_RESULTS = 3;
/** More recent messages stay while they are within this share of the ceiling; all that stays is processed again. */
const RECENT_SHARE = 0.03;
/** Held back from recent turns, for markers or a summary. */
const RESERVE_SHARE = 0.15;
const MOST_RESERVE = 1500;
/** A clipped turn takes this share of the room, which leaves a margin for text that the estimator has never seen. */
const CLIP_SHARE = 0.6;
/** Calls, thinking and images stay while the older history is within this share of the room. */
const GENTLE_SHARE = 0.2;
/** Pruning is enough while the older history is within this share of the ceiling, or half of what recent turns leave. */
const PRUNED_SHARE = 0.35;
/** A prune that frees less than this share of the ceiling is not worth a server's cache. */
const LEAST_GAIN_SHARE = 0.1;

const ALL_BULK: Part["kind"][] = ["results", "arguments", "thinking", "images"];

const isResult = ({ source }: Item): boolean => source.role === "toolResult";

/** A request may start here: never between a call and its results. */
const startsTurn = ({ source, status }: Item): boolean =>
  status !== "carried" && (source.role === "assistant" || source.role === "user");

class Planner {
  /** What the task and the overhead leave of the ceiling. */
  readonly room: number;
  /** The most that recent turns may take. */
  readonly limit: number;
  readonly newestStart: number;
  /** No compaction can keep what is before this. */
  private readonly firstLive: number;

  constructor(
    readonly situation: Situation,
    readonly elider: Elider,
  ) {
    const { items, overhead, ceiling } = situation;
    const task = items.filter(({ status }) => status === "task");
    this.room = ceiling - overhead - task.reduce((sum, { shown }) => sum + elider.sizer.ofMessage(shown), 0);
    this.limit = this.room - Math.min(this.room * RESERVE_SHARE, MOST_RESERVE);
    this.firstLive = items.findLastIndex(({ status }) => status === "carried") + 1;
    const lastReply = items.findLastIndex(({ source }) => source.role === "assistant");
    this.newestStart = Math.max(lastReply, this.firstLive);
  }

  /** The task is left out, since `room` already allows for it. */
  size(items: Item[], edits: Edit[] = []): number {
    const { ofMessage, ofText } = this.elider.sizer;
    const edited = new Map(edits.map((edit) => [edit.source, edit]));
    const sizeOf = ({ source, shown, note, status }: Item): number => {
      const edit = edited.get(source);
      if (status === "task") return 0;
      if (!edit) return ofMessage(shown);
      return (
        ofMessage(edit.shown) + ofText([note, ...edit.removed.map((part) => part.note)].filter(Boolean).join("\n"))
      );
    };
    return items.reduce((sum, item) => sum + sizeOf(item), 0);
  }

  /** Edits that bring the newest turn within the limit, sparing its newest results where those fit. */
  clipNewest(): Edit[] {
    const turn = this.situation.items.slice(this.newestStart).filter(({ status }) => status !== "task");
    if (this.size(turn) <= this.limit) return [];
    const clipAll = (items: Item[], total: number): Edit[] => {
      const cap = fairCap(
        items.map((item) => this.size([item])),
        total,
      );
      return items.flatMap((item) => (this.size([item]) > cap && this.elider.clip(item.source, cap)) || []);
    };
    const spared = turn.filter(isResult).slice(-WHOLE_RESULTS);
    const others = turn.filter((item) => !spared.includes(item));
    const left = this.limit - this.size(spared);
    const sparing = left > 0 ? clipAll(others, Math.max(left / 2, this.room * CLIP_SHARE - this.size(spared))) : [];
    return left > 0 && this.size(turn, sparing) <= this.limit ? sparing : clipAll(turn, this.room * CLIP_SHARE);
  }

  /** The items before the newest turn that stay as they are. */
  recent(newestSize: number): Set<Item> {
    const { items, ceiling } = this.situation;
    const older = items.slice(this.firstLive, this.newestStart).reverse();
    const kept = new Set<Item>();
    let total = newestSize;
    const keep = (item: Item, within: number): boolean => {
      const size = kept.has(item) ? 0 : this.size([item]);
      if (total + size > within) return false;
      total += size;
      kept.add(item);
      return true;
    };
    const missing = WHOLE_RESULTS - items.slice(this.newestStart).filter(isResult).length;
    older
      .filter(isResult)
      .slice(0, Math.max(0, missing))
      .every((item) => keep(item, this.limit));
    older.every((item) => keep(item, Math.min(this.limit, newestSize + ceiling * RECENT_SHARE)));
    return kept;
  }

  /** A message that was clipped may be smaller as it is. */
  stub(items: Item[], kinds: Part["kind"][]): Edit[] {
    return items.flatMap((item) => {
      const edit = item.status === "live" && this.elider.stub(item.source, kinds);
      return edit && this.size([item], [edit]) < this.size([item]) ? edit : [];
    });
  }

  /** Keeps the turns that hold `recent`, as far as they are within `most` tokens, and the newest one in any case. */
  compact(recent: Set<Item>, newestSize: number, most: number): Compact {
    const { items } = this.situation;
    const oldestRecent = items.findIndex((item) => recent.has(item));
    let [keepFrom, kept, size] = [this.newestStart, newestSize, newestSize];
    for (let index = keepFrom - 1; index > this.firstLive && oldestRecent >= 0 && keepFrom > oldestRecent; index--) {
      const item = items[index] as Item;
      size += this.size([item]);
      if (size > most) break;
      if (startsTurn(item)) [keepFrom, kept] = [index, size];
    }
    return { rung: "compact", keepFrom, summaryRoom: this.summaryRoom(kept) };
  }

  summaryRoom(kept: number): number {
    return Math.max((this.room - this.limit) / 2, (this.room - kept) / 2);
  }
}

/** The first rung of the ladder that frees enough, or undefined where none that is allowed is worth taking. */
export function planCut(situation: Situation, elider: Elider): Cut | undefined {
  const { items, ceiling, mayPrune, mayCompact } = situation;
  const planner = new Planner(situation, elider);
  const { room, newestStart } = planner;
  const clips = planner.clipNewest();
  const newestSize = planner.size(items.slice(newestStart), clips);
  const recent = planner.recent(newestSize);
  const old = items.slice(0, newestStart).filter((item) => !recent.has(item));

  let stubs = mayPrune ? planner.stub(old, ["results"]) : [];
  if (mayPrune && planner.size(old, stubs) > room * GENTLE_SHARE) stubs = planner.stub(old, ALL_BULK);
  const oldSize = planner.size(old, stubs);
  const recentSize = planner.size([...recent]);
  const left = room - newestSize - recentSize;
  const enough = oldSize <= left && oldSize <= Math.max(left / 2, ceiling * PRUNED_SHARE);
  if (!enough && mayCompact && oldSize > 0) return planner.compact(recent, newestSize, planner.limit);

  const edits = [...stubs, ...clips];
  const gain = planner.size(items) - planner.size(items, edits);
  const worthwhile = enough || clips.length > 0 || gain >= ceiling * LEAST_GAIN_SHARE;
  if (edits.length === 0 || !worthwhile) return undefined;
  return {
    rung: clips.length > 0 ? "clip" : "prune",
    edits,
    tokensAfter: ceiling - left + oldSize,
    reread: recentSize,
  };
}

/** The cut for a compaction that was asked for: it leaves less than the previous request held. */
export function planRequestedCompaction(situation: Situation, elider: Elider): Compact {
  const planner = new Planner(situation, elider);
  const { items } = situation;
  const newestSize = planner.size(items.slice(planner.newestStart));
  const before = items.slice(0, planner.newestStart);
  if (before.at(-1)?.status === "carried" || before.length === 0) return planLastResort(situation, elider);
  const most = Math.min(planner.limit, planner.size(before) * (1 - RESERVE_SHARE));
  return planner.compact(planner.recent(newestSize), newestSize, most);
}

/** Keeps nothing but a prompt that is still unanswered. For a newest turn that cannot be clipped, such as signed thinking. */
export function planLastResort(situation: Situation, elider: Elider): Compact {
  const { items } = situation;
  const lastStart = items.findLastIndex(startsTurn);
  const keepFrom = items[lastStart]?.status === "task" && lastStart === items.length - 1 ? lastStart : items.length;
  return { rung: "compact", keepFrom, summaryRoom: new Planner(situation, elider).summaryRoom(0) };
}
