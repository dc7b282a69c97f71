import type { AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import { toJsonEvent } from "earendil-dist/modes/json-event.js";
import type { RunEvent } from "../../shapes/events.ts";

/**
 * What pi's JSON mode prints, with the snapshots that the other engine's updates have. Undefined for pi's own
 * `agent_settled`, which comes after each prompt: ours is the last event of a run.
 */
export function printable(event: AgentSessionEvent): RunEvent | undefined {
  if (event.type === "agent_settled") return undefined;
  if (event.type !== "message_update") return event;
  const printed: { assistantMessageEvent: object } = toJsonEvent(event);
  const assistantMessageEvent = { ...event.assistantMessageEvent, ...printed.assistantMessageEvent };
  return { ...event, ...printed, assistantMessageEvent };
}
