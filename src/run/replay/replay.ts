/** `--replay`: a session's replies stand in for the provider. Everything else is live. */
import type { CommandLine, Prompt } from "../../config/command-line.ts";
import type { Options } from "../../config/options.ts";
import type { RunningEngine } from "../../engine/port.ts";
import { restoreKeys } from "../../keys/placeholders.ts";
import { say, warn } from "../../output/streams.ts";
import type { Attempt, MeteredRequest } from "../../shapes/attempt.ts";
import type { ReplayEvent } from "../../shapes/events.ts";
import { abortedReply, blankReply } from "../../shapes/replies.ts";
import type { AgentEvent, AgentMessage, SessionEntry } from "../../shapes/types.ts";
import type { TurnParts } from "../../turn/parts.ts";
import type { MeasuredRequest } from "../../turn/transform/measure.ts";
import { UsageError } from "../../util/errors.ts";
import type { Stop } from "../stop.ts";
import { asPrompt, notRecorded, promptsIn, promptsToAsk, wordsOf } from "./prompts.ts";
import { type RecordedTurn, readRecording, turnsOf } from "./recording.ts";
import { attemptWith, comparableText, differenceBetween, replayedReply } from "./replies.ts";
import { RecordedSizes } from "./sizes.ts";

interface ConversationParts {
  host: { turn: TurnParts };
  engine: RunningEngine;
}

const EVIDENCE = "the replayed session";

function countToReplay(turns: RecordedTurn[], asked: Options["replayTurns"]): number {
  const count = asked === "first-cut" ? turns.findIndex(({ followsCut }) => followsCut) : (asked ?? turns.length);
  if (count >= 0 && count <= turns.length) return count;
  const lack = asked === "first-cut" ? "no cut before a reply" : `only ${turns.length} turns`;
  warn(`--replay-turns ${asked}: the session has ${lack}, so all of it is replayed`);
  return turns.length;
}

export class Replay {
  private readonly branch: SessionEntry[];
  private readonly options: Options;
  private readonly sizes = new RecordedSizes();
  /** Of the run's first session, which alone is replayed. */
  private turn: TurnParts | undefined;
  private recorded: RecordedTurn[] = [];
  /** How many turns are to be replayed, and how many have been. */
  private count = 0;
  private played = 0;
  private isLive = false;
  private resultsSeen = 0;
  /** The user's messages in this run less those recorded before the replies so far. */
  private promptsAhead = 0;
  private checkedPrompt: AgentMessage | undefined;
  private takesRecordedLimits = false;

  constructor(
    { flags, options }: CommandLine,
    private readonly stop: Stop,
  ) {
    const conflict = (["continue", "session", "fork"] as const).find((name) => flags[name]);
    if (conflict || options.restartable) {
      throw new UsageError(
        `--replay starts a new session, so it cannot be combined with --${conflict ?? "restartable"}`,
      );
    }
    this.options = options;
    this.branch = readRecording(options.replay);
  }

  private get handsOver(): boolean {
    return this.options.replayTurns !== undefined;
  }

  private get next(): RecordedTurn | undefined {
    return this.played < this.count ? this.recorded[this.played] : undefined;
  }

  /** Call it once the run's keys are known. Returns the prompts to ask: with none given, the recorded ones. */
  open({ host: { turn }, engine }: ConversationParts, given: Prompt[]): Prompt[] {
    const { port } = turn;
    if (port.history.messages.length > 0) throw new UsageError("--replay starts a new session, and this one exists");
    restoreKeys(this.branch);
    this.turn = turn;
    this.recorded = turnsOf(this.branch);
    this.count = countToReplay(this.recorded, this.options.replayTurns);
    this.takesRecordedLimits = !port.config.factsAbout(port.setup.model).windowIsStated;
    [turn.slot.digestsOnly, turn.status.isFree] = [this.count > 0, true];

    const recorded = promptsIn(this.recorded);
    const own = recorded.flatMap(({ message, interrupts }) => (interrupts ? [] : asPrompt(message)));
    if (given.length === 0) return own;
    const mayChange = ({ text }: Prompt): boolean => this.count > 0 && (engine.hasExtensions() || text.startsWith("/"));
    const asked = promptsToAsk(given, recorded, { mayChange, allowsMore: this.handsOver });
    if (typeof asked === "string") throw new UsageError(asked);
    if (asked.length < own.length) warn("--replay: the session has more prompts than were given; it ends before those");
    return asked;
  }

  answersNext(turn: TurnParts): boolean {
    return turn === this.turn && this.next !== undefined;
  }

  /** Where another turn is due: ends the run, and returns true, if there is nobody to answer it. */
  endsHere(turn: TurnParts): boolean {
    if (turn !== this.turn || this.next || this.handsOver) return false;
    this.stop.request({ reason: "max_turns", cause: `the replayed session has no reply after turn ${this.played}` });
    return true;
  }

  async beforeTransform(turn: TurnParts): Promise<void> {
    if (turn !== this.turn || this.isLive) return;
    const due = this.recorded[this.played];
    if (this.next) this.checkPrompt(turn);
    if (due && !this.handsOver) this.takeLimits(turn, due);
    for (const message of due?.prompts.slice(Math.max(0, this.promptsAhead)) ?? []) {
      await turn.port.record({ ...message, timestamp: Date.now() });
    }
  }

  afterTransform(turn: TurnParts, measured: MeasuredRequest): void {
    if (turn === this.turn && this.next) this.sizes.noteCuts(measured, this.next);
  }

  /** Undefined where the request is the live model's to answer, as any of an extension's own is. */
  answer(turn: TurnParts, { request, purpose }: MeteredRequest): Attempt | undefined {
    const { next } = this;
    if (turn !== this.turn || purpose !== "turn" || request.options.signal?.aborted) return undefined;
    if (this.endsHere(turn)) return attemptWith(abortedReply(blankReply(request.model)));
    if (!next) return void this.handOver(turn);
    this.played++;
    this.resultsSeen = 0;
    this.promptsAhead -= next.prompts.length;
    turn.slot.digestsOnly = this.next !== undefined || !this.handsOver;
    return attemptWith(replayedReply(next), this.sizes.usageOf(next));
  }

  observe(turn: TurnParts, event: AgentEvent): void {
    if (turn !== this.turn || this.isLive || event.type !== "message_end") return;
    const { message } = event;
    if (message.role === "user") this.promptsAhead++;
    if (message.role !== "toolResult" || this.stop.ending) return;
    const recorded = this.recorded[this.played - 1]?.results[this.resultsSeen++];
    const difference = recorded ? differenceBetween(recorded, message) : "none was recorded";
    if (!difference) return;
    this.sizes.noteDrift(comparableText(message).length - (recorded ? comparableText(recorded).length : 0));
    const { toolCallId, toolName } = message;
    const words = `the result of ${toolName} in turn ${this.played} is not the recorded one: ${difference}`;
    this.tell(turn, {
      type: "replay",
      kind: "result_differs",
      turn: this.played,
      toolCallId,
      toolName,
      message: words,
    });
  }

  private handOver(turn: TurnParts): void {
    if (this.isLive) return;
    [this.isLive, turn.status.isFree] = [true, false];
    const message = `the live model takes over after turn ${this.played}`;
    this.tell(turn, { type: "replay", kind: "handed_over", turn: this.played, message });
  }

  private tell({ port }: TurnParts, event: ReplayEvent): void {
    port.emit(event);
    say(event.message);
  }

  /** For a prompt that a template or an extension has had its way with. */
  private checkPrompt({ port }: TurnParts): void {
    const prompt = port.history.currentPrompt;
    if (prompt?.role !== "user" || prompt === this.checkedPrompt) return;
    this.checkedPrompt = prompt;
    const recorded = this.next?.prompts.map(wordsOf) ?? [];
    if (recorded.includes(wordsOf(prompt))) return;
    this.stop.request({ reason: "setup_error", cause: notRecorded(wordsOf(prompt), recorded[0]) });
  }

  /** With no server to ask, what the recorded run learned of it stands. Its options do not: those are this run's. */
  private takeLimits({ port, models }: TurnParts, { reply, setup: { window, replyLimit } }: RecordedTurn): void {
    const { model } = port.setup;
    if (model.id !== reply.model) return;
    const { beliefs } = models.of(model);
    const isServers = window?.source === "server" || window?.source === "refusal";
    const isWanted = isServers || (window?.source === "model" && this.takesRecordedLimits);
    if (window && isWanted && !this.options.contextWindow) beliefs.window.state("server", window.value, EVIDENCE);
    if (replyLimit && this.takesRecordedLimits && replyLimit < beliefs.replyLimit) {
      beliefs.adopt("replyLimit", { value: replyLimit, basis: "stated", evidence: EVIDENCE });
    }
  }
}
