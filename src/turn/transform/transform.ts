/** The transform before each attempt: run the extensions' hooks, measure, and cut where the request is too large. */

import type { Options } from "../../config/options.ts";
import { withRoomFor } from "../../context/budget.ts";
import type { Edit } from "../../context/elide.ts";
import type { EnginePort } from "../../engine/port.ts";
import type { ModelStates } from "../model-state.ts";
import type { ContextStatus } from "../status.ts";
import type { CompactionSlot } from "./compaction-slot.ts";
import type { Cuts } from "./cuts.ts";
import { type MeasuredRequest, type RequestMeasurer, whyTaskCannotFit } from "./measure.ts";

/** Why a remedy wants a cut that our own measure does not call for. */
export type Demand =
  /** The server refused a request of this size. */
  | { kind: "smaller" }
  /** The reply needs its whole limit. */
  | { kind: "reply-room" }
  /** The server refuses what these edits replace. */
  | { kind: "edits"; edits: Edit[] };

export interface TransformParts {
  port: EnginePort;
  options: Options;
  models: ModelStates;
  measurer: RequestMeasurer;
  cuts: Cuts;
  slot: CompactionSlot;
  status: ContextStatus;
}

export class ContextTransform {
  private hasResumed = false;
  private demandForNextTurn: Demand | undefined;

  constructor(private readonly parts: TransformParts) {}

  /** For a reply that is used although it was cut off, so that no remedy follows it. */
  demandNext(demand: Demand | undefined): void {
    this.demandForNextTurn = demand;
  }

  /** For an extension or the model, between turns. */
  compactIfAsked(): Promise<void> {
    const { slot, status, cuts } = this.parts;
    return slot.serve((instructions) => {
      status.forgetUsage();
      return cuts.compactOnRequest(instructions);
    });
  }

  /** A remedy's `demand` asks for a cut that our own measure would not. */
  async apply(demand = this.demandForNextTurn): Promise<MeasuredRequest> {
    const { port, options, models, measurer, cuts, status } = this.parts;
    const state = models.of(port.setup.model);
    this.demandForNextTurn = undefined;
    await Promise.all([this.compactIfAsked(), state.prober?.askIfDue(() => measurer.measureHistory().tokens)]);
    if (!this.hasResumed) cuts.resume(state);
    this.hasResumed = true;

    let request = await measurer.measureRequest();
    if (demand?.kind === "edits") request = await cuts.trim(request, { rung: "clip", edits: demand.edits });
    if (demand?.kind === "reply-room") {
      request = { ...request, budget: withRoomFor(state.beliefs.replyLimit, request.budget, request.floor) };
    }
    const refused = demand?.kind === "smaller";
    if (options.contextGuard && (refused || request.tokens > request.budget.ceiling) && !whyTaskCannotFit(request)) {
      status.forgetUsage();
      request = await cuts.makeFit(request, refused);
    }
    return request;
  }
}
