/** The repairs that can make a server take a request, for each objection that it may have. */

import type { Edit } from "../../context/elide.ts";
import type { Item } from "../../context/plan.ts";
import { withoutImages, withoutThinking } from "../../context/repairs.ts";
import type { Beliefs } from "../../server/beliefs.ts";
import type { Failure } from "../../server/failure.ts";
import type { Objection } from "../../server/wordings.ts";
import type { Belief, ServerRules } from "../../shapes/beliefs.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import { callsIn } from "../calls.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";
import { otherLimitField } from "../reply-limit.ts";
import { countImages } from "../shaped-history.ts";

type Rules = Partial<ServerRules>;
export type Why = Omit<Belief<unknown>, "value">;

/** One difference from the refused request. It can be tried out before it is adopted. */
export interface Repair {
  /** What is different from now on. Repairs with the same outcome are told together, with their subjects. */
  outcome: string;
  subject?: string;
  rules?: Rules;
  /** What it makes of an item of the history, for an experiment. */
  edit?(item: Item): AgentMessage;
  /** Words of ours that end the request. */
  nudge?: string;
  /** A note in place of a message's text. */
  setAside?: Edit;
  /** Set where later turns can bring the same objection again. */
  recurs?: Objection;
  /** What adopting it takes besides its rules. */
  keep?(why: Why): void;
}

/** A list grows by the later rules' items, and any other value is replaced. */
export function joinRules(earlier: Rules, ...later: (Rules | undefined)[]): Rules {
  const joined: Record<string, unknown> = { ...earlier };
  for (const [name, value] of later.flatMap((rules) => Object.entries(rules ?? {}))) {
    joined[name] = Array.isArray(value) ? [joined[name] ?? [], value].flat() : value;
  }
  return joined;
}

/** Returns what is different from now on. Notes and nudges are left to the caller, since they change the history. */
export function adopt(repairs: Repair[], beliefs: Beliefs, why: Why): string {
  const subjects = new Map<string, string[]>();
  for (const { outcome, subject, rules = {}, keep } of repairs) {
    const joined = joinRules(beliefs.ruleValues, rules);
    for (const name of Object.keys(rules) as (keyof ServerRules)[]) {
      beliefs.adopt(name, { value: joined[name] as never, ...why });
    }
    keep?.(why);
    subjects.set(outcome, [subjects.get(outcome) ?? [], subject ?? []].flat());
  }
  return [...subjects]
    .map(([outcome, named]) => (named.length > 0 ? `${outcome}: ${named.join(", ")}` : outcome))
    .join("; ");
}

function breaksAlternation({ request }: PreparedRequest): boolean {
  const { messages } = request.context;
  return messages.some((message, at) => {
    const before = messages[at - 1];
    // pi sends a result's images in a user message, and gives a call that has no result one of its own.
    if (message.role === "toolResult") return message.content.some(({ type }) => type === "image");
    const endsInCall = before?.role === "assistant" && callsIn(before).length > 0;
    return message.role === "user" && before !== undefined && (before.role !== "assistant" || endsInCall);
  });
}

export const imageLimit = (mostImages: number): Repair => ({
  outcome: `the server takes at most ${mostImages} image(s); the older ones become notes`,
  rules: { mostImages },
});

/** Each method returns none where the request has nothing of the kind to change. */
export class Repairs {
  private readonly items: Item[];
  private readonly beliefs: Beliefs;

  constructor(
    private readonly turn: TurnParts,
    private readonly sent: PreparedRequest,
  ) {
    [this.items, this.beliefs] = [sent.measured.items, sent.measured.state.beliefs];
  }

  /** For what a refusal's words say. */
  for(objection: Objection, { fields = [], mostImages = 1 }: Partial<Failure> = {}): Repair[] {
    const { request } = this.sent;
    switch (objection) {
      case "field":
        return this.withoutFields(fields);
      case "limit-field":
        return this.limitField();
      case "developer-role":
        return this.systemRole();
      case "role-order":
        if (!breaksAlternation(this.sent)) return [];
        return this.newRule("roleOrder", "alternating", "the server rejected the order of roles; they now alternate");
      case "call-id":
        if (!request.context.messages.some(({ role }) => role === "toolResult")) return [];
        return this.newRule("callIds", "renumbered", "the server rejected a call's id; calls now go with new ones");
      case "image":
        return this.imagesFirstOf("new");
      case "image-bytes":
        return this.imagesFirstOf("answered");
      case "image-count":
        return countImages(request.context.messages) > mostImages ? [imageLimit(mostImages)] : [];
      case "stale-thinking":
        return this.withoutThinking();
      case "item-id":
        return this.newRule("itemIds", "dropped", "the server rejected ids whose reasoning is gone; they are left out");
      case "missing-thinking":
        return this.withThinking();
    }
  }

  /** A field that the user has set is never left out. */
  withoutFields(names: string[]): Repair[] {
    const { samplingParams, samplingParamsByThinkingLevel = {} } = Object(this.sent.request.model);
    const usersOwn = [this.turn.options.sampling, samplingParams, ...Object.values(samplingParamsByThinkingLevel)];
    const settled = [
      ...usersOwn.flatMap((set) => Object.keys(set ?? {})),
      ...(this.beliefs.rule("omittedFields") ?? []),
    ];
    return names
      .filter((name) => !settled.includes(name))
      .map((name) => ({
        outcome: "the server rejected an optional field, which is now left out",
        subject: name,
        rules: { omittedFields: [name] },
      }));
  }

  /** One for each of the items that shows an image. */
  withoutImages(items: Item[]): Repair[] {
    return items
      .filter(({ shown }) => withoutImages(shown) !== shown)
      .map((item) => ({
        outcome: "the server rejected an image, which becomes a note",
        edit: ({ source, shown }) => (source === item.source ? withoutImages(shown) : shown),
        recurs: "image",
        keep: () => void this.turn.history.dropImages([item]),
      }));
  }

  private newRule<Name extends keyof Rules>(name: Name, value: Rules[Name], outcome: string): Repair[] {
    return this.beliefs.rule(name) ? [] : [{ outcome, rules: { [name]: value } }];
  }

  /** The others go only if the server still objects. */
  private imagesFirstOf(which: "new" | "answered"): Repair[] {
    const answered = new Set(this.sent.measured.state.lastAnswered?.measured.items.map(({ source }) => source));
    const first = this.withoutImages(
      this.items.filter(({ source }) => answered.has(source) === (which === "answered")),
    );
    return first.length > 0 ? first : this.withoutImages(this.items);
  }

  private systemRole(): Repair[] {
    const { api, reasoning, compat } = this.sent.request.model;
    if (api !== "openai-completions" || !reasoning || Object(compat).supportsDeveloperRole === false) return [];
    return [{ outcome: 'the server rejected the role "developer"; it gets "system"', rules: { systemRole: "system" } }];
  }

  private limitField(): Repair[] {
    const { model } = this.sent.request;
    const switched = this.beliefs.limitFieldSwitch;
    if (model.api !== "openai-completions" || (this.beliefs.rule("replyLimitField") && !switched?.isOpen)) return [];
    const replyLimitField = otherLimitField(model);
    const keep = (): void => {
      if (switched) switched.isOpen = false;
    };
    const outcome = `the server rejected the reply limit's field; it gets ${replyLimitField}`;
    return [{ outcome, rules: { replyLimitField }, keep }];
  }

  private withoutThinking(): Repair[] {
    const { items, beliefs } = this;
    if (!items.some(({ shown }) => withoutThinking(shown) !== shown)) return [];
    const rules: Rules = {
      ...(!beliefs.rule("thinking") && { thinking: "bound" }),
      ...(this.sent.request.model.api.endsWith("responses") && { itemIds: "dropped" }),
    };
    return [
      {
        outcome: "the server rejected earlier thinking; it is left out",
        rules,
        edit: ({ shown }) => withoutThinking(shown),
        recurs: "stale-thinking",
        keep: () => void this.turn.history.dropThinking(items.map(({ source }) => source)),
      },
    ];
  }

  private withThinking(): Repair[] {
    if (!this.beliefs.bindsThinking) return [];
    const keep = (): void => void this.turn.history.restoreThinking(this.items);
    return [{ outcome: "the server needs earlier thinking; it is sent again", rules: { thinking: "required" }, keep }];
  }
}
