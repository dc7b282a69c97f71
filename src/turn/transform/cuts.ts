/** Carries out the plan, rung by rung, until the request fits. */

import type { Options } from "../../config/options.ts";
import type { CutHistory } from "../../context/cut-history.ts";
import { type Edit, Elider } from "../../context/elide.ts";
import { planCut, planLastResort, planRequestedCompaction, type Situation, type Trim } from "../../context/plan.ts";
import { listRemoved } from "../../context/saved-edits.ts";
import type { Compaction, EnginePort } from "../../engine/port.ts";
import { type Elided, PRUNE_ENTRY } from "../../shapes/events.ts";
import { sumOf } from "../../util/groups.ts";
import type { ModelState } from "../model-state.ts";
import type { CompactionOrder, Compactor } from "./compactor.ts";
import { CutLog } from "./cut-log.ts";
import { ElidedFiles } from "./elided-files.ts";
import type { MeasuredRequest, RequestMeasurer } from "./measure.ts";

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
    private readonly measurer: RequestMeasurer,
    private readonly compactor: Compactor,
  ) {
    this.log = new CutLog(port, history, this.files);
  }

  /** Before a session's first request, makes its earlier cuts again. Its saved usage counts if it still holds. */
  resume(state: ModelState): void {
    const resumed = this.log.restore();
    if (resumed === "changed" && this.options.contextGuard) this.dropBoundThinking(state);
    this.continuesPrefix = resumed === "as-answered";
    if (this.continuesPrefix || resumed === "new") this.measurer.resume();
  }

  /** `refused` says that the server has turned down a request of this size, whatever we make of it. */
  async makeFit(before: MeasuredRequest, refused: boolean): Promise<MeasuredRequest> {
    const { budget, state } = before;
    const compactsAtThreshold = this.options.autoCompact && this.port.config.compactsAtThreshold;
    const overflowing = refused || before.tokens > budget.hardLimit;
    const reason = refused || (overflowing && !compactsAtThreshold) ? "overflow" : "threshold";
    const ceiling = ceilingFor(before);
    const mayPrune = this.options.compactAtTokens !== 0;
    const elider = this.eliderFor(before);
    const situation = (of: MeasuredRequest, mayCompact: boolean): Situation => ({
      ...of,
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
      await this.compact({ request, cut, reason });
      request = await this.measurer.measureRequest();
      cut = request.tokens > ceiling ? planCut(situation(request, false), elider) : undefined;
    }
    if (cut && cut.rung !== "compact") request = await this.trim(request, cut);

    const stuck = request.tokens > budget.hardLimit || (refused && request.tokens >= before.tokens);
    if (stuck && request.items.some(({ status }) => status !== "task")) {
      const everything = planLastResort(situation(request, true), elider);
      await this.compact({ request, cut: everything, reason: "overflow", lastResort: true });
      request = await this.measurer.measureRequest();
    }
    return request;
  }

  compactOnRequest(instructions: string | undefined): Promise<Compaction | Error> {
    const request = this.measurer.measureHistory();
    const situation = { ...request, ceiling: request.budget.ceiling, mayPrune: false, mayCompact: true };
    const cut = planRequestedCompaction(situation, this.eliderFor(request));
    return this.compact({ request, cut, reason: "manual", instructions });
  }

  private eliderFor({ state }: MeasuredRequest): Elider {
    return new Elider(state.estimator, this.files.locate);
  }

  /** Some models refuse thinking that follows an edit. Returns how many messages lose theirs. */
  private dropBoundThinking({ beliefs }: ModelState): number {
    return beliefs.bindsThinking ? this.history.dropThinking(this.port.history.messages) : 0;
  }

  private async compact(order: CompactionOrder): Promise<Compaction | Error> {
    const outcome = await this.compactor.run(order);
    if (!(outcome instanceof Error)) this.dropBoundThinking(order.request.state);
    return outcome;
  }

  /** Also for edits that a remedy made, such as a note in place of a result that the server refuses. */
  async trim(before: MeasuredRequest, { rung, edits }: Pick<Trim, "rung" | "edits">): Promise<MeasuredRequest> {
    this.files.store(edits);
    this.history.apply(edits);
    const elided = countElided(edits, this.dropBoundThinking(before.state));
    const after = await this.measurer.measureRequest();
    const { window, ceiling } = before.budget;
    const ratio = Number(((4 * before.tokens) / before.state.estimator.chars(before.counted)).toFixed(2));
    const data = { rung, tokensBefore: before.tokens, tokensAfter: after.tokens, elided, ratio, window, ceiling };
    this.port.recordEntry(PRUNE_ENTRY, data);
    this.port.emit({ type: "context_pruned", ...data, removed: listRemoved(edits, this.files.locate) });
    return after;
  }
}
