/** The family as a process that an extension started sees it: it reports to the head, and ends with it. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { isMainThread } from "node:worker_threads";
import { PARENT_FILE, type ParentRun } from "../../config/parent-run.ts";
import { safeJson } from "../../keys/json-line.ts";
import type { Api, Model } from "../../shapes/types.ts";
import { TOKEN_KINDS } from "../../shapes/usage.ts";
import { isAlive } from "../../tools/processes.ts";
import { limitReached, type Spent } from "../budgets.ts";
import type { Ending } from "../ending.ts";
import type { RunState } from "../state.ts";
import { ACCOUNT_FILE, childAccount, EVENTS_FILE, type Family, POLL_MS, type Report, reportEvent } from "./family.ts";
import { Journal } from "./journal.ts";

export const PARENT_ENDED: Ending = { reason: "signal", cause: "the parent run has ended", signal: "SIGTERM" };

export class Member implements Family {
  private readonly account: Journal<Report>;
  private readonly events: Journal<Report>;
  private byHead: Spent = { tokens: 0, cost: 0 };
  private readonly byMembers: Spent = { tokens: 0, cost: 0 };

  constructor(
    run: RunState,
    readonly folder: string,
    private readonly parent: ParentRun,
  ) {
    this.account = new Journal(join(folder, ACCOUNT_FILE));
    this.events = new Journal(join(folder, EVENTS_FILE));
    // A worker thread ends with its process, which may be the head's.
    if (isMainThread) this.report({ type: "joined", pid: process.pid });
    run.meter.shared = childAccount(this);
    run.transcript.listeners.push((event) => reportEvent(this, `process ${process.pid}`, event));
    // The head removes the folder before it looks for the last time at who has joined.
    if (!existsSync(join(folder, PARENT_FILE)) || !isAlive(parent.pid)) run.stop.request(PARENT_ENDED);
    setInterval(() => run.stop.ending || isAlive(parent.pid) || run.stop.request(PARENT_ENDED), POLL_MS).unref();
  }

  limitReached(model: Model<Api>): Ending | undefined {
    for (const report of this.account.news()) {
      if (report.type === "spent") this.byHead = report;
      if (report.type !== "request_end") continue;
      for (const kind of TOKEN_KINDS) this.byMembers.tokens += report.usage[kind];
      this.byMembers.cost += report.usage.cost.total;
    }
    const { byHead, byMembers } = this;
    const spent = { tokens: byHead.tokens + byMembers.tokens, cost: byHead.cost + byMembers.cost };
    return limitReached(this.parent.options, spent, model);
  }

  report(report: Report): void {
    (report.type === "child_event" ? this.events : this.account).append(safeJson(report));
  }
}
