/** What one session's model calls work with. */

import type { Options } from "../config/options.ts";
import { CutHistory } from "../context/cut-history.ts";
import type { Locate } from "../context/elide.ts";
import { Outgoing } from "../context/outgoing.ts";
import type { EnginePort } from "../engine/port.ts";
import type { Beliefs } from "../server/beliefs.ts";
import { ModelStates } from "./model-state.ts";
import { ContextStatus } from "./status.ts";
import { CompactionSlot } from "./transform/compaction-slot.ts";
import { Compactor } from "./transform/compactor.ts";
import { Cuts } from "./transform/cuts.ts";
import { RequestMeasurer } from "./transform/measure.ts";
import { ContextTransform, type TransformParts } from "./transform/transform.ts";

export interface TurnParts extends TransformParts {
  history: CutHistory;
  locateElided: Locate;
  outgoing: Outgoing;
  transform: ContextTransform;
}

/** `closed` aborts when the run stops or the session is replaced. */
export function createTurnParts(
  port: EnginePort,
  options: Options,
  beliefs: Map<string, Beliefs>,
  closed: AbortSignal,
): TurnParts {
  const models = new ModelStates(port.config, options, beliefs, closed);
  const history = new CutHistory();
  const slot = new CompactionSlot(closed, () => status.report());
  const status = new ContextStatus(port, models, slot);
  const measurer = new RequestMeasurer(port, models, history);
  const cuts = new Cuts(port, options, history, measurer, new Compactor(port, options, slot, closed));
  const parts = { port, options, models, measurer, cuts, slot, status };
  const [outgoing, transform] = [new Outgoing(port.toLlm), new ContextTransform(parts)];
  return { ...parts, history, locateElided: cuts.files.locate, outgoing, transform };
}
