import type { RunEvent } from "../shapes/events.ts";
import type { AgentMessage } from "../shapes/types.ts";

/** Remembers what has started and not ended, so that a forced stop can still end it. */
export class OpenEvents {
  private readonly endings = new Map<string, () => RunEvent>();
  private reply: AgentMessage | undefined;

  see(event: RunEvent): void {
    const [, subject, phase] = /^(.+)_(start|end)$/.exec(event.type) ?? [];
    if (!subject) return;
    const key = "toolCallId" in event ? event.toolCallId : subject;
    if ("message" in event && typeof event.message === "object" && event.message.role === "assistant") {
      this.reply = event.message;
    }
    const ending = phase === "start" ? this.endingFor(event) : undefined;
    if (ending) this.endings.set(key, ending);
    else this.endings.delete(key);
  }

  /** Innermost first. */
  close(): RunEvent[] {
    const endings = [...this.endings.values()].reverse();
    this.endings.clear();
    return endings.map((ending) => ending());
  }

  private endingFor(event: RunEvent): (() => RunEvent) | undefined {
    switch (event.type) {
      case "agent_start":
        return () => ({ type: "agent_end", messages: [] });
      case "turn_start":
        this.reply = undefined;
        return () => ({ type: "turn_end", message: this.reply as AgentMessage, toolResults: [] });
      case "message_start": {
        const { message } = event;
        return () => ({
          type: "message_end",
          message: message.role === "assistant" ? { ...message, stopReason: "aborted" } : message,
        });
      }
      case "tool_execution_start": {
        const result = { content: [{ type: "text", text: "The run was stopped" }], details: {} };
        const { toolCallId, toolName } = event;
        return () => ({ type: "tool_execution_end", toolCallId, toolName, result, isError: true });
      }
      case "compaction_start":
        return () => ({
          type: "compaction_end",
          reason: event.reason,
          result: undefined,
          aborted: true,
          willRetry: false,
        });
      case "auto_retry_start":
        return () => ({ type: "auto_retry_end", success: false, attempt: event.attempt });
      default:
        return undefined;
    }
  }
}
