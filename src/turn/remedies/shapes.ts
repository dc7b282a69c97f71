/** The changes of shape that can make a server take a request: one for each objection that it may have. */

import { withoutImages, withoutThinking } from "../../context/repairs.ts";
import type { Objection } from "../../server/wordings.ts";
import type { Belief, ServerRules } from "../../shapes/beliefs.ts";
import type { AgentMessage } from "../../shapes/types.ts";
import type { TurnParts } from "../parts.ts";
import type { PreparedRequest } from "../prepare.ts";

export interface Shape {
  /** What is different from now on. */
  outcome: string;
  /** For trying it out: the rules that it adds, and what it makes of a message. */
  rules?: Partial<ServerRules>;
  edit?(message: AgentMessage): AgentMessage;
  adopt(why: Omit<Belief<unknown>, "value">): void;
}

type Compat = { maxTokensField?: string; supportsDeveloperRole?: boolean; requiresAssistantAfterToolResult?: boolean };

function breaksAlternation({ request }: PreparedRequest): boolean {
  const { messages } = request.context;
  return messages.some((message, at) => {
    const before = messages[at - 1];
    // pi sends a result's images in a user message, and gives a call that has no result one of its own.
    if (message.role === "toolResult") return message.content.some(({ type }) => type === "image");
    const endsInCall = before?.role === "assistant" && before.content.some(({ type }) => type === "toolCall");
    return message.role === "user" && before !== undefined && (before.role !== "assistant" || endsInCall);
  });
}

/** Undefined where the request has nothing of the kind to change. */
export function shapeFor(objection: Objection, { history }: TurnParts, sent: PreparedRequest): Shape | undefined {
  const { items, state } = sent.measured;
  const { beliefs } = state;
  const { api, reasoning, compat = {} } = sent.request.model as { api: string; reasoning: boolean; compat?: Compat };
  const isChat = api === "openai-completions";
  const changes = (edit: NonNullable<Shape["edit"]>): boolean => items.some(({ shown }) => edit(shown) !== shown);
  const byRule = <Name extends keyof ServerRules>(name: Name, value: ServerRules[Name], outcome: string): Shape => ({
    outcome,
    rules: { [name]: value },
    adopt: (why) => beliefs.adopt(name, { value, ...why }),
  });

  switch (objection) {
    case "developer-role":
      if (!isChat || !reasoning || compat.supportsDeveloperRole === false) return undefined;
      return byRule("systemRole", "system", 'the server rejected the role "developer"; it gets "system"');
    case "role-order":
      if (beliefs.rule("roleOrder") || !breaksAlternation(sent)) return undefined;
      return byRule("roleOrder", "alternating", "the server rejected the order of roles; they now alternate");
    case "limit-field": {
      if (!isChat || beliefs.rule("replyLimitField")) return undefined;
      const field = compat.maxTokensField === "max_tokens" ? "max_completion_tokens" : "max_tokens";
      return byRule("replyLimitField", field, `the server rejected the reply limit's field; it gets ${field}`);
    }
    case "image":
      if (!changes(withoutImages)) return undefined;
      return {
        outcome: "the server rejected an image; images so far become notes",
        edit: withoutImages,
        adopt: () => history.dropImages(items),
      };
    case "stale-thinking":
      if (!changes(withoutThinking)) return undefined;
      return {
        outcome: "the server rejected earlier thinking; it is left out",
        edit: withoutThinking,
        adopt(why) {
          history.dropThinking(items.map(({ source }) => source));
          if (!beliefs.rule("thinking")) beliefs.adopt("thinking", { value: "bound", ...why });
        },
      };
    case "missing-thinking":
      if (!beliefs.bindsThinking) return undefined;
      return {
        outcome: "the server needs earlier thinking; it is sent again",
        adopt(why) {
          history.restoreThinking(items);
          beliefs.adopt("thinking", { value: "required", ...why });
        },
      };
  }
}
