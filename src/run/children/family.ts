/** A run with all that its extensions start, in its process or in others. The head keeps the one account. */
import type { ChildEvent, RunEvent } from "../../shapes/events.ts";
import type { Api, Model, Usage } from "../../shapes/types.ts";
import { estimatedUsage } from "../../shapes/usage.ts";
import type { Spent } from "../budgets.ts";
import type { Ending } from "../ending.ts";
import type { Loss } from "../lost-time.ts";
import type { SharedAccount } from "../meter.ts";
import { estimatePrompt } from "../request-usage.ts";

export type Report =
  /** The estimate is booked if the request is never heard of again. */
  | { type: "request_start"; id: string; estimate: Usage }
  | { type: "request_end"; id: string; usage: Usage; isEstimate: boolean }
  | { type: "refused"; ending: Ending }
  | { type: "lost"; loss: Loss }
  | { type: "joined"; pid: number }
  /** From the head: all that it has spent in its own process, and in a job's earlier starts. */
  | ({ type: "spent" } & Spent)
  | ChildEvent;

export interface Family {
  /** Holds `pi` and pi's packages. */
  readonly folder: string | undefined;
  /** Why the family's budgets allow no further request to `model`. */
  limitReached(model: Model<Api>): Ending | undefined;
  report(report: Report): void;
}

export const ACCOUNT_FILE = "account.jsonl";
export const EVENTS_FILE = "events.jsonl";
/** How often a process looks for what the others have done. */
export const POLL_MS = 200;

/** These only repeat what others say. */
const UNREPORTED = /^(message_(start|update)|tool_execution_update|turn_(start|end)|agent_end|entry_appended)$/;

export function reportEvent(family: Family, child: string, event: RunEvent): void {
  if (!UNREPORTED.test(event.type)) family.report({ type: "child_event", child, event });
}

let requests = 0;

export const childAccount = (family: Family): SharedAccount => ({
  limitReached(model) {
    const ending = family.limitReached(model);
    if (ending) family.report({ type: "refused", ending });
    return ending;
  },
  open(sent) {
    const id = `${process.pid}-${++requests}`;
    family.report({ type: "request_start", id, estimate: estimatedUsage(sent.request.model, estimatePrompt(sent), 0) });
    return (usage, isEstimate) => family.report({ type: "request_end", id, usage, isEstimate });
  },
  lose: (loss) => family.report({ type: "lost", loss }),
});
