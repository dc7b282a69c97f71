/** `--replay`: a session's prompts, notes and replies are played again, and its calls run in this folder. */
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { CommandLine, Note, Prompt } from "../../config/command-line.ts";
import type { Options } from "../../config/options.ts";
import { hasPlaceholders, restoreKeys } from "../../keys/placeholders.ts";
import { say, warn } from "../../output/streams.ts";
import type { Attempt, AttemptResult, MeteredRequest } from "../../shapes/attempt.ts";
import { contentText } from "../../shapes/content.ts";
import { type AgentSettledEvent, type ReplayEvent, SETTLED_ENTRY } from "../../shapes/events.ts";
import { abortedReply, blankReply, finalEvent } from "../../shapes/replies.ts";
import { savedData } from "../../shapes/saved.ts";
import type { AgentEvent, AssistantMessage, SessionEntry } from "../../shapes/types.ts";
import { noUsage, promptTokensOf } from "../../shapes/usage.ts";
import { callsIn } from "../../turn/calls.ts";
import type { TurnParts } from "../../turn/parts.ts";
import type { MeasuredRequest } from "../../turn/transform/measure.ts";
import { UsageError } from "../../util/errors.ts";
import { oneLine } from "../../util/text.ts";
import type { Ending } from "../ending.ts";
import type { Stop } from "../stop.ts";
import { stopUnfinishedCommands } from "../unfinished-commands.ts";
import { ReplayedCalls } from "./calls.ts";
import { Paths } from "./paths.ts";
import {
  type Input,
  inputsSinceReply,
  kindOf,
  type RecordedRequest,
  type RecordedTurn,
  readRecording,
  turnsOf,
} from "./recording.ts";
import { withRecordedSettings } from "./settings.ts";

const EVIDENCE = "the replayed session";
const QUOTED = 80;
/** Times and ids differ in every run. Past this share of the prompt, the differences change its size. */
const MOST_DRIFT = 0.02;
const CHARS_PER_TOKEN = 4;

function countToReplay(turns: RecordedTurn[], asked: Options["replayTurns"]): number {
  const count = asked === "first-cut" ? turns.findIndex(({ cuts }) => cuts.any) : (asked ?? turns.length);
  if (count >= 0 && count <= turns.length) return count;
  const lack = asked === "first-cut" ? "no cut before a reply" : `only ${turns.length} turns`;
  warn(`--replay-turns ${asked}: the session has ${lack}, so all of it is replayed`);
  return turns.length;
}

/** It ends on a later turn of the event loop, as a server's would, so that timers and signals are served. */
function attemptWith(reply: Promise<AssistantMessage>, recordedUsage?: AttemptResult["recordedUsage"]): Attempt {
  const facts = { answered: false, started: false, refusal: undefined, thrown: undefined, interruption: undefined };
  const whole = { ...facts, finishReason: undefined, isBuiltIn: false, closedStream: true, silentMs: 0, waitedMs: 0 };
  const result = reply.then((message) => nextTurnOfLoop({ ...whole, message, recordedUsage }));
  async function* events(): Attempt["events"] {
    yield finalEvent((await result).message);
  }
  return { events: events(), result, settled: result.then(() => {}) };
}

export class Replay {
  readonly commandLine: CommandLine;
  private readonly branch: SessionEntry[];
  private readonly paths: Paths;
  /** How many turns are to be replayed, and how many have been. */
  private readonly count: number;
  private played = 0;
  private turns: RecordedTurn[];
  private end: RecordedRequest;
  /** Both are set by `claim`. */
  private turn!: TurnParts;
  private stop!: Stop;
  /** Set by `open`, which a run that is stopped first never reaches. */
  private calls: ReplayedCalls | undefined;
  private isLive = false;
  /** The recorded prompts that the run is to ask, by the object that it is given for each. */
  private readonly recordedAs = new Map<Prompt | Note | undefined, Input>();
  private asking: Input | undefined;
  /** While the requests are the recorded ones, the server's counts of those decide where cuts fall. */
  private isInStep = true;
  private takesRecordedLimits = false;

  /** Refuses what cannot be replayed here, before anything is loaded or run. */
  constructor(own: CommandLine) {
    const { options } = own;
    const given = { ...own.flags, ...options };
    const conflict = (["continue", "session", "fork", "restartable"] as const).find((name) => given[name]);
    if (conflict) throw new UsageError(`--replay starts a new session, so it cannot be combined with --${conflict}`);
    const { header, branch } = readRecording(options.replay);
    this.branch = branch;
    ({ turns: this.turns, end: this.end } = turnsOf(branch));
    this.count = countToReplay(this.turns, options.replayTurns);
    const unnamed = header.cwd ? { paths: [header.cwd] } : [];
    this.paths = new Paths([...new Set(this.turns.flatMap(({ setup }) => setup.settings?.folder ?? unnamed))]);
    if (!options.replayInPlace) this.paths.checkFolder(Date.parse(branch.at(-1)?.timestamp ?? ""));
    for (const [at, { calls }] of this.turns.slice(0, this.count).entries()) {
      for (const { call, ran, arguments: args = call.arguments } of calls) {
        const which = `--replay: the call to ${call.name} in turn ${at + 1}`;
        const danger = ran === "yes" && this.paths.dangerIn(args);
        if (danger) throw new UsageError(`${which} cannot be run here: ${danger}`);
        if (ran === "partly") warn(`${which} never ended, and will not run; make any change that it had made yourself`);
      }
    }
    this.commandLine = withRecordedSettings(own, this.turns, this.count, this.paths);
  }

  private get handsOver(): boolean {
    return this.commandLine.options.replayTurns !== undefined;
  }

  /** The turn that answers the next request, unless the live model does. */
  get next(): RecordedTurn | undefined {
    return this.played < this.count ? this.turns[this.played] : undefined;
  }

  /** Only the run's first session is replayed, and any later one gets undefined. */
  claim(turn: TurnParts, stop: Stop): Replay | undefined {
    if (this.turn) return undefined;
    [this.turn, this.stop] = [turn, stop];
    return this;
  }

  /** Call it once the run's keys are known. Returns the prompts to ask after `play`. */
  open(given: Prompt[]): Prompt[] {
    const { branch, count, turn } = this;
    const { port } = turn;
    if (port.history.messages.length > 0) throw new UsageError("--replay starts a new session, and this one exists");
    const redactions = branch.flatMap((entry) => (hasPlaceholders(entry) ? entry.redacted : []));
    const placeholders = new Set(redactions.flatMap((redaction) => Object(redaction).placeholder ?? []));
    restoreKeys(branch, this.handsOver ? port.setup.model : undefined).forEach(warn);
    ({ turns: this.turns, end: this.end } = turnsOf(branch));
    this.calls = new ReplayedCalls(
      branch,
      this.paths,
      [...placeholders],
      (event) => this.stop.ending || this.tell(event),
    );
    this.takesRecordedLimits = !port.config.factsAbout(port.setup.model).windowIsStated;
    [turn.slot.digestsOnly, turn.status.isFree] = [count > 0, true];

    const later = [...this.turns, this.end].slice(count + 1).flatMap(({ inputs }) => inputs);
    const prompts = later.flatMap((input) => (input.role === "user" ? this.toAsk(this.paths.moved(input)) : []));
    return [...(prompts as Prompt[]), ...this.beyondRecorded(given)];
  }

  /** Asks whatever set the recorded run's model to work, until every turn has been played. */
  async play(ask: (input: Prompt | Note | undefined) => Promise<Ending | undefined>): Promise<Ending | undefined> {
    while (!this.isLive && !this.stop.ending) {
      const [before, owed] = [this.played, this.owedInputs()];
      const first = owed.find((input) => /^(user|finish_condition)$/.test(kindOf(input)));
      if (before === this.turns.length && !first) break;
      const opener = first ?? owed[0];
      const failure = await ask(opener && this.toAsk(opener));
      if (failure) return failure;
      if (this.played > before || this.isLive || this.stop.ending) continue;
      const cause = `--replay: an extension kept turn ${before + 1} from being played; replay without it`;
      return { reason: "setup_error", cause };
    }
    const last = this.branch.at(-1);
    const { reason, failure, cause = "" } = (last && savedData<AgentSettledEvent>(last, SETTLED_ENTRY)) ?? {};
    const standsIn = reason === "max_finish_tries" && !this.isLive && !this.commandLine.options.finishCheck;
    return standsIn && this.played === this.turns.length ? { reason, failure: failure ?? undefined, cause } : undefined;
  }

  /** Call it as a prompt starts. A recorded one has been through templates and hooks already. */
  noteAsked(prompt: Prompt | Note | undefined): void {
    this.asking = this.recordedAs.get(prompt);
  }

  /** Whether nobody is there to answer another turn. */
  get isOver(): boolean {
    return !this.next && !this.handsOver;
  }

  /** Where another turn is due: ends the run, and returns true, if it is over. */
  endsHere(): boolean {
    if (!this.isOver) return false;
    this.stop.request({ reason: "max_turns", cause: `the replayed session has no reply after turn ${this.played}` });
    return true;
  }

  async beforeTransform(): Promise<void> {
    if (this.isLive) return;
    const due = this.turns[this.played];
    if (due) this.takeLimits(due);
    // A run stops its commands as it ends, and before it tests its conditions.
    if (due?.earlierTurns === this.played || due?.inputs.some((input) => kindOf(input) === "finish_condition")) {
      await stopUnfinishedCommands(this.turn.port.emit, "the recorded run stopped its commands here");
    }
    await this.recordOwed();
  }

  afterTransform({ items }: MeasuredRequest): void {
    const cuts = this.next?.cuts;
    if (!cuts || !this.isInStep) return;
    const stubbed = items.filter(({ status }) => status === "stubbed").length;
    const isClipped = items.some(({ status, source, shown, note }) => status === "live" && shown !== source && !note);
    // A digest is not the recorded summary, and the first release did not save what it pruned.
    const isCompacted = cuts.isCompacted || items.some(({ source }) => source.role === "compactionSummary");
    const isUnknown = cuts.any && cuts.stubbed === 0 && !cuts.isClipped;
    this.isInStep = stubbed === cuts.stubbed && isClipped === cuts.isClipped && !isCompacted && !isUnknown;
  }

  /** Undefined where the request is the live model's to answer, as any of an extension's own is. */
  answer({ request, purpose }: MeteredRequest): Attempt | undefined {
    const { next, calls, turn } = this;
    if (!calls || purpose !== "turn" || request.options.signal?.aborted) return undefined;
    if (this.endsHere()) return attemptWith(Promise.resolve(abortedReply(blankReply(request.model))));
    if (!next) return void this.handOver();
    // After a reply that was cut off, the next is asked for within the same model call.
    const recorded = this.recordOwed();
    this.played++;
    turn.slot.digestsOnly = this.next !== undefined || !this.handsOver;

    const { api, provider, model, stopReason, usage } = next.reply;
    // Thinking may be signed.
    const content = next.reply.content.map((block) => (block.type === "text" ? this.paths.moved(block) : { ...block }));
    const reply = { role: "assistant", content, api, provider, model, usage: noUsage(), stopReason } as const;
    const message = { ...reply, replayed: true, timestamp: Date.now() };
    calls.begin(this.played, callsIn(message), next.calls, request.context.tools?.map(({ name }) => name) ?? []);
    const counted = (usage && promptTokensOf(usage)) || 0;
    const holds = this.isInStep && Math.abs(calls.driftChars) / CHARS_PER_TOKEN <= counted * MOST_DRIFT;
    return attemptWith(
      recorded.then(() => message),
      { prompt: holds ? counted : 0, reply: usage?.output || 0 },
    );
  }

  readonly admit: ReplayedCalls["admit"] = (id, args, isBuiltin) =>
    this.calls ? this.calls.admit(id, args, isBuiltin) : args;

  observe(event: AgentEvent): void {
    this.calls?.observe(event);
    if (event.type !== "message_start" || event.message.role !== this.asking?.role) return;
    Object.assign(event.message, this.asking, { timestamp: event.message.timestamp });
    this.asking = undefined;
  }

  /** The recorded inputs that the next turn still lacks. An extension may have brought some itself. */
  private owedInputs(): Input[] {
    const owed = [...(this.turns[this.played] ?? this.end).inputs];
    for (const input of owed.length > 0 ? inputsSinceReply(this.turn.port.history.entries() ?? []) : []) {
      const at = owed.findIndex((other) => kindOf(other) === kindOf(input));
      if (at >= 0) owed.splice(at, 1);
    }
    return this.paths.moved(owed);
  }

  private async recordOwed(): Promise<void> {
    for (const input of this.owedInputs()) await this.turn.port.record({ ...input, timestamp: Date.now() });
  }

  private toAsk(input: Input): Prompt | Note {
    const text = contentText(input.content);
    const asked = input.role === "user" ? { text } : { customType: input.customType, content: text };
    this.recordedAs.set(asked, input);
    return asked;
  }

  /** Given prompts must be the recorded ones, in order. Only a live model can answer any that follow them. */
  private beyondRecorded(given: Prompt[]): Prompt[] {
    const words = (text: string): string => this.paths.moved(text).trim();
    const left = [...this.turns, this.end].flatMap(({ inputs, setup }) =>
      inputs.flatMap(({ role, content }) => (role === "user" ? { sent: words(contentText(content)), setup } : [])),
    );
    return given.filter(({ text }) => {
      const typed = words(text);
      // Other sessions hold only what an extension made of a prompt.
      const at = left.findIndex(({ sent, setup: { settings, givenPrompt } }) =>
        settings ? [sent, words(givenPrompt ?? sent)].includes(typed) : sent.includes(typed),
      );
      if (at < 0 && (left.length > 0 || !this.handsOver)) {
        const recorded = left[0] ? `, "${oneLine(left[0].sent, QUOTED)}"` : "";
        const problem = `the prompt "${oneLine(text, QUOTED)}" is not the recorded one${recorded}`;
        throw new UsageError(`--replay: ${problem}. Give none to use the session's own`);
      }
      return left.splice(0, at + 1).length === 0;
    });
  }

  private handOver(): void {
    if (this.isLive) return;
    [this.isLive, this.turn.status.isFree] = [true, false];
    const message = `the live model takes over after turn ${this.played}`;
    this.tell({ type: "replay", kind: "handed_over", turn: this.played, message });
  }

  private tell(event: ReplayEvent): void {
    this.turn.port.emit(event);
    say(event.message);
  }

  /** A reply limit rises where it rose. With no server to ask, all that the recorded run learned of it stands. */
  private takeLimits({ reply, setup: { window, replyLimit } }: RecordedTurn): void {
    const { port, models, options } = this.turn;
    const { model } = port.setup;
    if (model.id !== reply.model) return;
    const { beliefs } = models.of(model);
    if (replyLimit && replyLimit > beliefs.replyLimit && !beliefs.replyLimitIsChosen) {
      beliefs.declaredReplyLimit = { value: replyLimit, basis: "inferred", evidence: EVIDENCE };
    }
    if (this.handsOver) return;
    const isServers = window?.source === "server" || window?.source === "refusal";
    const isWanted = isServers || (window?.source === "model" && this.takesRecordedLimits);
    if (window && isWanted && !options.contextWindow) beliefs.window.state("server", window.value, EVIDENCE);
    if (replyLimit && this.takesRecordedLimits && replyLimit < beliefs.replyLimit) {
      beliefs.adopt("replyLimit", { value: replyLimit, basis: "stated", evidence: EVIDENCE });
    }
  }
}
