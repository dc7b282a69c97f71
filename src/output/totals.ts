import { emptyTotals, type InterventionEvent, type JobTotals, type RunEvent, type Totals } from "../shapes/events.ts";
import type { Usage } from "../shapes/types.ts";
import { TOKEN_KINDS } from "../shapes/usage.ts";

type Counter = { [Name in keyof Totals]: Totals[Name] extends number ? Name : never }[keyof Totals];

export const COUNTER_OF: Partial<Record<InterventionEvent["kind"], Counter>> = {
  nudge: "nudges",
  refused_call: "refusedCalls",
  repair: "repairs",
  command_left_running: "commandsLeftRunning",
  service: "services",
  loop: "loops",
  image_withheld: "imagesWithheld",
};

export const emptyJobTotals = (): JobTotals => ({ ...emptyTotals(), starts: 0, seconds: 0 });

function add(totals: Pick<Totals, "tokens" | "cost">, usage: Usage): void {
  for (const kind of TOKEN_KINDS) {
    totals.tokens[kind] += usage[kind];
    totals.tokens.total += usage[kind];
  }
  totals.cost += usage.cost.total;
}

export function spend(totals: Totals, usage: Usage, isEstimate = false): void {
  add(totals, usage);
  totals.estimated ||= isEstimate;
}

export function spendForChild(totals: Totals, usage: Usage, isEstimate: boolean): void {
  spend(totals, usage, isEstimate);
  add(totals.children, usage);
  totals.children.requests++;
}

/**
 * Adds two starts' counters. A flag such as `estimated` keeps the value that either start changed it to.
 * `earlier` may come from a release that had fewer fields.
 */
function added<Fields extends object>(earlier: Fields, later: Fields, initial: Fields): Fields {
  const sums = Object.entries(later).map(([name, value]) => {
    const first = initial[name as keyof Fields];
    const before = earlier[name as keyof Fields] ?? first;
    if (typeof value === "object") return [name, added(before as object, value, first as object)];
    return [name, typeof value === "number" ? Number(before) + value : before === first ? value : before];
  });
  return Object.fromEntries(sums);
}

export const sumTotals = (earlier: Totals, later: Totals): Totals => ({
  ...added(earlier, later, emptyTotals()),
  peakContext: Math.max(earlier.peakContext, later.peakContext),
});

/** Ours say how they were made, and their requests have been counted. */
function extensionsUsage(compaction: { usage?: Usage; details?: unknown } | undefined): Usage | undefined {
  const { method } = Object(compaction?.details);
  return method === "summary" || method === "digest" ? undefined : compaction?.usage;
}

/** How many requests extensions had sent as the latest compaction began. */
const requestsBeforeCompaction = new WeakMap<Totals, number>();

/** Counts the interventions from their events, so the two cannot disagree. Turns and requests are counted as they end. */
export function count(totals: Totals, event: RunEvent): void {
  switch (event.type) {
    case "child_event":
      countForChild(totals, event.event);
      break;
    case "compaction_start":
      requestsBeforeCompaction.set(totals, totals.children.requests);
      break;
    case "compaction_end": {
      if (event.result) totals.compactions++;
      const usage = extensionsUsage(event.result);
      // A summary that the extension asked for through pi has been counted. One that it fetched itself has not.
      if (usage && requestsBeforeCompaction.get(totals) === totals.children.requests)
        spendForChild(totals, usage, false);
      break;
    }
    case "context_status":
      totals.costKnown &&= event.priceKnown;
      totals.peakContext = Math.max(totals.peakContext, event.usage?.tokens ?? 0);
      break;
    case "context_pruned":
      totals.prunes++;
      break;
    case "auto_retry_start":
      totals.retries++;
      break;
    case "intervention": {
      const counter = COUNTER_OF[event.kind];
      if (counter) totals[counter]++;
      if (event.kind === "diagnosis") totals.experiments += event.requests;
      break;
    }
  }
}

/** The size of the context is the run's own, and a child reports its requests one by one. */
function countForChild(totals: Totals, event: RunEvent): void {
  if (event.type === "context_status") totals.costKnown &&= event.priceKnown;
  else if (event.type === "compaction_end") totals.compactions += event.result ? 1 : 0;
  else if (event.type !== "compaction_start") count(totals, event);
}
