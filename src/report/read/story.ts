/** A run turn by turn: its calls, what was done to it between them, and what each cut took out of view. */
import { partsOf } from "../../context/parts.ts";
import type { Elided } from "../../shapes/events.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import { sumOf } from "../../util/groups.ts";
import { type Fields, fieldsOf, listOf, numberOf, textOf, timeOf } from "./fields.ts";

export interface Call {
  id: string;
  tool: string;
  /** Its command, its path, or else all its arguments. */
  subject: string;
  /** The work folder, from which a path starts. */
  cwd: string;
  /** The line that a read starts at. */
  offset: number;
  /** A trajectory does not say whether it is an error. */
  result?: { isError: boolean | null; chars: number; opening: string };
  resultAt?: unknown;
}

export interface Turn {
  /** Of the request; null where the server reported none. */
  tokens: number | null;
  /** The start of the reply's text. */
  words: string;
  calls: Call[];
  replayed: boolean;
  /** From the request to the last result, as far as the log says. */
  startedAt: number | undefined;
  endedAt: number | undefined;
}

/** One part of a message that a cut took out. The kind "calls" is a call with its result. */
export interface Removal {
  kind: keyof Elided | "calls";
  /** Counted from 1. Null for a message that is in no turn of this log. */
  turn: number | null;
  /** Its place among the turn's calls. */
  call: number | null;
  chars: number;
  /** The file that the marker names. */
  path: string | null;
}

export interface Happening {
  /** "prune", "compaction", "error", "prompt", or the kind of an intervention or of a replay's event. */
  kind: string;
  afterTurn: number;
  text: string;
  /** Only a completed cut has this. It is null where the log does not say. */
  removed?: Removal[] | null;
}

type Place = Pick<Removal, "turn" | "call">;

/** Of a text, where the story is to be shown. */
const OPENING = 400;
export const FILE_TOOLS = ["read", "write", "edit"];
const NOWHERE: Place = { turn: null, call: null };

const textsIn = ({ content }: Fields): string[] =>
  typeof content === "string" ? [content] : listOf(content).map((block) => textOf(block.text));

const stampOf = (timestamp: unknown, callId: unknown): string => `${timestamp} ${callId ?? ""}`;

export class Story {
  readonly turns: Turn[] = [];
  readonly happenings: Happening[] = [];
  /** Also the markers' files that a resumed run wrote again, under new names. */
  readonly savedRemovals: Removal[] = [];
  private cwd = "/";
  private sessionId = "";
  /** An event names a message by its time and call, and a session's entry by its id. */
  private readonly byStamp = new Map<string, Place>();
  private readonly partsByEntry = new Map<string, Omit<Removal, "path">[]>();
  private readonly turnsBeforeEntry = new Map<string, number>();
  private awaitingPrune: Removal[] | null = null;
  private compactedThrough = 0;
  private stampedTurns = 0;

  /** Without `keepsText`, it holds of a reply or a result only what the signs of damage need. */
  constructor(private readonly keepsText = false) {}

  get cuts(): Happening[] {
    return this.happenings.filter(({ removed }) => removed !== undefined);
  }

  /** Call it for each entry of a session, before the entry's own method. */
  entry(id: unknown): void {
    if (typeof id === "string") this.turnsBeforeEntry.set(id, this.turns.length);
  }

  note(kind: string, text: string): void {
    this.happenings.push({ kind, afterTurn: this.turns.length, text });
  }

  cut(kind: "prune" | "compaction", text: string, removed: Removal[] | null = null): void {
    this.happenings.push({ kind, afterTurn: this.turns.length, text, removed });
  }

  prompt(message: Fields, kind = "prompt"): void {
    if (this.keepsText) this.note(kind, this.openingOf(message));
  }

  reply(message: Fields, promptTokens: number, entry?: Fields): void {
    const blocks = listOf(message.content);
    const calls = blocks.filter(({ type }) => type === "toolCall").map((block) => this.callOf(block));
    const startedAt = timeOf(message.timestamp);
    const endedAt = startedAt && message.durationMs ? startedAt + numberOf(message.durationMs) : undefined;
    const [words, replayed] = [this.openingOf(message), message.replayed === true];
    const turn = this.turns.push({ tokens: promptTokens || null, words, calls, replayed, startedAt, endedAt });
    this.endTurn(entry?.timestamp);
    const placeOf = (id: string | undefined): Place =>
      id === undefined ? { turn, call: null } : { turn, call: calls.findIndex((call) => call.id === id) };
    if (entry) this.index(entry, { ...message, content: blocks }, placeOf);
  }

  result(message: Fields, entry?: Fields): void {
    const calls = this.turns.at(-1)?.calls ?? [];
    const at = calls.findIndex(({ id, result }) => id === textOf(message.toolCallId) && !result);
    const call = calls[at];
    if (!call) return;
    const isError = message.isError === null ? null : message.isError === true;
    const blocks = listOf(message.content);
    const chars = sumOf(blocks, (block) => textOf(block.text ?? block.data).length);
    call.result = { isError, chars, opening: this.openingOf(message, isError === true && call.tool === "edit") };
    call.resultAt = message.timestamp;
    this.endTurn(message.timestamp);
    const place = { turn: this.turns.length, call: at };
    if (entry) this.index(entry, { ...message, content: blocks }, () => place);
  }

  endTurn(timestamp: unknown): void {
    const turn = this.turns.at(-1);
    if (turn) turn.endedAt = timeOf(timestamp) ?? turn.endedAt;
  }

  /** A session saves a prune's edits just before the prune. */
  edited({ kind, edits }: Fields): void {
    if (kind !== "edits") return;
    this.awaitingPrune = listOf(edits).flatMap(({ id, parts }) =>
      listOf(parts).map(({ index, head, tail, path }): Removal => {
        const part = this.partsByEntry.get(textOf(id))?.[numberOf(index)] ?? { ...NOWHERE, kind: "texts", chars: 0 };
        const chars = Math.max(0, part.chars - (numberOf(head) + numberOf(tail)));
        return { ...part, chars, path: textOf(path) || null };
      }),
    );
    for (const removal of this.awaitingPrune) this.savedRemovals.push(removal);
  }

  pruned(prune: Fields, text: string): void {
    if (prune.removed) this.stampNewTurns();
    const listed = listOf(prune.removed).map(
      ({ kind, timestamp, toolCallId, chars, path }): Removal => ({
        ...(this.byStamp.get(stampOf(timestamp, toolCallId)) ?? NOWHERE),
        kind: textOf(kind) as Removal["kind"],
        chars: numberOf(chars),
        path: textOf(path) || null,
      }),
    );
    this.cut("prune", text, prune.removed ? listed : this.awaitingPrune);
    this.awaitingPrune = null;
  }

  compacted({ firstKeptEntryId, details }: Fields, text: string): void {
    const { turnsKept } = fieldsOf(details);
    const through =
      this.turnsBeforeEntry.get(textOf(firstKeptEntryId)) ??
      (typeof turnsKept === "number" ? Math.max(0, this.turns.length - turnsKept) : undefined);
    this.cut("compaction", text, through === undefined ? null : this.removeThrough(through));
  }

  /** Takes what this log's cuts removed from the session of the same run, which may hold earlier runs too. */
  learnCutsFrom(session: Story): void {
    const saved = session.cuts;
    for (const [back, cut] of this.cuts.reverse().entries()) {
      const twin = saved.at(-1 - back);
      if (twin?.kind !== cut.kind) return;
      const shift = cut.afterTurn - twin.afterTurn;
      const moved = (removal: Removal): Removal =>
        removal.turn && removal.turn + shift > 0
          ? { ...removal, turn: removal.turn + shift }
          : { ...removal, ...NOWHERE };
      cut.removed ??= twin.removed?.map(moved) ?? null;
    }
  }

  /** A step of a trial may begin a new session, whose compactions take none of the earlier turns. */
  beginLog(cwd: string, sessionId: string): void {
    if (sessionId !== this.sessionId) this.compactedThrough = this.turns.length;
    [this.cwd, this.sessionId] = [cwd, sessionId];
  }

  /** Not as each is read, since most runs have no prune. The last is done again, as its results may have come since. */
  private stampNewTurns(): void {
    for (const [at, { startedAt, calls }] of this.turns.slice(this.stampedTurns).entries()) {
      const turn = this.stampedTurns + at + 1;
      this.byStamp.set(stampOf(startedAt, undefined), { turn, call: null });
      for (const [call, { id, resultAt }] of calls.entries()) {
        for (const time of [startedAt, resultAt]) this.byStamp.set(stampOf(time, id), { turn, call });
      }
    }
    this.stampedTurns = Math.max(0, this.turns.length - 1);
  }

  private removeThrough(through: number): Removal[] {
    const from = this.compactedThrough;
    this.compactedThrough = Math.max(from, through);
    return this.turns.slice(from, through).flatMap(({ calls }, at): Removal[] => {
      const whole = { kind: "calls", turn: from + at + 1, path: null } as const;
      if (calls.length === 0) return [{ ...whole, kind: "texts", call: null, chars: 0 }];
      return calls.map(({ result }, call) => ({ ...whole, call, chars: result?.chars ?? 0 }));
    });
  }

  private callOf({ id, name, arguments: given, subject }: Fields): Call {
    const [tool, args] = [textOf(name), fieldsOf(given)];
    const command = tool === "bash" ? textOf(args.command) : textOf(subject);
    const path = FILE_TOOLS.includes(tool) ? textOf(args.path ?? args.file_path) : "";
    const offset = numberOf(args.offset) || 1;
    return { id: textOf(id), tool, subject: command || path || JSON.stringify(args), cwd: this.cwd, offset };
  }

  private openingOf(message: Fields, isNeeded = false): string {
    return this.keepsText || isNeeded ? textsIn(message).join(" ").trimStart().slice(0, OPENING) : "";
  }

  private index(entry: Fields, message: object, placeOf: (callId: string | undefined) => Place): void {
    const parts = partsOf(message as AgentMessage);
    this.partsByEntry.set(
      textOf(entry.id),
      parts.map(({ kind, text, argument }) => ({ ...placeOf(argument?.callId), kind, chars: textOf(text).length })),
    );
  }
}
