/** Folds a transcript or a session into figures. It keeps a few facts of each turn, and no message. */

import { COUNTER_OF } from "../../output/totals.ts";
import { readOverflow } from "../../server/overflow.ts";
import { PRUNE_ENTRY, SETTLED_ENTRY } from "../../shapes/events.ts";
import type { Mark, Skipped } from "../../shapes/report.ts";
import { CUT_ENTRY, SETUP_ENTRY, START_ENTRY, TIME_ENTRY } from "../../shapes/saved.ts";
import { grouped } from "../text/format.ts";
import { excerpt, type Fields, fieldsOf, listOf, numberOf, textOf } from "./fields.ts";
import { Clock, Spending } from "./spending.ts";
import { Story } from "./story.ts";

export interface Reply {
  kind: "answer" | "calls" | "empty" | "length" | "aborted" | "error" | "overflow";
  error: string;
}

/** The newest prompt or reply and what came after it, which is all that decides how a run ended. */
export interface Tail {
  reply?: Reply;
  /** A session does not record the reason. */
  compaction?: { reason: string; state: "open" | "done" | "failed" };
  loopEnded?: boolean;
  settled?: { reason: string; outcome: string; failure: string; blame: string; cause: string };
}

export const NAMES_ERROR = /error/i;

const sizes = (before: unknown, after: unknown): string =>
  `${grouped(numberOf(before))}${numberOf(after) ? ` to ${grouped(numberOf(after))}` : ""} tokens`;

function replyKind(message: Fields): Reply["kind"] {
  const parts = listOf(message.content);
  if (message.stopReason === "aborted") return "aborted";
  if (parts.some((part) => part.type === "toolCall")) return "calls";
  if (message.stopReason === "length") return "length";
  return message.stopReason !== "toolUse" && parts.some((part) => textOf(part.text).trim()) ? "answer" : "empty";
}

export class LoggedRun {
  /** Whether anything of pi's was read at all. */
  recognised = false;
  isTrajectory = false;
  isSession = false;
  /** Whether pi-headless wrote the log. */
  ours = false;
  /** Whether the latest run would have recorded even a finish, so that an answer alone is none. */
  promisesEnding = false;
  /** The pi that pi-headless ran on, by its latest ending. */
  engine: string | null = null;
  tail: Tail = {};
  /** The most telling line of text since the last record: the first that names an error, else the last. */
  lastWords = "";
  /** The files that were read. */
  readonly logs: string[] = [];
  readonly skipped: Skipped = { textLines: 0, brokenLines: 0, oversizedLines: 0, tornLastLines: 0 };
  readonly spending = new Spending();
  readonly clock = new Clock();
  readonly interventions = new Map<string, number>();
  toolErrors = 0;
  retries = 0;
  cutOffReplies = 0;
  window: number | null = null;
  /** Whether nothing had stated the window by the end. */
  windowAssumed = false;
  ceiling: number | null = null;
  /** Whether the latest run has ended in order. Unlike the tail, this outlasts the prompt that begins the next. */
  private hasEnded = false;
  /** What `context_status` said of this turn's request. */
  private statedSize: number | null = null;

  constructor(readonly story = new Story()) {}

  text(line: string): void {
    if (!NAMES_ERROR.test(this.lastWords)) this.lastWords = line;
  }

  record(record: Fields): void {
    this.lastWords = "";
    this.story.entry(record.id);
    switch (record.type) {
      case "session":
        this.recognised ||= "cwd" in record;
        this.endRun();
        [this.tail, this.promisesEnding] = [{}, false];
        this.story.beginLog(textOf(record.cwd), textOf(record.id));
        this.spending.beginRun();
        break;
      case "message":
        this.sessionMessage(fieldsOf(record.message), record);
        break;
      case "message_end":
        this.message(fieldsOf(record.message));
        break;
      case "custom_message":
        this.tail = {};
        this.story.prompt(record, excerpt(record.customType));
        break;
      case "turn_end":
        this.turnEnded();
        break;
      case "agent_end":
        this.tail.loopEnded = true;
        break;
      case "auto_retry_start":
        this.retries++;
        break;
      case "compaction_start":
        this.tail.compaction = { reason: textOf(record.reason), state: "open" };
        break;
      case "compaction_end":
        if (record.result) this.compacted(fieldsOf(record.result), textOf(record.reason));
        else this.tail.compaction = { reason: textOf(record.reason), state: "failed" };
        if (!record.result && record.errorMessage) this.story.note("error", excerpt(record.errorMessage));
        break;
      case "compaction":
        this.compacted(record, "");
        break;
      case "branch_summary":
      case "usage":
        this.spending.add(record.usage);
        break;
      case "entry_appended":
        if (fieldsOf(record.entry).type === "usage") this.spending.add(fieldsOf(record.entry).usage);
        break;
      case "context_status":
        this.status(record);
        break;
      case "context_pruned":
        this.pruned(record);
        break;
      case "intervention":
        this.intervened(excerpt(record.kind) || "unknown", 1);
        this.spending.add(record.usage);
        this.story.note(excerpt(record.kind), textOf(record.message));
        break;
      case "replay":
        this.story.note("replay", textOf(record.message));
        break;
      case "finish_condition":
        this.story.note(`finish ${excerpt(record.condition)}`, record.passed ? "passed" : textOf(record.output));
        // The answer before it did not end the run.
        if (record.passed === false) this.tail = {};
        break;
      case "agent_settled":
        this.settled(record);
        this.clock.spend(fieldsOf(record.totals));
        break;
      case "child_event":
        if (fieldsOf(record.event).type === "message_end")
          this.spending.ofChildren.push(fieldsOf(fieldsOf(record.event).message).usage);
        break;
      case "custom":
        this.ownEntry(record.customType, fieldsOf(record.data));
        break;
    }
    // A resumed run prints its session's header, which is older than the run.
    if (record.type !== "session") this.clock.see(record.timestamp);
  }

  /** A compaction that the log ends in has no result, but belongs on the chart. */
  get marks(): Mark[] {
    const { happenings, turns } = this.story;
    const open = { kind: "compaction", afterTurn: turns.length, text: "started, and never ended" };
    const marked = happenings.filter(({ kind, removed }) => kind === "error" || removed !== undefined);
    if (this.tail.compaction?.state === "open") marked.push(open);
    return marked.map(({ kind, afterTurn, text }) => ({ kind: kind as Mark["kind"], afterTurn, text }));
  }

  /** Only a session of ours may leave out a finish, so any other log without an ending was stopped from outside. */
  get wasKilled(): boolean {
    return !this.tail.settled && (this.promisesEnding || (this.ours && this.tail.reply?.kind !== "answer"));
  }

  endRun(): void {
    if (this.wasKilled) this.spending.lackTotals();
  }

  private ownEntry(type: unknown, data: Fields): void {
    if (type === PRUNE_ENTRY) this.pruned(data);
    if (type === CUT_ENTRY) this.story.edited(data);
    if (type === SETTLED_ENTRY) {
      this.settled(data);
      // A session has no intervention events, only their totals.
      for (const [kind, name] of Object.entries(COUNTER_OF))
        this.intervened(kind, numberOf(fieldsOf(data.totals)[name]));
    }
    if (type === TIME_ENTRY) this.clock.spend(data);
    if (type === SETUP_ENTRY) this.ours = true;
    if (type !== START_ENTRY) return;
    if (this.ours && !this.hasEnded) this.spending.lackTotals();
    [this.promisesEnding, this.hasEnded] = [data.checksFinish === true, false];
    this.spending.beginRun();
  }

  /** A session has no retry events: there, a retry is a reply straight after a failed one. */
  private sessionMessage(message: Fields, entry: Fields): void {
    if (message.role === "assistant" && this.tail.reply?.kind === "error" && !this.tail.settled) this.retries++;
    this.isSession = true;
    this.message(message, entry);
  }

  private message(message: Fields, entry?: Fields): void {
    this.recognised ||= "role" in message;
    this.clock.seeMessage(message);
    const promptTokens = this.spending.add(message.usage);
    if (message.role === "toolResult" && message.isError === true) this.toolErrors++;
    if (message.role === "user" || message.role === "custom") this.tail = {};
    if (message.role === "toolResult") this.story.result(message, entry);
    if (message.role === "user") this.story.prompt(message);
    if (message.role !== "assistant") return;

    const reply = message.stopReason === "error" ? this.failed(message) : { kind: replyKind(message), error: "" };
    if (message.stopReason !== "error" && reply.kind !== "aborted") {
      this.story.reply(message, promptTokens, entry);
      this.spending.checkReply(message.usage);
      if (message.stopReason === "length") this.cutOffReplies++;
    }
    [this.tail, this.hasEnded] = [{ reply }, reply.kind === "answer" && !this.promisesEnding];
  }

  private failed({ errorMessage }: Fields): Reply {
    const message = textOf(errorMessage);
    const status = Number(/^[45]\d\d\b/.exec(message)?.[0]) || undefined;
    const overflow = readOverflow({ status, message });
    this.window = overflow?.window ?? this.window;
    const error = excerpt(message) || "the request failed with no message";
    this.story.note("error", error);
    // A cache that other clients filled, or a cap on replies alone, says nothing about this run's context.
    const isContext = overflow !== undefined && overflow.kind !== "pool-full" && overflow.replyLimit === undefined;
    return { kind: isContext ? "overflow" : "error", error };
  }

  private compacted(result: Fields, reason: string): void {
    const details = fieldsOf(result.details);
    this.spending.add(result.usage);
    if ("ceiling" in details) this.limits(details);
    this.tail.compaction = { reason, state: "done" };
    const change = sizes(result.tokensBefore, details.tokensAfter ?? result.estimatedTokensAfter);
    this.story.compacted(result, details.method === "digest" ? `${change}, by digest` : change);
  }

  private pruned(prune: Fields): void {
    this.limits(prune);
    const change = sizes(prune.tokensBefore, prune.tokensAfter);
    this.story.pruned(prune, prune.rung === "clip" ? `${change}, newest turn clipped` : change);
  }

  private status(status: Fields): void {
    this.limits(status);
    this.promisesEnding = true;
    this.windowAssumed = status.windowSource === "fallback";
    this.statedSize = numberOf(fieldsOf(status.usage).tokens) || this.statedSize;
  }

  /** Where the server reports no usage, the runner's estimate is the only size there is. */
  private turnEnded(): void {
    const turn = this.story.turns.at(-1);
    if (turn) turn.tokens ??= this.statedSize;
    this.statedSize = null;
  }

  private settled(event: Fields): void {
    // pi 1.x has an event of the same name, which gives no reason.
    if (!event.reason) return;
    this.recognised = this.hasEnded = true;
    if (this.story.turns.at(-1)?.endedAt === undefined) this.story.endTurn(event.timestamp);
    this.engine = excerpt(event.engine) || null;
    this.cutOffReplies = Math.max(this.cutOffReplies, numberOf(fieldsOf(event.totals).cutOffReplies));
    this.spending.settle(fieldsOf(event.totals));
    this.tail.settled = {
      reason: excerpt(event.reason),
      outcome: textOf(event.outcome),
      failure: excerpt(event.failure),
      blame: excerpt(event.blame),
      cause: excerpt(event.cause),
    };
  }

  private intervened(kind: string, times: number): void {
    if (times > 0) this.interventions.set(kind, (this.interventions.get(kind) ?? 0) + times);
  }

  private limits({ window, ceiling }: Fields): void {
    this.ours = true;
    this.window = numberOf(window) || this.window;
    this.ceiling = numberOf(ceiling) || this.ceiling;
  }
}
