/** Hands pi's compaction our cut, and a summary or a digest of what goes. */

import type { Options } from "../../config/options.ts";
import { digest, shortRecord } from "../../context/digest.ts";
import type { Compact, Item } from "../../context/plan.ts";
import { quotable } from "../../context/repairs.ts";
import { CUT_NOTE, withTask } from "../../context/summary-text.ts";
import { CANCELLED, type Compaction, type CompactionJob, type EnginePort, type Summary } from "../../engine/port.ts";
import { warn } from "../../output/streams.ts";
import type { CompactionReason, FileLists } from "../../shapes/types.ts";
import { unlessAborted, within } from "../../util/async.ts";
import { sumOf } from "../../util/groups.ts";
import type { CompactionSlot } from "./compaction-slot.ts";
import type { MeasuredRequest } from "./measure.ts";
import { Summariser, type SummaryOutcome } from "./summariser.ts";

export interface CompactionOrder {
  reason: CompactionReason;
  request: MeasuredRequest;
  cut: Compact;
  instructions?: string;
  /** Goes straight to the digest, past any extension's veto. */
  lastResort?: boolean;
}

/** A digest lists things, and a longer list tells the model little more. */
const LONGEST_DIGEST = 3000;
const SHORTEST_DIGEST = 150;
/** The record beside a summary takes at most this many tokens, and this share of the room for both. */
const LONGEST_RECORD = 500;
const RECORD_SHARE = 1 / 3;
/** A cancelled compaction ends at once, unless an extension's handler hangs in it. */
const CANCEL_WAIT_MS = 100;

/** The part of the history that goes: the previous summary, and the items since. */
function replacedBy({ request, cut }: CompactionOrder): { previousSummary: string | undefined; items: Item[] } {
  const old = request.items.slice(0, cut.keepFrom);
  const summaryAt = old.findIndex(({ source }) => source.role === "compactionSummary");
  const previous = old[summaryAt]?.shown;
  const previousSummary = previous && "summary" in previous ? previous.summary : undefined;
  return { previousSummary, items: old.slice(summaryAt + 1) };
}

export class Compactor {
  private readonly summariser: Summariser;

  constructor(
    private readonly port: EnginePort,
    options: Options,
    private readonly slot: CompactionSlot,
    private readonly closed: AbortSignal,
  ) {
    this.summariser = new Summariser(port, options, slot);
  }

  /** Never rejects. */
  async run(order: CompactionOrder): Promise<Compaction | Error> {
    if (this.closed.aborted) return new Error(CANCELLED);
    const work = this.slot.begin(() => this.port.compact(this.jobFor(order)));
    const outcome =
      (await unlessAborted(work, this.closed)) ?? (await within(CANCEL_WAIT_MS, work)) ?? new Error(CANCELLED);
    this.slot.end(outcome);
    return outcome;
  }

  private jobFor(order: CompactionOrder): CompactionJob {
    const { reason, request, cut, instructions } = order;
    const { previousSummary, items } = replacedBy(order);
    return {
      reason,
      instructions,
      tokens: request.tokens,
      ceiling: request.budget.ceiling,
      askExtensions: !order.lastResort,
      messagesToSummarize: items.map(({ source }) => source),
      previousSummary,
      firstKept: request.items[cut.keepFrom]?.source,
      summarise: (files, signal) => this.summaryOrDigest(order, files, signal),
    };
  }

  private async summaryOrDigest(order: CompactionOrder, files: FileLists, signal: AbortSignal): Promise<Summary> {
    const { reason, request, cut, instructions, lastResort } = order;
    const { previousSummary, items } = replacedBy(order);
    const { ofText, ofMessage } = request.state.estimator;
    const old = request.items.slice(0, cut.keepFrom);
    const replacedTokens = sumOf(old, ({ status, shown }) => (status === "task" ? 0 : ofMessage(shown)));
    // Where there is next to nothing to replace, a summary need only be as short as a digest could be.
    const room = Math.max(SHORTEST_DIGEST, Math.min(cut.summaryRoom, replacedTokens * 0.9));
    const facts = { messages: quotable(items), previousSummary, files, ofText };
    const record = shortRecord({ ...facts, tokens: Math.min(LONGEST_RECORD, room * RECORD_SHARE) });

    const { text, isCut, error, rejected, usage }: SummaryOutcome = lastResort
      ? {}
      : await this.summariser.write({
          signal,
          request,
          keepFrom: cut.keepFrom,
          overflowed: reason === "overflow",
          messages: items.map(({ shown }) => shown),
          previousSummary,
          instructions,
          mostTokens: room - ofText(record),
          replacedTokens: Math.max(replacedTokens, room),
        });
    const problem = error && !signal.aborted && this.slot.noteError(error);
    // After a refusal the run ends, and says why.
    if (problem && !request.state.refusal)
      warn(`${problem}; using a digest, a plain list of the files and calls so far`);
    if (isCut) warn(`${this.slot.noteError("the summary was cut off")}; it is marked as such, and backed by a digest`);

    const digestTokens = Math.max(SHORTEST_DIGEST, Math.min(cut.summaryRoom, replacedTokens / 2, LONGEST_DIGEST));
    const method = text && !isCut ? "summary" : "digest";
    const opening = isCut ? `${text}\n\n${CUT_NOTE}\n\n` : "";
    const tokens = isCut ? Math.min(digestTokens, Math.max(0, room - ofText(opening))) : digestTokens;
    const summary = method === "summary" ? `${text}\n\n${record}`.trimEnd() : opening + digest({ ...facts, tokens });
    const tokensAfter = Math.round(Math.max(0, request.tokens - replacedTokens) + ofText(summary));
    const { window, ceiling } = request.budget;
    const task = old.flatMap(({ status, source }) => (status === "task" ? source : []));
    const turnsKept = request.items.slice(cut.keepFrom).filter(({ source }) => source.role === "assistant").length;
    return {
      summary: withTask(summary, task),
      usage,
      details: {
        ...files,
        method,
        tokensAfter,
        turnsKept,
        window,
        ceiling,
        ...(isCut && { hasCutSummary: true }),
        ...(rejected && { rejectedSummary: rejected }),
      },
    };
  }
}
