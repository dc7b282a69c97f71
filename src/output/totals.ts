import type { InterventionEvent, JobTotals, RunEvent, Totals } from "../shapes/events.ts";
import type { Usage } from "../shapes/types.ts";
import { TOKEN_KINDS } from "../shapes/usage.ts";

type Counter = { [Name in keyof Totals]: Totals[Name] extends number ? Name : never }[keyof Totals];

const COUNTER_OF: Partial<Record<InterventionEvent["kind"], Counter>> = {
  nudge: "nudges",
  loop: "loops",
  repair: "repairs",
  refused_call: "refusedCalls",
  command_left_running: "commandsLeftRunning",
  service: "services",
};

export const emptyTotals = (): Totals => ({
  turns: 0,
  peakContext: 0,
  tokens: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, total: 0 },
  cost: 0,
  estimated: false,
  costKnown: true,
  prunes: 0,
  compactions: 0,
  retries: 0,
  nudges: 0,
  loops: 0,
  refusedCalls: 0,
  repairs: 0,
  experiments: 0,
  commandsLeftRunning: 0,
  services: 0,
  lostSeconds: 0,
});

export const emptyJobTotals = (): JobTotals => ({ ...emptyTotals(), starts: 0, seconds: 0 });

export function spend(totals: Totals, usage: Usage, isEstimate = false): void {
  for (const kind of TOKEN_KINDS) {
    totals.tokens[kind] += usage[kind];
    totals.tokens.total += usage[kind];
  }
  totals.cost += usage.cost.total;
  totals.estimated ||= isEstimate;
}

/**
 * Adds two starts' counters. A flag such as `estimated` keeps the value that either start changed it to.
 * `earlier` may come from a release that had fewer fields.
 */
function added<Fields extends object>(earlier: Fields, later: Fields, initial: Fields): Fields {
  const sums = Object.entries(later).map(([name, value]) => {
    const first = initial[name as keyof Fields];
    const before = earlier[name as keyof Fields] ?? first;
    return [name, typeof value === "number" ? Number(before) + value : before === first ? value : before];
  });
  return Object.fromEntries(sums);
}

export function sumTotals(earlier: Totals, later: Totals): Totals {
  const initial = emptyTotals();
  return {
    ...added(earlier, later, initial),
    peakContext: Math.max(earlier.peakContext, later.peakContext),
    tokens: added(earlier.tokens, later.tokens, initial.tokens),
  };
}

/** Ours say how they were made, and their requests have been counted. */
function extensionsUsage(compaction: { usage?: Usage; details?: unknown } | undefined): Usage | undefined {
  const { method } = Object(compaction?.details);
  return method === "summary" || method === "digest" ? undefined : compaction?.usage;
}

/** Counts the interventions from their events, so the two cannot disagree. Turns and requests are counted as they end. */
export function count(totals: Totals, event: RunEvent): void {
  switch (event.type) {
    case "compaction_end": {
      if (event.result) totals.compactions++;
      const usage = extensionsUsage(event.result);
      if (usage) spend(totals, usage);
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
