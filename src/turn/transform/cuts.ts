/** Carries out the plan, rung by rung, until the request fits. */

import type { Options } from "../../config/options.ts";
import type { CutHistory } from "../../context/cut-history.ts";
import { type Edit, Elider } from "../../context/elide.ts";
import {
  type Compact,
  planCut,
  planLastResort,
  planRequestedCompaction,
  type Situation,
  type Trim,
} from "../../context/plan.ts";
import { listRemoved } from "../../context/saved-edits.ts";
import { sumOf } from "../../context/token-estimator.ts";
import type { Compaction, EnginePort } from "../../engine/port.ts";
import { type Elided, PRUNE_ENTRY } from "../../shapes/events.ts";
import type { CompactionReason } from "../../shapes/types.ts";
import type { ModelState } from "../model-state.ts";
import { CutLog } from "./cut-log.ts";
import { ElidedFiles } from "./elided-files.ts";
import type { MeasuredRequest } from "./measure.ts";

export interface CompactionOrder {
  reason: CompactionReason;
  request: MeasuredRequest;
  cut: Compact;
  instructions?: string;
  /** Goes straight to the digest, past any extension's veto. */
  lastResort?: boolean;
}

type Measure = () => Promise<MeasuredRequest>;

/** Where the server says that a request is too large and our count disagrees, the history is cut to this share. */
const FORCED_SHARE = 0.6;
/** A prune that has the server process again more than this share of what it frees waits, while there is room to. */
const WASTEFUL_SHARE = 1 / 3;

function countElided(edits: Edit[], thinking: number): Elided {
  const elided = { results: 0, arguments: 0, thinking, images: 0, texts: 0 };
  for (const { removed } of edits) for (const { kind } of removed) elided[kind]++;
  return elided;
}

function ceilingFor({ items, state, overhead, floor, budget }: MeasuredRequest): number {
  const itemised = overhead + sumOf(items, ({ shown }) => state.estimator.ofMessage(shown));
  return itemised > budget.ceiling ? budget.ceiling : floor + (itemised - floor) * FORCED_SHARE;
}

export class Cuts {
  readonly files = new ElidedFiles();
  private readonly log: CutLog;
  /** The session was resumed with the requests of its last run, which the server may still have. */
  private continuesPrefix = false;

  constructor(
    private readonly port: EnginePort,
    private readonly options: Options,
    private readonly history: CutHistory,
    private readonly compactor: { run(order: CompactionOrder): Promise<Compaction | Error> },
  ) {
    this.log = new CutLog(port, history, this.files);
  }

  /** Before a session's first request, makes its earlier cuts again. True where its saved usage no longer holds. */
  resume(state: ModelState): boolean {
    const resumed = this.log.restore();
    if (resumed === "changed" && this.options.contextGuard) this.dropBoundThinking(state);
    this.continuesPrefix = resumed === "as-answered";
    return resumed === "changed" || resumed === "cut-since";
  }

  /** `refused` says that the server has turned down a request of this size, whatever we make of it. */
  async makeFit(before: MeasuredRequest, refused: boolean, measure: Measure): Promise<MeasuredRequest> {
    const { budget, state } = before;
    const compactsAtThreshold = this.options.autoCompact && this.port.config.compactsAtThreshold;
    const overflowing = refused || before.tokens > budget.hardLimit;
    const reason = refused || (overflowing && !compactsAtThreshold) ? "overflow" : "threshold";
    const ceiling = ceilingFor(before);
    const mayPrune = this.options.compactAtTokens !== 0;
    const elider = this.eliderFor(before);
    const situation = ({ items, overhead }: MeasuredRequest, mayCompact: boolean): Situation => ({
      items,
      overhead,
      ceiling,
      mayPrune,
      mayCompact,
    });

    let request = before;
    let cut = planCut(situation(request, overflowing || compactsAtThreshold), elider);
    const hasCacheToSave = state.beliefs.window.largestAnswered > 0 || this.continuesPrefix;
    if (cut?.rung === "prune" && !refused && hasCacheToSave && request.tokens <= budget.postponedCeiling) {
      if (cut.reread > (request.tokens - cut.tokensAfter) * WASTEFUL_SHARE) return request;
    }
    if (cut?.rung === "compact") {
      await this.compact(request, cut, { reason });
      request = await measure();
      cut = request.tokens > ceiling ? planCut(situation(request, false), elider) : undefined;
    }
    if (cut && cut.rung !== "compact") request = await this.trim(request, cut, measure);

    const stuck = request.tokens > budget.hardLimit || (refused && request.tokens >= before.tokens);
    if (stuck && request.items.some(({ status }) => status !== "task")) {
      const everything = planLastResort(situation(request, true), elider);
      await this.compact(request, everything, { reason: "overflow", lastResort: true });
      request = await measure();
    }
    return request;
  }

  compactOnRequest(request: MeasuredRequest, instructions: string | undefined): Promise<Compaction | Error> {
    const { items, overhead, budget } = request;
    const situation = { items, overhead, ceiling: budget.ceiling, mayPrune: false, mayCompact: true };
    const cut = planRequestedCompaction(situation, this.eliderFor(request));
    return this.compact(request, cut, { reason: "manual", instructions });
  }

  private eliderFor({ state }: MeasuredRequest): Elider {
    return new Elider(state.estimator, this.files.locate);
  }

  /** Some models refuse thinking that follows an edit. Returns how many messages lose theirs. */
  private dropBoundThinking({ beliefs }: ModelState): number {
    return beliefs.bindsThinking ? this.history.dropThinking(this.port.history.messages) : 0;
  }

  private async compact(
    request: MeasuredRequest,
    cut: Compact,
    how: Omit<CompactionOrder, "request" | "cut">,
  ): Promise<Compaction | Error> {
    const outcome = await this.compactor.run({ ...how, request, cut });
    if (!(outcome instanceof Error)) this.dropBoundThinking(request.state);
    return outcome;
  }

  /** Also for edits that a remedy made, such as a note in place of a result that the server refuses. */
  async trim(
    before: MeasuredRequest,
    { rung, edits }: Pick<Trim, "rung" | "edits">,
    measure: Measure,
  ): Promise<MeasuredRequest> {
    this.files.store(edits);
    this.history.apply(edits);
    const elided = countElided(edits, this.dropBoundThinking(before.state));
    const after = await measure();
    const { window, ceiling } = before.budget;
    const ratio = Number(((4 * before.tokens) / before.state.estimator.chars(before.counted)).toFixed(2));
    const data = { rung, tokensBefore: before.tokens, tokensAfter: after.tokens, elided, ratio, window, ceiling };
    this.port.recordEntry(PRUNE_ENTRY, data);
    this.port.emit({ type: "context_pruned", ...data, removed: listRemoved(edits, this.files.locate) });
    return after;
  }
}
