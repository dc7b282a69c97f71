/** Checks a reply's tool calls before they run and enter the history. */
import { randomUUID } from "node:crypto";
import { isIncomplete, markIncomplete } from "../shapes/incomplete-arguments.ts";
import type { AssistantMessage, ToolCall } from "../shapes/types.ts";

/** The strictest rule on a call's name: OpenAI's and Bedrock's. */
const LONGEST_NAME = 64;
const NAMELESS = "unnamed_tool";
/** What chat templates put round a tool's name, and a server's parser may leave there. */
const TEMPLATE_RESIDUE =
  /<\|(?:channel|constrain)\|> ?\w*|<\|\w+\|>|<\/?(?:function|tool_call)=?|\[TOOL_CALLS\]|assistant(?=<\|)|(?:to=)?functions\.|:\d+$|[\s>]/g;
/** Mistral takes only ids of nine letters and digits. */
const newId = (): string => randomUUID().replaceAll("-", "").slice(0, 9);

export const callsIn = ({ content }: AssistantMessage): ToolCall[] =>
  content.filter((block) => block.type === "toolCall");

/** Arguments must be an object, and a call that was cut off before its first argument parses as `{}`. */
export function markBrokenCalls(reply: AssistantMessage): void {
  for (const call of callsIn(reply)) {
    const args: unknown = call.arguments;
    const isObject = typeof args === "object" && args !== null && !Array.isArray(args);
    const cutAtStart = reply.stopReason === "length" && call === reply.content.at(-1) && isEmpty(call);
    if (!isObject || cutAtStart) call.arguments = markIncomplete({});
  }
}

const isEmpty = (call: ToolCall): boolean => Object.keys(call.arguments ?? {}).length === 0;

/** For a reply with no finish reason, where only the arguments can show that nothing was cut off. */
export function hasWholeCalls(reply: AssistantMessage): boolean {
  const calls = callsIn(reply);
  return calls.length > 0 && calls.every((call) => !isIncomplete(call.arguments)) && !isEmpty(calls.at(-1) as ToolCall);
}

/** Mends names and ids that servers refuse in a history, and says what it changed. A wrong name stays a tool error. */
export function makeSendable(reply: AssistantMessage, tools: string[]): string | undefined {
  const changes = new Set<string>();
  const ids = new Set<string>();
  for (const call of callsIn(reply)) {
    const bare = (call.name ?? "").replace(TEMPLATE_RESIDUE, "");
    if (!tools.includes(call.name) && tools.includes(bare)) {
      changes.add(`a chat template's residue round the name ${bare}`);
      call.name = bare;
    } else if (!tools.includes(call.name)) {
      const valid = (call.name ?? "").replace(/[^\w-]/g, "_").slice(0, LONGEST_NAME) || NAMELESS;
      const name = tools.includes(valid) ? NAMELESS : valid;
      if (name !== call.name) changes.add("an empty or invalid name");
      call.name = name;
    }
    if (!call.id || ids.has(call.id)) {
      changes.add("a missing or repeated id");
      call.id = newId();
    }
    ids.add(call.id);
  }
  return changes.size > 0 ? `a tool call had ${[...changes].join(" and ")}; that was mended` : undefined;
}
