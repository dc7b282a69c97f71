/** --progress: a line on stderr for each turn, and for each long wait. Retries and prunes have theirs in any run. */

import { redact } from "../keys/secrets.ts";
import { contentText } from "../shapes/content.ts";
import type { ContextStatusEvent, RunEvent, Totals } from "../shapes/events.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AssistantMessage, ToolCall, ToolResultMessage } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { compact, dollars, duration } from "./format.ts";
import { say } from "./streams.ts";

const LONGEST_EXCERPT = 80;
const MOST_CALLS = 3;
/** A wait is reported after this long, and then at doubling intervals up to the longest. */
const FIRST_NOTICE_MS = 15_000;
/** Some CI systems end a job that has been silent for ten minutes. */
const LONGEST_SILENCE_MS = 240_000;

/** Without controls, and without the marks that reorder text. A key is hidden before a cut can split it. */
const excerpt = (text: string): string => oneLine(redact(text), LONGEST_EXCERPT).replace(/\p{Bidi_Control}/gu, "");

function describeCall(name: string, args: ToolCall["arguments"] | undefined): string {
  const subject = args?.command ?? args?.pattern ?? args?.path;
  return excerpt(`${name} ${typeof subject === "string" ? subject : JSON.stringify(args ?? {})}`);
}

/** A command's status is the last line of its result; any other tool's error comes first. */
function describeResult(result: ToolResultMessage | undefined): string {
  if (!result) return "not run";
  if (!result.isError) return "ok";
  const text = contentText(result.content).trim();
  const status = /^Command ((?:exited|timed out|aborted|was killed).*)$/m.exec(text.slice(text.lastIndexOf("\n") + 1));
  return excerpt(status?.[1] ?? `error: ${text}`);
}

function describeTurn(reply: AssistantMessage, results: ToolResultMessage[]): string {
  if (reply.stopReason === "aborted") return "stopped";
  if (reply.stopReason === "error") return `failed: ${excerpt(reply.errorMessage ?? "")}`;
  const calls = reply.content.filter((block) => block.type === "toolCall");
  if (calls.length === 0) return `answer: ${excerpt(contentText(reply.content))}`;
  const shown = calls.slice(0, MOST_CALLS).map(({ id, name, arguments: args }) => {
    return `${describeCall(name, args)} -> ${describeResult(results.find(({ toolCallId }) => toolCallId === id))}`;
  });
  return shown.join("; ") + (calls.length > MOST_CALLS ? `; and ${calls.length - MOST_CALLS} more` : "");
}

export class Progress {
  private turnStart = 0;
  private status: ContextStatusEvent | undefined;
  private timer: NodeJS.Timeout | undefined;

  /** `totals` are those that the limits count. */
  constructor(private readonly totals: () => Totals) {}

  readonly see = (event: RunEvent): void => {
    switch (event.type) {
      case "turn_start":
        this.turnStart = performance.now();
        this.waitFor("the model");
        break;
      case "tool_execution_start":
        this.waitFor(describeCall(event.toolName, event.args));
        break;
      case "context_status":
        if (event.usage) this.status = event;
        break;
      case "compaction_start":
        say("compacting the context");
        this.waitFor("the summary");
        break;
      case "compaction_end":
        this.waitFor("the model");
        break;
      case "turn_end":
        clearTimeout(this.timer);
        if (event.message.role === "assistant") this.reportTurn(event.message, event.toolResults);
        break;
      case "finish_condition":
        clearTimeout(this.timer);
        if (event.passed) say(`the ${event.condition === "check" ? "finish check" : "schema check"} passed`);
        break;
    }
  };

  /** Names what the run waits for from now on, in case it takes long. */
  waitFor(what: string): void {
    const since = performance.now();
    const remindAfter = (ms: number): void => {
      this.timer = setTimeout(() => {
        say(`waiting for ${what} (${duration((performance.now() - since) / 1000)})`);
        remindAfter(Math.min(2 * ms, LONGEST_SILENCE_MS));
      }, ms).unref();
    };
    clearTimeout(this.timer);
    remindAfter(FIRST_NOTICE_MS);
  }

  private reportTurn(reply: AssistantMessage, results: ToolResultMessage[]): void {
    const { turns, cost, tokens, estimated } = this.totals();
    const { usage, window = 0 } = this.status ?? {};
    const parts = [
      `turn ${hasFailed(reply) ? turns + 1 : turns}: ${describeTurn(reply, results)}`,
      ...(usage ? [`context ${compact(usage.tokens)}/${compact(window)} (${Math.round(usage.percent)}%)`] : []),
      (estimated ? "~" : "") + (cost > 0 ? dollars(cost) : `${compact(tokens.total)} tokens`),
      `${duration((performance.now() - this.turnStart) / 1000)}, at ${duration(process.uptime())}`,
    ];
    say(parts.join(" | "));
  }
}
