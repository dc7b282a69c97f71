/**
 * What a diagnosis tries on a request that is refused for something other than its size: the harmless things first.
 * A cure is then narrowed to the least of it that has been seen to cure.
 */
import { isSystemUpdate } from "../../context/own-words.ts";
import type { Item } from "../../context/plan.ts";
import { setAside } from "../../context/repairs.ts";
import type { Failure } from "../../server/failure.ts";
import { fieldsToTry } from "../../server/optional-fields.ts";
import type { Context } from "../../shapes/types.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { plainSchema } from "../shape.ts";
import { countImages } from "../shaped-history.ts";
import { REPLY_LOST } from "../verdict.ts";
import type { Steps } from "./experiments.ts";
import { imageLimit, type Repair, Repairs } from "./repairs.ts";
import type { Control } from "./variants.ts";

export interface Candidate {
  /** They are tried together. If that cures, the fewest that do are kept. */
  repairs: Repair[];
  /** For a limit: the higher ones that may cure as well, in rising order. */
  higher?: Repair[];
  /** Milder repairs that go with these, so that no more of these are needed than must be. */
  besides?: Repair[];
  /** Words in a refusal that bring it forward among the harmless ones. */
  hint?: RegExp;
}

type Tool = NonNullable<Context["tools"]>[number];

/** A run without one of these would not be the run that was asked for. */
const BUILT_IN_TOOLS = ["read", "bash", "edit", "write", "grep", "find", "ls"];
const ABOUT_TOOLS = /schema|grammar|\btools?\b|function|pattern/i;
const NUDGE = { outcome: "the server fails on what the model writes; the model is asked again", nudge: REPLY_LOST };

const range = (from: number, below: number): number[] =>
  Array.from({ length: Math.max(0, below - from) }, (_, step) => from + step);

export class Candidates {
  private readonly repairs: Repairs;
  /** The items that the control does not vouch for. */
  private readonly suspects: Item[];

  /** A control that is answered clears all that it shares with the refused request. */
  constructor(
    private readonly turn: TurnParts,
    private readonly sent: PreparedRequest,
    private readonly control: Control | undefined,
  ) {
    this.repairs = new Repairs(turn, sent);
    const cleared = new Set(control?.items.map(({ source }) => source));
    this.suspects = sent.measured.items.filter(({ source }) => !cleared.has(source));
  }

  list(refusal: Failure, smallLimit: number): Candidate[] {
    const { repairs, control } = this;
    const harmless = [
      ...(control ? [] : this.dialects()),
      { repairs: repairs.for("call-id"), hint: /\bids?\b|_id\b/i },
      { repairs: repairs.for("role-order"), hint: /role/i },
      { ...this.fewerImages(), hint: /image|\bvision|multi-?modal/i },
      { repairs: repairs.for("stale-thinking"), hint: /thinking|reasoning|signature|encrypted/i },
      { repairs: this.plainSchemas(), hint: ABOUT_TOOLS },
    ];
    const isHinted = ({ hint }: Candidate): number => Number(hint?.test(refusal.message) ?? false);
    const results = this.suspects.filter(({ source }) => source.role !== "assistant");
    return [
      ...harmless.toSorted((a, b) => isHinted(b) - isHinted(a)),
      // A server that holds back a call until it is whole fails before the first token, whatever the model wrote.
      { repairs: refusal.kind === "transient" && this.turn.options.maxNudges > 0 ? [NUDGE] : [] },
      ...(control ? [] : [this.lowerLimit(smallLimit)]),
      { repairs: repairs.withoutImages(this.suspects) },
      ...this.withoutTools(refusal.message),
      ...(control ? [{ repairs: this.notes(results) }, { repairs: this.notes(this.suspects) }] : []),
    ].filter((candidate) => candidate.repairs.length > 0);
  }

  /** None below a limit that has been taken, or a reply that has come whole. Servers' limits are powers of two, or close above one. */
  lowerLimit(smallLimit: number): Candidate {
    const { maxTokens, measured } = this.sent;
    const { largestLimitTaken, longestReply } = measured.state.beliefs;
    const lowest = Math.ceil(Math.max(smallLimit, largestLimitTaken, longestReply, this.control?.maxTokens ?? 0));
    if (lowest >= maxTokens || !this.turn.options.contextGuard) return { repairs: [] };
    const limitOf = (replyLimit: number): Repair => ({
      outcome: `the server refuses a reply limit of ${maxTokens}; it gets ${replyLimit}`,
      rules: { replyLimit },
    });
    const powers = range(Math.floor(Math.log2(lowest)) + 1, Math.ceil(Math.log2(maxTokens)));
    return { repairs: [limitOf(lowest)], higher: powers.map((power) => limitOf(2 ** power)) };
  }

  /** A server may object to several of these at once. Only the limit's other field can itself be refused. */
  private dialects(): Candidate[] {
    const { repairs } = this;
    const plain = [
      ...repairs.withoutFields(fieldsToTry(this.sent.request.model.api)),
      ...repairs.for("developer-role"),
    ];
    const limitField = repairs.for("limit-field");
    return [{ repairs: plain }, ...(limitField.length > 0 ? [{ repairs: [...limitField, ...plain] }] : [])];
  }

  private fewerImages(): Candidate {
    const taken = Math.max(1, countImages(this.control?.request.context.messages ?? []));
    const [least, ...higher] = range(taken, countImages(this.sent.request.context.messages)).map(imageLimit);
    return { repairs: least ? [least] : [], higher };
  }

  private get suspectTools(): Tool[] {
    const cleared = new Map(
      this.control?.request.context.tools?.map((tool) => [tool.name, JSON.stringify(tool.parameters)]),
    );
    const { tools = [] } = this.sent.request.context;
    return tools.filter(({ name, parameters }) => cleared.get(name) !== JSON.stringify(parameters));
  }

  private plainSchemas(): Repair[] {
    return this.suspectTools
      .filter(({ parameters }) => JSON.stringify(plainSchema(parameters)) !== JSON.stringify(parameters))
      .map(({ name }) => ({
        outcome: "the server rejected a tool's schema, which now goes in a plainer form",
        subject: name,
        rules: { plainSchemas: [name] },
      }));
  }

  /** A refusal that names a tool spares the search for it. */
  private withoutTools(words: string): Candidate[] {
    const added = this.suspectTools.filter(({ name }) => !BUILT_IN_TOOLS.includes(name));
    const without = (tools: Tool[]): Candidate[] => {
      const leavesSome = tools.length < (this.sent.request.context.tools?.length ?? 0);
      const repairs = tools.map(({ name }) => ({
        outcome: "the server rejected a tool, which is no longer offered",
        subject: name,
        rules: { omittedTools: [name] },
      }));
      return leavesSome && repairs.length > 0 ? [{ repairs, besides: this.plainSchemas() }] : [];
    };
    const named = added.filter(({ name }) => words.includes(name));
    return [...(named.length < added.length ? without(named) : []), ...without(added)];
  }

  private notes(items: Item[]): Repair[] {
    if (!this.turn.options.contextGuard) return [];
    return items.flatMap(({ source, status }): Repair[] => {
      const edit = status === "task" || isSystemUpdate(source) ? undefined : setAside(source, this.turn.locateElided);
      if (!edit) return [];
      return [
        {
          outcome: "the server refuses the content of a message, which gives way to a note",
          subject: source.role === "toolResult" ? `the result of ${source.toolName}` : `the ${source.role}'s`,
          edit: (item) => (item.source === source ? edit.shown : item.shown),
          setAside: edit,
        },
      ];
    });
  }
}

/** False also where no experiment is left. */
type Cures<Part> = (parts: Part[]) => Steps<boolean>;

/** So few are put back one by one. */
const FEW = 4;

/** `all` is known to cure. */
export async function* fewest<Part>(all: Part[], cures: Cures<Part>): Steps<Part[]> {
  let needed = all;
  // Most often one alone is needed, and halving finds it.
  let suspects = all.length > FEW ? all : [];
  while (suspects.length > 1) {
    const half = suspects.slice(0, suspects.length >> 1);
    if (yield* cures(half)) [needed, suspects] = [half, half];
    else suspects = suspects.slice(half.length);
  }
  if (suspects.length === 1 && (needed.length === 1 || (yield* cures(suspects)))) return suspects;

  // Else a quarter is put back at a time, then an eighth, and so on.
  for (let size = Math.ceil(needed.length / FEW); ; size = Math.ceil(size / 2)) {
    const before = needed;
    for (let start = 0; start < before.length; start += size) {
      const group = before.slice(start, start + size);
      const rest = needed.filter((part) => !group.includes(part));
      if (rest.length > 0 && (yield* cures(rest))) needed = rest;
    }
    if (size <= 1) return needed;
  }
}

/** The last of `rising` that cures, if any does. */
export async function* highest<Part>(rising: Part[], cures: Cures<Part>): Steps<Part | undefined> {
  let [taken, refused] = [-1, rising.length];
  while (refused - taken > 1) {
    const middle = Math.ceil((taken + refused) / 2);
    if (yield* cures(rising.slice(middle, middle + 1))) taken = middle;
    else refused = middle;
  }
  return rising[taken];
}
