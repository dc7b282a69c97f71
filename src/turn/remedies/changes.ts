/** The changes that a diagnosis tries on a refused request, one at a time. */
import { roomToThink } from "../../context/budget.ts";
import type { Edit } from "../../context/elide.ts";
import { withOwnWords } from "../../context/own-words.ts";
import type { Item } from "../../context/plan.ts";
import { setAside } from "../../context/repairs.ts";
import { sumOf } from "../../context/token-estimator.ts";
import type { Objection } from "../../server/wordings.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { shapeRequest, withReplyLimit } from "../shape.ts";
import type { Experiment } from "./experiments.ts";
import { type Shape, shapeFor } from "./shapes.ts";

export type Change = { experiment(): Promise<Experiment> | Experiment } & (
  | { kind: "limit"; maxTokens: number }
  | { kind: "shape"; shape: Shape }
  | { kind: "size" }
  | { kind: "content"; edits: Edit[] }
);

/** Small enough for any server's limit, and for what any window leaves beside a prompt that it holds. */
const SMALL_REPLY = 256;
/** Padding is a little more than what was taken out, so that our estimate's error cannot make the request smaller. */
const PADDING_FACTOR = 1.15;
const PADDING = "This line only stands in for other text. ";

/** A server that has answered before has no objection to these. */
const SHAPES_OF_EVERY_REQUEST: Objection[] = ["developer-role", "limit-field"];
const SHAPES_OF_A_HISTORY: Objection[] = ["role-order", "image", "stale-thinking"];

/** Words in a refusal only bring a change forward. */
const HINTS: Partial<Record<Objection | "content", RegExp>> = {
  "developer-role": /role/i,
  "role-order": /role/i,
  "limit-field": /max_(completion_)?tokens.{0,40}(permit|support|unknown|recogni)|(unknown|recogni).{0,40}max_/i,
  image: /image|\bvision|multi-?modal/i,
  "stale-thinking": /thinking|reasoning|signature/i,
  content: /tokeni[sz]e|character|utf-?8|content/i,
};

export class Changes {
  private readonly items: Item[];
  /** Where the newest turn starts among the items. */
  private readonly newest: number;
  /** Whether the request is larger than any that was answered, so that its size may be the cause. */
  private readonly mayBeTooLarge: boolean;

  constructor(
    private readonly turn: TurnParts,
    private readonly sent: PreparedRequest,
  ) {
    const { items, tokens, state } = sent.measured;
    this.items = items;
    this.newest = items.findLastIndex(({ source }) => source.role === "assistant");
    this.mayBeTooLarge = tokens > state.beliefs.window.largestAnswered;
  }

  /** The last request that was answered. For a resumed session that is its opening, which must have been. */
  async control(): Promise<Experiment | undefined> {
    const last = this.sent.measured.state.lastAnswered;
    if (last) return { request: last.request, tokens: last.measured.tokens };
    const firstReply = this.items.findIndex(({ source }) => source.role === "assistant");
    return firstReply > 0 ? this.withMessages(this.items.slice(0, firstReply).map(({ shown }) => shown)) : undefined;
  }

  /** In the order to try them. Size and content are tried only where a control shows that the server is well. */
  list(words: string, hasControl: boolean): Change[] {
    const { contextGuard } = this.turn.options;
    const objections = [...(hasControl ? [] : SHAPES_OF_EVERY_REQUEST), ...SHAPES_OF_A_HISTORY];
    const named: [keyof typeof HINTS | undefined, Change | undefined][] = [
      [undefined, contextGuard ? this.limit(roomToThink(this.sent.request.model) || SMALL_REPLY) : undefined],
      ...objections.map((objection): [Objection, Change | undefined] => [objection, this.shape(objection)]),
    ];
    if (hasControl && contextGuard) {
      const turn = this.items.slice(Math.max(0, this.newest)).filter(({ status }) => status !== "task");
      const results = turn.filter(({ source }) => source.role !== "assistant");
      const everything = this.content(turn);
      named.push([undefined, this.withoutOlderTurns()], ["content", this.content(results)], [undefined, everything]);
      if (everything?.kind === "content" && this.mayBeTooLarge) {
        named.push([undefined, { kind: "size", experiment: () => this.withEdits(everything.edits) }]);
      }
    }
    const isHinted = ([name]: (typeof named)[number]): number => Number(Boolean(name && HINTS[name]?.test(words)));
    return named.toSorted((a, b) => isHinted(b) - isHinted(a)).flatMap(([, change]) => change ?? []);
  }

  limit(maxTokens: number): Change | undefined {
    const { request, measured } = this.sent;
    if (maxTokens >= this.sent.maxTokens) return undefined;
    const experiment = { request: withReplyLimit(request, maxTokens, maxTokens), tokens: measured.tokens };
    return { kind: "limit", maxTokens, experiment: () => experiment };
  }

  withEdits(edits: Edit[], keepSize = false): Promise<Experiment> {
    const edited = new Map(edits.map(({ source, shown }) => [source, shown]));
    const messages = this.items.map(({ source, shown }) => edited.get(source) ?? shown);
    return this.withMessages(messages, keepSize);
  }

  private shape(objection: Objection): Change | undefined {
    const shape = shapeFor(objection, this.turn, this.sent);
    if (!shape) return undefined;
    const { edit, rules = {} } = shape;
    const { request, measured } = this.sent;
    const experiment = (): Promise<Experiment> | Experiment =>
      edit
        ? this.withMessages(
            this.items.map(({ shown }) => edit(shown)),
            true,
          )
        : { request: shapeRequest(request, rules), tokens: measured.tokens };
    return { kind: "shape", shape, experiment };
  }

  private withoutOlderTurns(): Change | undefined {
    const kept = this.items.filter(({ status }, at) => at >= this.newest || status === "task" || status === "carried");
    if (kept.length === this.items.length) return undefined;
    return { kind: "size", experiment: () => this.withMessages(kept.map(({ shown }) => shown)) };
  }

  private content(items: Item[]): Change | undefined {
    const edits = items.flatMap(({ source }) => setAside(source, this.turn.locateElided) ?? []);
    return edits.length > 0 ? { kind: "content", edits, experiment: () => this.withEdits(edits, true) } : undefined;
  }

  /** With `keepSize`, padding makes up for what was taken out: else a request that is too large would seem cured by it. */
  private async withMessages(messages: AgentMessage[], keepSize = false): Promise<Experiment> {
    const { request, measured } = this.sent;
    const { estimator, beliefs } = measured.state;
    const removed = sumOf(this.items, ({ shown }) => estimator.ofMessage(shown)) - sumOf(messages, estimator.ofMessage);
    const free = measured.budget.window - measured.tokens - this.sent.maxTokens;
    const padding =
      keepSize && this.mayBeTooLarge ? Math.min(removed * PADDING_FACTOR, removed + Math.max(0, free)) : 0;
    const converted = this.turn.outgoing.convert(await this.turn.port.runContextHooks(messages));
    const lines = Math.ceil(padding / estimator.ofText(PADDING));
    const context = {
      ...request.context,
      messages: lines > 0 ? withOwnWords(converted, PADDING.repeat(lines)) : converted,
    };
    const tokens = Math.round(measured.tokens - removed + Math.max(0, padding));
    return { request: shapeRequest({ ...request, context }, beliefs.ruleValues), tokens };
  }
}
