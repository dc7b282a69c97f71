/** The family as the user's own run sees it: it books what the children spend, prints their events, and ends them. */
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ParentRun } from "../../config/parent-run.ts";
import { inAgentDir } from "../../config/paths.ts";
import { PARENT_KEY_VARIABLE } from "../../config/task-environment.ts";
import { approvedFolder } from "../../engine/startup/trust.ts";
import { scratchPath } from "../../output/scratch.ts";
import { warn } from "../../output/streams.ts";
import { spendForChild } from "../../output/totals.ts";
import type { Api, Model, ThinkingLevel, Usage } from "../../shapes/types.ts";
import { TOKEN_KINDS } from "../../shapes/usage.ts";
import { isAlive, kill } from "../../tools/processes.ts";
import { messageOf } from "../../util/errors.ts";
import { limitReached, type Spent } from "../budgets.ts";
import type { Ending } from "../ending.ts";
import type { RunState } from "../state.ts";
import { ACCOUNT_FILE, EVENTS_FILE, type Family, POLL_MS, type Report } from "./family.ts";
import { Journal } from "./journal.ts";
import { describeParent, fillSharedFolder } from "./shared-folder.ts";

/** A run exits within this long of a SIGTERM. */
const EXIT_WAIT_MS = 2000;
const EXIT_POLL_MS = 10;

export class Head implements Family {
  readonly folder = scratchPath("children");
  private parent: ParentRun;
  /** The newest account comes first. Older ones are of a folder that has been deleted, and may still be written to. */
  private readonly journals: Journal<Report>[] = [];
  private readonly processes = new Set<number>();
  private readonly underWay = new Map<string, Usage>();
  private refusal: Ending | undefined;
  /** What the newest account holds of other processes' requests. */
  private inAccount: Spent = { tokens: 0, cost: 0 };
  private published = "";
  private isClosed = false;

  constructor(
    private readonly run: RunState,
    private readonly engine: string,
  ) {
    const { flags, options, given } = run.commandLine;
    const variables = Object.entries(process.env).filter(([name]) => name.startsWith("PI_HEADLESS_"));
    this.parent = {
      pid: process.pid,
      agentDir: inAgentDir(),
      options: { ...options, engine },
      given: [...given],
      approvedFolder,
      variables: variables.map(([name, value]) => `${name}=${value}`),
      endsAt: undefined,
      choice: { provider: flags.provider, model: flags.model, thinking: flags.thinking },
      model: undefined,
    };
    if (flags["api-key"]) process.env[PARENT_KEY_VARIABLE] = flags["api-key"];
    run.meter.shared = { limitReached: () => void this.catchUp(), open: () => () => this.publishSpent() };
    run.stop.signal.addEventListener("abort", () => this.signalAll("SIGTERM"));
    // A usage error ends the process without an ending.
    process.on("exit", () => this.close());
    this.catchUp();
    setInterval(() => this.catchUp(), POLL_MS).unref();
  }

  limitReached(model: Model<Api>): Ending | undefined {
    this.catchUp();
    return limitReached(this.run.options, this.run.meter.spent, model);
  }

  report(report: Report): void {
    this.take(report);
    if (report.type === "request_end") this.publishSpent();
  }

  /** What later children are to take. */
  offerModel({ headers: _mayHoldKeys, ...model }: Model<Api>, thinking: ThinkingLevel): void {
    this.parent = { ...this.parent, model, choice: { provider: model.provider, model: model.id, thinking } };
    this.writeFolder((folder) => this.describe(folder));
  }

  /** The budget that has kept a child from its work, if one has. The run has then not simply finished. */
  limitMet(): Ending | undefined {
    this.catchUp();
    return this.refusal;
  }

  /** Asks the other processes to end, and resolves when they have. */
  async dismiss(): Promise<void> {
    this.signalAll("SIGTERM");
    for (const until = Date.now() + EXIT_WAIT_MS; this.processes.size > 0 && Date.now() < until; this.catchUp()) {
      await sleep(EXIT_POLL_MS);
    }
  }

  /** For the last moment: kills what is left, and closes the account. */
  close(): void {
    // A child that is still starting then finds no run to join.
    this.isClosed = true;
    this.writeFolder((folder) => rmSync(folder, { recursive: true, force: true }));
    this.signalAll("SIGKILL");
    for (const [id, usage] of this.underWay) this.take({ type: "request_end", id, usage, isEstimate: true });
  }

  private signalAll(signal: NodeJS.Signals): void {
    this.catchUp();
    for (const pid of this.processes) kill(pid, signal);
  }

  private catchUp(): void {
    // The model may have emptied the temporary folder.
    if (this.folder && !this.isClosed && !existsSync(join(this.folder, ACCOUNT_FILE))) this.layOut();
    for (const journal of this.journals) {
      for (const report of journal.news()) {
        this.take(report);
        if (report.type !== "request_end" || journal !== this.journals[0]) continue;
        for (const kind of TOKEN_KINDS) this.inAccount.tokens += report.usage[kind];
        this.inAccount.cost += report.usage.cost.total;
      }
    }
    for (const pid of this.processes) if (!isAlive(pid)) this.processes.delete(pid);
    this.publishSpent();
  }

  private take(report: Report): void {
    switch (report.type) {
      case "child_event":
        this.run.emit(report);
        break;
      case "request_start":
        this.underWay.set(report.id, report.estimate);
        break;
      case "request_end":
        if (!this.underWay.delete(report.id)) break;
        spendForChild(this.run.transcript.totals, report.usage, report.isEstimate);
        this.run.meter.watcher?.changed();
        break;
      case "lost":
        this.run.meter.lostTime.add(report.loss);
        break;
      case "refused":
        this.refusal ??= report.ending;
        break;
      case "joined":
        this.processes.add(report.pid);
        if (this.run.stop.ending) kill(report.pid, "SIGTERM");
        break;
    }
  }

  private publishSpent(): void {
    const { maxBudgetUsd, maxTotalTokens } = this.run.options;
    if (maxBudgetUsd === 0 && maxTotalTokens === 0) return;
    const { tokens, cost } = this.run.meter.spent;
    const spent: Report = { type: "spent", tokens: tokens - this.inAccount.tokens, cost: cost - this.inAccount.cost };
    const line = JSON.stringify(spent);
    if (line !== this.published) this.journals[0]?.append(line);
    this.published = line;
  }

  private layOut(): void {
    this.writeFolder((folder) => {
      fillSharedFolder(folder, this.engine);
      this.describe(folder);
      this.journals.unshift(...[ACCOUNT_FILE, EVENTS_FILE].map((name) => new Journal<Report>(join(folder, name))));
      [this.inAccount, this.published] = [{ tokens: 0, cost: 0 }, ""];
    });
  }

  private describe(folder: string): void {
    const { options, meter } = this.run;
    const endsAt = options.deadline > 0 ? Date.now() + meter.secondsLeft * 1000 : undefined;
    describeParent(folder, { ...this.parent, endsAt });
  }

  /** The run itself needs nothing of the folder. */
  private writeFolder(write: (folder: string) => void): void {
    try {
      if (this.folder) write(this.folder);
    } catch (error) {
      if (Object(error).code !== "ENOENT")
        warn(`the temporary folder cannot be written, so extensions may be unable to start pi: ${messageOf(error)}`);
    }
  }
}
