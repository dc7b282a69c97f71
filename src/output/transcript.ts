import type { UpdateMode } from "../config/options.ts";
import { jsonLine, safeJson } from "../keys/json-line.ts";
import { SplitKeyJoiner } from "../keys/split-keys.ts";
import { type Emit, emptyTotals, type RunEvent } from "../shapes/events.ts";
import type { AgentMessage, SessionHeader } from "../shapes/types.ts";
import { lastChars } from "../util/text.ts";
import { say, writeOut, writeOutLazily } from "./streams.ts";
import { count } from "./totals.ts";
import { UpdateMerger } from "./updates.ts";

/** The event with which a forced stop ends what `start` began. `reply` is the turn's, as far as it has come. */
function endingOf(start: RunEvent, reply: AgentMessage | undefined): RunEvent | undefined {
  switch (start.type) {
    case "agent_start":
      return { type: "agent_end", messages: [] };
    case "turn_start":
      return { type: "turn_end", message: reply as AgentMessage, toolResults: [] };
    case "message_start": {
      const { message } = start;
      return {
        type: "message_end",
        message: message.role === "assistant" ? { ...message, stopReason: "aborted" } : message,
      };
    }
    case "tool_execution_start": {
      const result = { content: [{ type: "text", text: "The run was stopped" }], details: {} };
      const { toolCallId, toolName } = start;
      return { type: "tool_execution_end", toolCallId, toolName, result, isError: true };
    }
    case "compaction_start":
      return { type: "compaction_end", reason: start.reason, result: undefined, aborted: true, willRetry: false };
    case "auto_retry_start":
      return { type: "auto_retry_end", success: false, attempt: start.attempt };
    default:
      return undefined;
  }
}

/** What someone who watches only stderr should hear of. */
function noticeOf(event: RunEvent): string | undefined {
  switch (event.type) {
    case "context_pruned": {
      const parts = Object.entries(event.elided).flatMap(([kind, amount]) => (amount ? `${kind} ${amount}` : []));
      const verb = event.rung === "clip" ? "pruned and clipped" : "pruned";
      return `context ${verb} from ${event.tokensBefore} to ${event.tokensAfter} tokens (${parts.join(", ")})`;
    }
    case "auto_retry_start":
      return `retry ${event.attempt} in ${event.delayMs / 1000} s: ${event.errorMessage}`;
    case "finish_condition":
      return event.passed
        ? undefined
        : `the ${event.condition} failed, so the task is not done: ${lastChars(event.output, 300)}`;
    case "intervention":
      return event.kind === "service" ? undefined : event.message;
    case "child_event": {
      const notice = noticeOf(event.event);
      return notice && `${event.child}: ${notice}`;
    }
    default:
      return undefined;
  }
}

/** `agent_end` repeats the whole run, which as one string would be the peak of its memory. */
function* agentEndInPieces({ type, messages, ...rest }: { type: string; messages: unknown[] }): Generator<string> {
  yield `{"type":"${type}","messages":[`;
  for (const [index, message] of messages.entries()) yield (index > 0 ? "," : "") + safeJson(message);
  yield `]${Object.keys(rest).length > 0 ? "," : ""}${safeJson(rest).slice(1)}\n`;
}

/** Takes every event of a run: prints it in JSON mode, counts it, and notes what is still open. */
export class Transcript {
  readonly totals = emptyTotals();
  /** They hear each event once it is counted. */
  readonly listeners: Emit[] = [];
  /** The starts that have had no end yet. */
  private readonly open = new Map<string, RunEvent>();
  private reply: AgentMessage | undefined;
  private readonly merger = new UpdateMerger((event) => this.print(event));
  private readonly joiner = new SplitKeyJoiner((event) =>
    this.updates === "merged" ? this.merger.push(event) : this.print(event),
  );

  constructor(
    private readonly json: boolean,
    private readonly updates: UpdateMode,
  ) {}

  readonly emit = (event: RunEvent): void => {
    if (event.type === "message_update" || event.type === "tool_execution_update") {
      if (!this.json || this.updates === "none") return;
    } else {
      count(this.totals, event);
      this.noteOpen(event);
    }
    this.joiner.push(event);
    const notice = noticeOf(event);
    if (notice) say(notice);
    for (const listener of this.listeners) listener(event);
  };

  /** Returns the length of the line, where that is known by now. */
  print(value: RunEvent | SessionHeader): number {
    if (!this.json) return 0;
    if (value.type === "agent_end") {
      writeOutLazily(agentEndInPieces({ ...value, messages: [...value.messages] }));
      return 0;
    }
    const line = jsonLine(value);
    writeOut(line);
    return line.length;
  }

  /** Innermost first. */
  closeOpenEvents(): void {
    const endings = [...this.open.values()].reverse().flatMap((start) => endingOf(start, this.reply) ?? []);
    this.open.clear();
    for (const ending of endings) this.joiner.push(ending);
  }

  private noteOpen(event: RunEvent): void {
    const [, subject, phase] = /^(.+)_(start|end)$/.exec(event.type) ?? [];
    if (!subject) return;
    if (event.type === "turn_start") this.reply = undefined;
    if ("message" in event && typeof event.message === "object" && event.message.role === "assistant") {
      this.reply = event.message;
    }
    const key = "toolCallId" in event ? event.toolCallId : subject;
    if (phase === "start") this.open.set(key, event);
    else this.open.delete(key);
  }
}
