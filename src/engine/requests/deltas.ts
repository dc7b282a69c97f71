import type { AssistantMessageEvent } from "@mariozechner/pi-ai";

type Delta = Extract<AssistantMessageEvent, { delta: string }>;

/** Joins the deltas that arrive in one read from the socket, so that pi's loop handles them once. */
export function joiningDeltas(push: (event: AssistantMessageEvent) => void): typeof push {
  let held: Delta | undefined;
  const release = (): void => {
    if (held) push(held);
    held = undefined;
  };
  return (event) => {
    if ("delta" in event && held?.type === event.type && held.contentIndex === event.contentIndex) {
      held = { ...event, delta: held.delta + event.delta };
      return;
    }
    release();
    if (!("delta" in event)) return push(event);
    held = event;
    setImmediate(release);
  };
}
